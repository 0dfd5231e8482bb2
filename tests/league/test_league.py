"""A league over some weeks: its rounds, its outsiders, its site, and the proof."""

import hashlib
import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml
from authority import make_authority
from helpers import NINE, ROOT, SHARED, needs_shared, nine_lines, quantsight, read_rows, write_rows
from league_helpers import (
    FIRST,
    LEAGUE,
    ODD_NAME,
    QUESTIONS,
    SECOND,
    THIRD,
    configure,
    correct,
    daily_ships,
    day,
    entrants,
    filled_sheet,
    join,
    on,
    publish,
    run_on,
    start,
    swap,
)
from markupsafe import Markup
from rfc3161_client import decode_timestamp_response
from servers import Response, serving

from quantsight_tasks import load_questions, log_interval_score
from quantsight_tasks.analysis import load_results
from quantsight_tasks.analysis.columns import AT_LEVEL
from quantsight_tasks.league.verifying import signature_fault, trusted_roots
from quantsight_tasks.records import Forecast
from quantsight_tasks.scores import score
from quantsight_tasks.sets.rounds import midnight


def test_one_round_a_week_whose_periods_follow_its_deadline(league, three_weeks):
    assert sorted((LEAGUE / "rounds").iterdir()) == [FIRST, SECOND, THIRD]
    assert len(three_weeks[1]) == 3 * QUESTIONS
    asked = []
    for number, folder in zip((0, 7, 14), (FIRST, SECOND, THIRD), strict=True):
        questions = read_rows(folder / "questions.jsonl")
        deadline = json.loads((folder / "round.json").read_text())["deadline"]
        assert deadline == f"{day(number + 2)}T00:00:00Z"
        assert min(row["period_start"] for row in questions) >= str(day(number + 3))
        near = sum(row["resolution_date"] < str(day(number + 14)) for row in questions)
        assert QUESTIONS / 2 < near < len(questions) == QUESTIONS
        assert sum(row["id"] in asked for row in questions) == (2 if number else 0)
        asked += [row["id"] for row in questions]


def test_results_are_scored_on_the_published_figures(league):
    results = load_results(LEAGUE)
    assert len(results) == (3 + 3 + 3) * QUESTIONS
    assert set(results["timing"]) == {"live"}
    assert set(results["proof"]) == {"witnessed"}
    assert ((results["status"] == "resolved") == (results["due"] <= str(day(14)))).all()
    figures = pd.read_csv(io.StringIO(daily_ships(day(14)))).set_index(["date", "port"])["value"]
    for row in results.query("name == 'Early' and status == 'resolved'").itertuples():
        truth = figures[row.resolution_date, row.question.split(" at ")[1].split(" on ")[0]]
        assert row.mlis == pytest.approx(log_interval_score(100, 200, truth))
    reference = results.query("name == 'reference' and status == 'resolved'")
    assert reference["wis"].tolist() == pytest.approx(reference["reference_wis"].tolist())
    targets = [row["target"] for row in read_rows(LEAGUE / "outcomes.jsonl")]
    assert sorted(targets) == sorted(set(reference["target"]))


def test_a_skipped_question_is_unanswered_and_few_are_not_ranked(league):
    team = load_results(LEAGUE).query("name == @ODD_NAME")
    assert team["answered"].tolist() == [1] * 9 + [0]
    board = pd.read_csv(LEAGUE / "site/leaderboard.csv").set_index("entrant")
    assert set(board.index[board["rank"].notna()]) == {"Early", "reference"}
    assert board.loc[f"'{ODD_NAME}", ["entrant_kind", "rounds"]].tolist() == ["team", 1]
    assert board.loc["Late", "rounds"] == 2


