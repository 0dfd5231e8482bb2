"""How runs of quantiles are ranked, gated and shown."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ANSWER, nine_lines, quantsight, run, saying, toy, write_rows

from quantsight_tasks import agentic, context, zero_shot
from quantsight_tasks.analysis import load_results
from quantsight_tasks.analysis.report import build_report
from quantsight_tasks.replies.intervals import LEVELS

TRUTHS = [20, 100, 140, 141, 145, 150, 155, 158, 160, 170, 300, 400]
REFERENCE = {"reference_lower": 50, "reference_upper": 450}
# These have the same interval, so only WIS tells them apart.
CENTRED = [95, 100, 140, 145, 150, 155, 160, 200, 210]
LOPSIDED = [1, 100, 100, 100, 100, 100, 100, 200, 1e30]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quantiles")
    rows = [
        {"id": n, "question": f"Port {n}?", "answer": y} | REFERENCE for n, y in enumerate(TRUTHS)
    ]
    questions = str(write_rows(folder / "q.jsonl", rows))
    replies = {"lopsided": nine_lines(LOPSIDED), "centred": nine_lines(CENTRED), "interval": ANSWER}
    for name, reply in replies.items():
        task = zero_shot(questions, quantiles=name != "interval")
        run(task, toy(lambda _, reply=reply: reply, name), log_dir=str(folder / name))
    part = zero_shot(questions, quantiles=True), toy(lambda _: replies["centred"])
    run(*part, limit=6, log_dir=str(tmp_path_factory.mktemp("part", numbered=False)))
    return folder


@pytest.fixture(scope="module")
def tables(logs):
    return build_report(logs).tables()


def test_quantiles_have_a_board_of_their_own_ranked_by_wis(logs, tables):
    table = tables["leaderboard"]
    assert table[["board", "rank", "name"]].to_numpy().tolist() == [
        ["zero_shot, quantiles", 1, "toy/centred"],
        ["zero_shot, quantiles", 2, "toy/lopsided"],
        ["zero_shot, 90%", 1, "toy/interval"],
    ]
    means = load_results(logs).groupby("name")[["wis", "reference_wis", "scaled_wis"]].mean()
    best, centred = table.iloc[0], means.loc["toy/centred"]
    assert best["scaled_wis"] == pytest.approx(centred["wis"] / math.log(9))
    assert best["reference_skill"] == pytest.approx(1 - centred["wis"] / centred["reference_wis"])
    (pair,) = tables["paired_differences"].to_dict("records")
    assert pair["wis_difference"] == pytest.approx(
        centred["wis"] - means.loc["toy/lopsided", "wis"]
    )
    assert pair["apart"] and pair["mlis_difference"] == 0


def test_misses_are_counted_on_each_side_for_both_kinds_of_run(tables):
    misses = tables["misses"].set_index("name")
    for name in ("toy/centred", "toy/interval"):
        assert list(misses.loc[name, ["misses_below", "misses_above", "unanswered"]]) == [1, 2, 0]
        assert misses.loc[name, "share_above"] == pytest.approx(2 / 12)


def test_coverage_is_given_at_four_levels(tables):
    table = tables["calibration"].query("name == 'toy/centred'")
    assert list(table["level"]) == ["50%", "80%", "90%", "95%"]
    assert list(table["coverage"] * 12) == pytest.approx([3, 7, 9, 9])
    assert list(table["misses_below"]) == [4, 2, 1, 1]
    assert set(tables["calibration"]["board"]) == {"zero_shot, quantiles"}


def test_a_truth_on_a_quantile_is_shared_among_the_bands_that_it_touches(tables):
    table = tables["truth_bands"].query("name == 'toy/centred'")
    counts = [1, 1 / 3, 2 / 3 + 1 / 4, 3 / 4 + 1 + 3 / 8, 5 / 8 + 1 / 2]
    counts += [1 / 2 + 5 / 8, 3 / 8 + 1 + 3 / 4, 1 / 4 + 1, 0, 2]
    assert list(table["share"] * 12) == pytest.approx(counts)
    assert list(table["expected_share"][:5]) == [0.025, 0.025, 0.05, 0.15, 0.25]


def test_no_answer_misses_at_every_level_and_is_in_no_band(small_set):
    run(context(small_set, quantiles=True), saying("No."))
    tables = quantsight("report", "logs", "--json").json
    assert [row["coverage"] for row in tables["calibration"]] == [0] * 4
    assert tables["misses"][0]["unanswered"] == 6 and "truth_bands" not in tables
    assert tables["wis_parts"][0]["no_answer"] == pytest.approx(math.log(1000))
    assert tables["recalibration"][0]["factor"] is tables["recalibration"][0]["wis_after"] is None


def test_the_gate_uses_wis_where_both_runs_have_it(logs):
    worse = quantsight("compare", logs / "lopsided", logs / "centred")
    assert worse.status == 1 and "clearly worse by more than 0 in WIS" in worse.out
    tolerant = quantsight(
        "compare", logs / "lopsided", logs / "centred", "--max-regression", 1, "--json"
    )
    (pair,) = tolerant.json["pairs"]
    assert pair["score"] == "wis" and pair["wis_difference"] == pytest.approx(
        pair["new_wis"] - pair["old_wis"]
    )
    (pair,) = quantsight("compare", logs / "lopsided", logs / "interval", "--json").json["pairs"]
    assert pair["score"] == "mlis" and "new_wis" not in pair


def test_the_gate_matches_runs_of_one_kind_and_charges_for_what_was_skipped(logs, small_set):
    for folder in ("new", "old"):
        for quantiles in (True, False):
            run(context(small_set, quantiles=quantiles), "quantsight/baseline", log_dir=folder)
    pairs = quantsight("compare", "new", "old", "--json").json["pairs"]
    assert sorted(pair["score"] for pair in pairs) == ["mlis", "wis"]
    part = logs.with_name("part")
    skipping = quantsight("compare", part, logs / "centred", "--require-all")
    kept = load_results(part)["wis"].sum()
    assert re.search(rf"WIS +{(kept + 6 * math.log(1000)) / 12:.3f} ", skipping.out)


def test_skill_and_ablations_never_mix_the_two_kinds(small_set):
    model = toy(lambda messages: nine_lines(CENTRED) if "P50" in messages[0].text else ANSWER, "m")
    for name in (model, "quantsight/baseline"):
        for task in (context, agentic):
            for quantiles in (False, True):
                run(task(small_set, quantiles=quantiles), name)
    run(context(small_set, confidence=0.8), model)
    assert quantsight("report", "logs").status == 0
    wis = load_results("logs").groupby(["board", "name"])["wis"].mean()
    skill = pd.read_csv("report/skill.csv").set_index(["board", "name"])["skill"]
    own, baseline = (
        wis["agentic, quantiles", model],
        wis["agentic, quantiles", "quantsight/baseline"],
    )
    assert skill["agentic, quantiles", model] == pytest.approx(1 - own / baseline)
    settings = pd.read_csv("report/settings.csv").dropna(subset="other").set_index("name")
    assert settings["wis_difference"].notna().to_dict() == {
        f"{name}, {kind}": kind == "quantiles"
        for name in (model, "quantsight/baseline")
        for kind in ("intervals", "quantiles")
    }
    assert list(pd.read_csv("report/nesting.csv")["levels"]) == ["80%, 90%"]
    # A board of intervals leads, and the page still shows the other's calibration.
    page = Path("report/index.html").read_text()
    assert "agentic, 90%</h2>" in page and "Coverage against the level" in page


def test_wis_is_split_into_its_parts(tables):
    row = tables["wis_parts"].set_index("name").loc["toy/centred"]
    levels, gaps = np.array(LEVELS), np.log(np.array(CENTRED) / 150)
    assert row["spread"] == pytest.approx(2 * np.mean(gaps * ((gaps > 0) - levels)))
    assert row[["spread", "too_low", "too_high"]].sum() == pytest.approx(row["wis"])
    errors = np.log(np.array(TRUTHS)[:, None] / CENTRED)
    wis = 2 * np.mean(errors * (levels - (errors < 0)), axis=1)
    above = (wis - row["spread"])[np.array(TRUTHS) > 150]
    assert [row["too_low"], row["no_answer"]] == pytest.approx([above.sum() / 12, 0])


def test_the_worst_misses_of_quantiles_are_by_wis():
    replies = {"0": [1, 100, 100, 100, 100, 100, 100, 200, 210], "1": [*CENTRED[:7], 190, 210]}
    rows = [{"id": n, "question": f"Port {n}?", "answer": 300} for n in replies]
    model = toy(lambda said: nine_lines(replies[re.search(r"Port (\d)", said[0].text)[1]]))
    run(zero_shot(str(write_rows("q.jsonl", rows)), quantiles=True), model)
    worst = build_report("logs").tables()["worst_misses"]
    assert worst["wis"][0] > worst["wis"][1] and worst["mlis"][0] < worst["mlis"][1]


def test_recalibration_stretches_all_nine_quantiles(tables):
    row = tables["recalibration"].set_index("name").loc["toy/centred"]
    centre, truths = math.log(100 * 200) / 2, np.log(TRUTHS)
    needed = np.abs(truths - centre) / (math.log(2) / 2)
    factors = [np.quantile(np.delete(needed, n), 0.9, method="inverted_cdf") for n in range(12)]
    errors = truths[:, None] - centre - np.outer(factors, np.log(CENTRED) - centre)
    assert row["wis_after"] == pytest.approx(2 * np.mean(errors * (LEVELS - 1.0 * (errors < 0))))


def test_the_page_of_a_priced_quantile_board_names_its_score_and_its_commands(logs):
    prices = ("--price", "toy/centred=1000,2000", "--price", "toy/lopsided=100,200")
    assert quantsight("report", logs, *prices).status == 0
    cost = pd.read_csv("report/cost.csv")
    assert list(cost["name"]) == ["toy/centred", "toy/lopsided", "toy/interval"]
    assert list(cost["cost"]) == pytest.approx([0.156, 0.0156, math.nan], nan_ok=True)
    for name in ("wis_against_cost", "coverage_against_wis", "wis_by_magnitude", "domains"):
        chart = Path(f"report/{name}.svg").read_text()
        assert "WIS: " in chart and "MLIS" not in chart, name
    page = Path("report/index.html").read_text()
    assert "$0.16" in page and "$13.00" in page
    reference = load_results(logs).query("quantiles")[["reference_wis", "reference_mlis"]].mean()
    assert "WIS is {:.3f}, and its MLIS is {:.2f}.".format(*reference) in page
    assert "toy/centred has the lowest WIS" in page and "Ranked by WIS" in page
    assert "sweep --quantiles" in page and "--experiment confidence" not in page
    assert {"calibration.svg", "truth_bands.svg"} <= {
        file.name for file in Path("report").iterdir()
    }
