"""The leaderboards and the methods paragraph that go into a paper."""

import html
import math
import re
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
from helpers import ANSWER, NINE, QUESTIONS, ROOT, nine_lines, quantsight, run, saying, write_rows
from inspect_ai import Task
from inspect_ai.dataset import Sample
from markdown_it import MarkdownIt

from quantsight_tasks import __version__, agentic, context, mlis
from quantsight_tasks.analysis import load_results

AWKWARD = r"a_b | *c* <b>d</b> [e](f) _g_ 50% & $h$ #1 {i} ~^ \input{j}"


@pytest.fixture(scope="module")
def paper(small_set, tmp_path_factory):
    """Return the folder of a report on two runs with a search, and one of quantiles."""
    folder = tmp_path_factory.mktemp("paper")
    logs = str(folder / "logs")
    run(agentic(small_set, label=AWKWARD), saying(ANSWER), log_dir=logs)
    run(agentic(small_set, label="Seer", knowledge_cutoff=20260101), saying("No."), log_dir=logs)
    run(
        context(small_set, quantiles=True, label="openai/gpt-5.4"),
        saying(nine_lines(NINE)),
        log_dir=logs,
    )
    assert quantsight("report", logs, "--out", folder).status == 0
    return folder


def test_the_markdown_has_each_board_with_its_figures_and_warnings(paper):
    page = MarkdownIt().enable("table").render((paper / "leaderboard.md").read_text())
    rows = [re.findall(r"<t[dh].*?>(.*)</t", row) for row in page.split("<tr>")[1:]]
    header, first, second, of_nine, _ = rows
    assert (header[2], of_nine[2]) == ("MLIS", "WIS")
    assert html.unescape(first[1]) == AWKWARD and "<" not in first[1]
    mean = load_results(paper / "logs").query("name == @AWKWARD")["mlis"].mean()
    assert first[2].startswith(f"{mean:.2f} (") and first[3].startswith("66.7% (")
    assert (second[1], second[2][:5], second[4]) == ("Seer", "27.63", "0.0%")
    assert "after the cutoff): Seer." in page


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_latex_compiles_and_shows_a_name_as_it_is(paper):
    Path("main.tex").write_text(
        r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs,tabularx}"
        rf"\begin{{document}}{{\raggedright\input{{{paper}/leaderboard_methods}}\par}}"
        rf"\input{{{paper}/leaderboard}}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "main.tex"], check=True, stdin=subprocess.DEVNULL)
    text = subprocess.check_output(["pdftotext", "main.pdf", "-"], text=True)
    assert all(word in text.split() for word in [*AWKWARD.split(), "27.63"])
    assert "Overfull" not in Path("main.log").read_text()


def test_a_name_cannot_run_a_latex_command(paper):
    latex = (paper / "leaderboard.tex").read_text()
    assert r"50\% \& \$h\$ \#1 \{i\}" in latex and r"\input" not in latex


def test_the_methods_name_the_versions_hashes_and_statistics(paper):
    methods = (paper / "leaderboard_methods.md").read_text()
    logged = load_results(paper / "logs").dropna(subset="index_hash").iloc[0]
    for fact in [
        f"logged by quantsight-tasks {__version__}, at task version 2",
        f"Inspect {version('inspect-ai')}",
        f"6 questions from the set harbour (hash {logged['questions_hash']})",
        f"index with hash {logged['index_hash']}",
        "(WIS)",
        "6 clusters",
        "bootstrap",
    ]:
        assert fact in methods
    assert logged["questions_hash"] in (paper / "index.html").read_text()


def test_an_old_log_keeps_its_own_versions_and_an_open_set_says_what_is_resolved():
    shutil.copytree(ROOT / "tests/fixtures/format-3", "old")
    quantsight("report", "old/logs")
    methods = Path("report/leaderboard_methods.md").read_text()
    assert "logged by quantsight-tasks 0.1.0" in methods
    assert f"analysed with quantsight-tasks {__version__}" in methods
    assert "scored on 1 question " in methods and "of 3 that were asked" in methods
    assert "1 of the forecasts were made before" in methods
    assert "too few for any interval" in methods and "bootstrap" not in methods


def test_a_report_with_no_ranks_leaves_no_earlier_leaderboard(paper):
    shutil.copytree(paper, "report")
    Path("report/methods.tex").write_text("The author's own.")
    quantsight("report", ROOT / "tests/fixtures/format-4/logs")
    assert [file.name for file in Path("report").glob("*.tex")] == ["methods.tex"]
    assert not list(Path("report").glob("*.md"))


def test_the_methods_say_what_sets_a_run_apart(small_set):
    Path("some.csv").write_text("id,lower,upper\nq0,100,200\n")
    quantsight("score", "some.csv", "--questions", small_set, "--name", "Panel")
    run(Task([Sample("How many?", target="150")], scorer=mlis(), name="mine"), saying(ANSWER))
    quantsight("report", "logs")
    of_task, of_file = sorted(Path("report/leaderboard_methods.md").read_text().split("\n\n"))
    assert "of the task mine" in of_task and "logged by" not in of_task
    assert "Note on Panel: forecasts from a file; covers 1 of 6 questions." in of_file


def test_a_table_gives_the_reference_forecasts_score():
    rows = [row | {"reference_lower": 10, "reference_upper": 1000} for row in QUESTIONS]
    run(context(str(write_rows("q.jsonl", rows))), saying(ANSWER))
    quantsight("report", "logs")
    note = f"The reference forecast's MLIS is {math.log(100):.2f}."
    assert note in Path("report/leaderboard.md").read_text()