def test_scores_are_the_tasks_own_but_for_the_cap(league):
    slip, wide = [1000 * value for value in NINE], [1e-9, 1e-8, *NINE[2:7], 1e9, 1e10]
    for name, values in {"Slip": slip, "Wide": wide, "Skip": NINE}.items():
        assert on(14, "submit", filled_sheet(9, values), "--name", name).status == 0
    questions = {one.id: one for one in load_questions(THIRD)}
    correct(dict.fromkeys(questions, 140), THIRD)
    rows = load_results(LEAGUE).query("round == @THIRD.name")
    for row in rows.to_dict("records"):
        question = questions[row["sample_id"]].model_copy(update={"answer": 140})
        nine = {level: row[one] for level, one in AT_LEVEL.items()} if row["answered"] else {}
        own = score(Forecast(nine, asks_quantiles=True), question)._asdict()
        own["scaled_wis"] = min(own["scaled_wis"], 2.5) if nine else 2.5
        assert {column: row[column] for column in own} == pytest.approx(own)
    capped = rows.query("scaled_wis == 2.5").groupby("name").size().to_dict()
    assert (capped["Slip"], capped["Skip"], "Early" in capped) == (QUESTIONS, 1, False)
    causes = rows.groupby("name")["miss_cause"].agg(set)
    assert (causes["Slip"], causes["Skip"]) == ({"unit slip", "no answer"}, {"", "no answer"})


def test_a_model_that_answers_too_few_misses_the_round_and_is_not_asked_again(league):
    refused = [row["question"] for row in read_rows(THIRD / "questions.jsonl")[:2]]
    prompts = join(
        "Shy", lambda said: "No." if any(q in said[0].text for q in refused) else nine_lines(NINE)
    )
    for number in (14, 15):
        prompts.clear()
        done = run_on(number, status=1)
        assert "misses round 2060-01-15, since it answers 8 of 10" in done["failed"][0]
    (row,) = (row for row in done["leaderboard"] if row["entrant"] == "Shy")
    assert (prompts, row["rounds"], row["rounds_missed"], row["pending"]) == ([], 0, 1, 0)


def retype_first_outcome(**changes):
    """Change the first outcome in its file, or with no changes remove it. Return it as it was."""
    first, *others = read_rows(LEAGUE / "outcomes.jsonl")
    write_rows(LEAGUE / "outcomes.jsonl", [first | changes, *others] if changes else others)
    return first


@pytest.mark.parametrize("typed_first", [{"revisions": []}, {"answer": 999}, {"answer": 5}])
def test_a_correction_reaches_the_league_and_is_listed_with_its_old_value(league, typed_first):
    old = retype_first_outcome(**typed_first)
    correct({old["id"]: 999})
    assert set(load_results(LEAGUE).query(f"sample_id == '{old['id']}'")["truth"]) == {999}
    run_on(14)
    (listed,) = league("--json").json["corrections"]
    assert (listed["target"], listed["old"], listed["new"]) == (old["target"], old["answer"], 999)
    assert f"was {old['answer']:.0f} and is 999, corrected on" in league().out
    shown = Markup((LEAGUE / "site/index.html").read_text().replace("</t", " </t")).striptags()
    assert f"{old['target']} {old['answer']:.0f} 999 corrected on" in shown


@pytest.mark.parametrize(
    "changes", [{"answer": 999}, {"answer": None}, {"cutoff": "2000-01-01"}, {}]
)
def test_a_changed_outcome_shows_although_the_site_is_rebuilt(league, changes):
    old, seal = retype_first_outcome(**changes), (LEAGUE / "outcomes.seal").read_bytes()
    fault = f"{old['target']} was sealed as {old['answer']:.0f}"
    assert fault in on(14, "run").err
    done = league()
    assert (done.status, fault in done.err) == (1, True)
    assert "with no record" in (LEAGUE / "site/index.html").read_text()
    assert (LEAGUE / "outcomes.seal").read_bytes() == seal


def test_outcomes_that_a_round_has_recorded_are_never_sealed_anew(league):
    retype_first_outcome(answer=999)
    (LEAGUE / "outcomes.seal").unlink()
    for done in (on(21, "run"), league()):
        assert (done.status, f"when round {SECOND.name} opened" in done.err) == (1, True)
    assert not (LEAGUE / "outcomes.seal").exists()


