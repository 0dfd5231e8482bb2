import shutil
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from helpers import ANSWER, QUESTIONS, quantsight, run, saying, toy, write_rows
from playwright.sync_api import sync_playwright

from quantsight_tasks import context

HOSTILE = '=1+1</script><img src=x onerror="window.broken=1">{{ 7*7 }}'
BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


@pytest.fixture(scope="module")
def report(tmp_path_factory, small_index):
    folder = tmp_path_factory.mktemp("report")
    rows = [row | {"question": HOSTILE + row["question"], "domain": HOSTILE} for row in QUESTIONS]
    inputs = ("--questions", write_rows(folder / "q.jsonl", rows), "--index", small_index)
    models = ("--model", toy(lambda _: ANSWER, "<b>bold"), "--model", "quantsight/baseline")
    logs = folder / "logs"
    assert (
        quantsight("sweep", *models, *inputs, "--experiment", "all", "--log-dir", logs).status == 0
    )
    done = quantsight("report", logs, "--out", folder / "out")
    assert done.status == 0 and "toy/<b>bold (high)" in done.out
    return folder / "out"


def test_every_table_and_figure_is_written(report):
    assert len(list(report.glob("*.csv"))) == 16
    figures = list(report.glob("*.svg"))
    assert len(figures) == 12
    assert all(ElementTree.parse(figure).getroot().tag.endswith("svg") for figure in figures)


def test_axis_labels_are_plain_numbers_that_differ(report):
    axes = [
        (figure.name, [label.text for label in group if label.get("opacity") != "0"])
        for figure in report.glob("*.svg")
        for group in ElementTree.parse(figure).iterfind(".//*[@class='mark-text role-axis-label']")
    ]
    assert len(axes) > 12
    for name, labels in axes:
        assert len(set(labels)) == len(labels) and "e+" not in "".join(labels), (name, labels)


def test_text_stays_text_in_a_spreadsheet(report):
    assert pd.read_csv(report / "domains.csv")["domain"][0] == f"'{HOSTILE}"
    assert pd.read_csv(report / "paired_differences.csv")["mlis_difference"].max() <= 0


@pytest.mark.skipif(not BROWSER, reason="no Chromium on the PATH")
def test_the_page_renders_offline_with_no_script_error(report):
    problems, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "console", lambda message: message.type == "error" and problems.append(message.text)
        )
        page.on("request", lambda request: requests.append(request.url))
        page.goto((report / "index.html").as_uri())
        page.locator("figure svg.marks").nth(11).wait_for()
        page.locator("figure .mark-symbol path").first.hover()
        assert "Coverage" in page.locator("#vg-tooltip-element").inner_text()
        assert HOSTILE in page.locator("#worst_misses-1").inner_text()
        assert page.locator("img, b").count() == 0
        assert "has the lowest MLIS" in page.locator(".finding").inner_text()
    assert problems == []
    assert requests == [(report / "index.html").as_uri()]


@pytest.mark.parametrize(
    "reply", [ANSWER, "No.", "LOWER: 0\nUPPER: 0", "LOWER: -1e300\nUPPER: 1e300"]
)
def test_a_thin_run_still_gets_a_page_that_says_what_is_missing(report, reply):
    run(context(str(write_rows("q.jsonl", [QUESTIONS[0] | {"answer": 0}]))), saying(reply))
    shutil.copytree(report, "out")
    Path("out/notes.csv").write_text("mine")
    tables = quantsight("report", "logs", "--out", "out", "--json").json
    assert tables["leaderboard"][0]["mlis_low"] is None
    assert {file.stem for file in Path("out").glob("*.csv")} == {*tables, "notes"}
    page = Path("out/index.html").read_text()
    assert "no figure has an error bar" in page and "--experiment effort" in page