@pytest.mark.parametrize("is_typed", [False, True])
def test_a_sources_void_gives_way_to_its_figure_but_not_to_an_edit(is_typed):
    publish(day(0))
    start(questions=6, horizons=[4, 4])
    run_on(0)
    publish(day(6))
    rows = (ships := Path("mine/harbours/ships.csv")).read_text().splitlines(True)
    ships.write_text("".join(row for row in rows if not row.startswith(str(day(3)))))
    os.utime(ships, (midnight(day(6)).timestamp(),) * 2)
    assert on(6, "run").status == 0
    assert retype_first_outcome(**{"answer": 999} if is_typed else {"held": ""})["answer"] is None
    assert len(run_on(6, status=int(is_typed))["failed"]) == is_typed
    assert quantsight("league", "verify", LEAGUE).status == is_typed


def test_a_live_rounds_day_is_not_replayed(league):
    assert "has a live round" in on(14, "run", "--replay", day(7)).err


def test_verify_says_what_is_established_of_each_round(league):
    configure(catalogues=[str(Path("mine").resolve())])
    run_on(20)
    proof, results = league("--json").json, load_results(LEAGUE).query("name == 'reference'")
    assert [(one["files"], one["entries_witnessed"]) for one in proof["rounds"]] == [
        ("as sealed", 3)
    ] * 3
    # The last timestamp is of the day on which the third round opened.
    read_on = {row["target"]: row["read_on"] for row in read_rows(LEAGUE / "outcomes.jsonl")}
    assert set(read_on.values()) > {str(day(14)), str(day(20))}
    for key, last in {"outcomes_sealed": 20, "outcomes_witnessed": 14}.items():
        is_read = results["target"].map(read_on) <= str(day(last))
        assert [one[key] for one in proof["rounds"]] == list(
            is_read.groupby(results["round"]).sum()
        )
    assert [doubt.split()[1] for doubt in proof["on_trust"]] == ["outcomes", "the", "only", "what"]
    assert "9 of the 9 entries are proved" in league().err


def test_verify_says_when_nothing_is_witnessed(league):
    for stamp in LEAGUE.glob("rounds/*/*.tsr"):
        stamp.unlink()
    run_on(14)
    done = league()
    assert (done.status, "Nothing is witnessed" in done.err) == (0, True)
    assert "came before their outcomes, in every round" in done.out
    assert not any(one["outcomes_witnessed"] for one in league("--json").json["rounds"])


def test_verify_runs_no_catalogue_and_standard_tools_agree(league, authority):
    Path("trap").mkdir()
    Path("trap/harbours.toml").write_text("not a declaration")
    configure(catalogues=[str(Path("trap").resolve())])
    assert league().status == 0
    check = ["openssl", "ts", "-verify", "-data", "SHA256SUMS", "-in", "SHA256SUMS.tsr", "-CAfile"]
    for command in (["sha256sum", "--check", "SHA256SUMS"], [*check, authority[0]]):
        subprocess.run(command, cwd=SECOND, check=True, capture_output=True)


def test_only_the_users_roots_are_trusted(league):
    for done in (
        league("--roots", make_authority("other")[0]),
        quantsight("league", "verify", LEAGUE),
    ):
        assert (done.status, done.err.count("a root that you trust")) == (1, 3)
        assert "came before their outcomes, in every round" in done.out


@needs_shared
@pytest.mark.parametrize("name", ["identrust-2025.tsr", "identrust-2026-10.tsr"])
def test_real_timestamps_verify_after_mozilla_drops_their_roots(name, authority, monkeypatch):
    """They chain to two roots, and the signer of the first expired in January 2026."""
    monkeypatch.setattr("certifi.where", lambda: authority[0])
    reply = decode_timestamp_response(content := (SHARED / "responses" / name).read_bytes())
    assert signature_fault(reply, trusted_roots()) == ""
    assert "a root that you trust" in signature_fault(reply, trusted_roots(authority[0]))
    digest = reply.tst_info.message_imprint.message
    forged = decode_timestamp_response(content.replace(digest, digest[::-1]))
    assert signature_fault(forged, trusted_roots())


def reseal(folder, stamp=True):
    names = [line[66:] for line in (folder / "SHA256SUMS").read_text().splitlines()]
    sums = (f"{hashlib.sha256((folder / n).read_bytes()).hexdigest()}  {n}\n" for n in names)
    (folder / "SHA256SUMS").write_text("".join(sums))
    if not stamp:
        (folder / "SHA256SUMS.tsr").unlink()


def narrow(folder):
    swap(folder / "forecasts.csv", ",130.0,150.0,", ",140.0,150.0,")


def unwitnessed(name, old, new):
    swap(SECOND / name, old, new)
    reseal(SECOND, stamp=False)


@pytest.mark.parametrize(
    ("tamper", "fault"),
    [
        (lambda: narrow(FIRST), "differs from its seal in forecasts.csv"),
        (lambda: swap(FIRST / "questions.jsonl", "ships", "boats"), "seal in questions.jsonl"),
        (lambda: (FIRST / "corpus.jsonl").unlink(), "seal in corpus.jsonl"),
        (lambda: (narrow(SECOND), reseal(SECOND)), "timestamp is not of these files"),
        (lambda: (narrow(FIRST), reseal(FIRST, stamp=False)), f"seal in ../{FIRST.name}/SHA"),
        (lambda: shutil.rmtree(SECOND), "added or removed"),
        (lambda: (SECOND / "SHA256SUMS").unlink(), "has outcomes, but no seal"),
        (lambda: (FIRST / "SHA256SUMS.tsr").write_bytes(b"0"), "timestamp is not of these files"),
        (lambda: (FIRST / "SHA256SUMS.tsr").unlink(), "leaderboard.csv is not the leaderboard"),
        (lambda: unwitnessed("round.json", f"{day(9)}T", f"{day(20)}T"), "deadline is not before"),
        (lambda: unwitnessed("forecasts.csv", f"{day(7)}T", f"{day(9)}T"), "after the deadline"),
        (lambda: swap(LEAGUE / "outcomes.jsonl", '"answer": 1', '"answer": 2'), "csv is not the"),
        (lambda: swap(LEAGUE / "outcomes.seal", '"answer":1', '"answer":2'), "changed at line 2"),
        (lambda: (LEAGUE / "site/index.html").write_text("<p>"), "index.html shows"),
        (lambda: swap(LEAGUE / "site/leaderboard.csv", "Early", "Other"), "csv is not the"),
        (lambda: swap(LEAGUE / "site/index.html", ">1.000", ">0.900"), "index.html shows"),
        (lambda: swap(LEAGUE / "site/index.html", "</table>", "<tr>1</tr></table>"), "html shows"),
        (lambda: swap(LEAGUE / "site/index.html", "Early", "Late"), "index.html shows"),
        (lambda: swap(LEAGUE / "site/index.html", " leads", " trails"), "index.html shows"),
        (lambda: swap(LEAGUE / "site/check.html", 'text">', 'text">0'), "check.html shows"),
        (lambda: narrow(LEAGUE / "site/rounds" / FIRST.name), "forecasts.csv is not the file"),
        (lambda: shutil.copytree(FIRST, FIRST.with_name("copy")), "it is of the round"),
    ],
)
def test_verify_finds_any_change(league, tamper, fault):
    tamper()
    done = league()
    assert (done.status, fault in done.err) == (1, True), done.err


def test_a_changed_round_is_never_sealed_again(league):
    narrow(FIRST)
    seal = (FIRST / "SHA256SUMS").read_bytes()
    assert "changed after it was sealed" in run_on(15, status=1)["failed"][0]
    assert (FIRST / "SHA256SUMS").read_bytes() == seal
    assert set(load_results(LEAGUE).query("round == @FIRST.name")["proof"]) == {"self-reported"}


def test_an_outsider_may_send_a_new_file_until_the_deadline(league):
    assert on(14, "submit", filled_sheet(9), "--name", "Ann", "--kind", "person").status == 0
    assert "replaces" in on(15, "submit", filled_sheet(), "--name", " ANN ", hour=23.9).err
    for name, result in {"Ann": "Its earlier file stands", "Bo": "it misses the round"}.items():
        short = on(15, "submit", filled_sheet(8), "--name", name)
        assert (short.status, "8 of 10" in short.err, result in short.err) == (1, True, True)
    late = on(16, "submit", filled_sheet(1), "--name", "Ann", hour=0)
    assert (late.status, "No round is open" in late.err) == (1, True)
    own = load_results(LEAGUE).query("entrant_kind == 'person'")
    assert (set(own["name"]), own["answered"].sum()) == ({"Ann"}, QUESTIONS)
    assert league().status == 0


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("early", NINE, "one of the league's models"),
        ("Reference", NINE, "is not reference"),
        ("A\x1b[2J", NINE, "printable"),
        ("Ann", [*NINE[:3], 160, *NINE[4:]], "its 0.25 quantile above its 0.5"),
        ("Ann", [None, 100, *[None] * 5, 200, None], "needs the quantiles"),
    ],
)
def test_a_bad_submission_changes_nothing(league, name, values, cause):
    before = (THIRD / "forecasts.csv").read_bytes()
    done = on(14, "submit", filled_sheet(values=values), "--name", name)
    assert (done.status, cause in done.err) == (1, True), done.err
    assert (THIRD / "forecasts.csv").read_bytes() == before


def test_last_weeks_sheet_is_refused(league):
    swap(Path(filled_sheet()), f",{day(14)},", f",{day(7):%d/%m/%Y},")
    assert "of another round" in on(14, "submit", "filled.csv", "--name", "Ann").err


def test_a_model_does_not_take_an_outsiders_record(league):
    prompts = join(ODD_NAME)
    assert "the name is taken" in run_on(14, status=1)["failed"][-1]
    assert prompts == []


@pytest.mark.parametrize(("back_on", "proof"), [(2, "witnessed"), (9, "self-reported")])
def test_a_round_goes_on_while_the_authority_is_down(authority, back_on, proof):
    replies = [lambda request: Response(status=503)]
    with serving(lambda request: replies[-1](request)) as url:
        publish(day(0))
        start(url)
        assert "no timestamp came" in run_on(0, status=1)["failed"][0]
        replies.append(lambda request: b"<html>")
        assert "no timestamp came" in run_on(2, status=1)["failed"][0]
        assert (FIRST / "SHA256SUMS").exists()
        replies.append(authority[1])
        run_on(back_on)
    assert set(load_results(LEAGUE).query("round == @FIRST.name")["proof"]) == {proof}
    assert quantsight("league", "verify", LEAGUE, "--roots", authority[0]).status == 0


def test_a_submission_while_the_authority_is_down_keeps_the_others_timestamp(league, authority):
    def witnessed():
        rows = load_results(LEAGUE).query("round == @THIRD.name and proof == 'witnessed'")
        assert league("--json").json["rounds"][2]["entries_witnessed"] == rows["name"].nunique()
        return set(rows["name"]) - {"reference"}

    is_up = [True]
    with serving(lambda asked: authority[1](asked) if is_up else Response(status=503)) as url:
        configure(timestamp_authority=url)
        assert on(14, "submit", filled_sheet(), "--name", "Ann").status == 0
        is_up.clear()
        assert "no witness yet" in on(14, "submit", filled_sheet(), "--name", "Bo").err
        assert witnessed() == {"Early", "Late", "Ann"}
        assert on(15, "submit", filled_sheet(9), "--name", "Ann").status == 1
        assert witnessed() == {"Early", "Late"}
        check = ["openssl", "ts", "-verify", "-data", "SHA256SUMS", "-in", "SHA256SUMS.tsr"]
        subprocess.run([*check, "-CAfile", authority[0]], cwd=THIRD / "earlier", check=True)
        swap(THIRD / "forecasts.csv", "Late,", "Gone,")
        assert "Late was witnessed, and has been removed" in league().err
        swap(THIRD / "forecasts.csv", "Gone,", "Late,")
        is_up.append(True)
        run_on(16)
    assert (witnessed(), (THIRD / "earlier").exists()) == ({"Early", "Late", "Ann", "Bo"}, False)


def test_a_clock_that_is_set_back_gets_no_witness(authority):
    past = -40 * 365
    with serving(authority[1]) as url:
        publish(day(past), since=day(past - 200))
        start(url)
        done = on(past, "run")
    assert (done.status, "by the authority's clock" in done.err) == (1, True)
    assert (entrants(past), set(load_results(LEAGUE)["proof"])) == (
        {"reference"},
        {"self-reported"},
    )


def test_init_writes_a_workflow_and_replaces_nothing():
    made = quantsight("league", "init", LEAGUE, "--model", 'odd/"$name', "--json")
    assert made.json["entrants"][0]["model"] == 'odd/"$name'
    assert "price" in made.err
    assert load_results(LEAGUE).empty
    workflow = LEAGUE / ".github/workflows/league.yml"
    steps = yaml.safe_load(workflow.read_text())["jobs"]["league"]["steps"]
    assert "quantsight league run ." in [step.get("run") for step in steps]
    if shutil.which("actionlint"):
        subprocess.run(["actionlint", workflow], check=True)
    assert "already exists" in quantsight("league", "init", LEAGUE).err


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('model = "a/b"\n[[entrant]]\nmodel = "A/b"', "two entrants are called a/b"),
        ('model = "a/b"\nefort = "low"', "entrant 1 efort: there is no such key"),
        ('model = "a/b"\ntask = "context"\nweb_search = true', "web_search needs"),
        ("model = a/b", "can't be read as TOML"),
    ],
)
def test_wrong_settings_are_named(lines, cause):
    LEAGUE.mkdir()
    (LEAGUE / "league.toml").write_text(f"[[entrant]]\n{lines}\n")
    assert cause in quantsight("league", "run", LEAGUE).err


def test_a_league_of_the_first_format_verifies_and_runs_by_the_new_rule():
    shutil.copytree(ROOT / "tests/fixtures/league-1", LEAGUE)
    before = {path: path.read_bytes() for path in LEAGUE.glob("rounds/*/*")}
    for is_run in (False, True):
        done = quantsight("league", "verify", LEAGUE, "--roots", LEAGUE / "root.pem", "--json")
        assert [row["proof"] for row in done.json["leaderboard"]] == ["witnessed"] * 2
        assert (done.status, done.json["rounds"][0]["outcomes_sealed"]) == (0, 2 * is_run)
        assert ("That the pages are right" in done.json["on_trust"][-1]) != is_run
        assert on(3, "run").status == 0
    assert "worked out by the new rule" in (LEAGUE / "site/index.html").read_text()
    assert {path: path.read_bytes() for path in before} == before


def test_a_stored_league_with_sealed_outcomes_and_an_earlier_timestamp_verifies():
    stored = ROOT / "tests/fixtures/league-2"
    done = quantsight("league", "verify", stored, "--roots", stored / "root.pem", "--json").json
    counts = [(one["entries_witnessed"], one["outcomes_witnessed"]) for one in done["rounds"]]
    assert (counts, done["failed"]) == ([(2, 1), (1, 0)], [])
    assert [(one["old"], one["new"]) for one in done["corrections"]] == [(5.39, 5.55)]


def test_a_stored_league_with_a_pull_request_verifies_as_does_its_site_and_goes_on():
    shutil.copytree(ROOT / "tests/fixtures/league-3", LEAGUE)
    for folder in (LEAGUE, LEAGUE / "site"):
        done = quantsight("league", "verify", folder, "--roots", LEAGUE / "root.pem", "--json").json
        assert (done["rounds"][0]["entries_witnessed"], done["failed"]) == (3, [])
        skills = {row["entrant"]: round(row["relative_skill"], 3) for row in done["leaderboard"]}
        assert skills == {"reference": 1, "@harbour-desk": 1.079, "Early": 1.079}
    receipts = (LEAGUE / "entries/receipts.json").read_bytes()
    publish(day(9), since=day(-40))
    configure(catalogues=[str(Path("mine").resolve())])
    assert on(9, "run").status == 0
    assert (LEAGUE / "entries/receipts.json").read_bytes() == receipts
    assert "within the round&#39;s money" in (LEAGUE / f"site/rounds/{day(0)}.html").read_text()
