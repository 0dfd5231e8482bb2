"""A league's site as a stranger meets it: following, entering, checking, and the write-up."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from helpers import NINE, nine_lines, quantsight, read_rows
from league_helpers import (
    FIRST,
    LEAGUE,
    ODD_NAME,
    ODD_NOTE,
    QUESTIONS,
    SECOND,
    THIRD,
    configure,
    correct,
    day,
    filled_sheet,
    join,
    on,
    publish,
    run_on,
    start,
    swap,
)
from markupsafe import Markup
from playwright.sync_api import sync_playwright
from servers import serving

from quantsight_tasks.analysis import load_results
from quantsight_tasks.hashing import text_hash

SITE, COPY = LEAGUE / "site", Path("copy")


def words(page):
    body = (SITE / page).read_text().partition("<body>")[2].partition("<script")[0]
    return Markup(body.replace("</t", " </t")).striptags()


def page_of(name):
    return f"entrants/{text_hash(name)}.html"


def drawn(round):
    page = (SITE / f"rounds/{round.name}.html").read_text()
    return json.loads(re.search('id="round">(.*?)</script>', page)[1])


def everything(folder=SITE):
    return "".join(p.read_text(errors="replace") for p in folder.rglob("*") if p.is_file())


def mirror():
    """Copy what can be reached by the site's links, as a stranger's `wget` would."""
    waiting, seen = [Path("index.html")], set()
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            (COPY / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SITE / path, COPY / path)
            text = (SITE / path).read_text() if path.suffix == ".html" else ""
            links = re.findall(r'<a href="(?!https:)([^"#]+)', text)
            waiting += [Path(os.path.normpath(path.parent / link)) for link in links]
    return seen


def test_the_first_screen_says_what_who_and_when(league):
    first = words("index.html").partition("Leaderboard")[0]
    board = pd.read_csv(SITE / "leaderboard.csv")
    assert board["entrant"][0] == "reference"
    assert "How many ships will dock at" in first
    assert "The statistical reference leads" in first
    assert "too early to tell" in first
    assert "closes at 23:59 UTC on Friday 16 January 2060" in first
    assert "Skill over time" in words("index.html")
    assert ["reference alone" in words(page) for page in ("index.html", "scores.html")] == [0, 1]
    on(16, "run")
    assert "open on 2060-01-22, and to close at 23:59 UTC on Friday 23 January" in words(
        "index.html"
    )


def test_an_entrants_page_says_why_it_stands_there(league):
    rows = load_results(LEAGUE).query("status == 'resolved'")
    team, early = (rows[rows["name"] == name] for name in (ODD_NAME, "Early"))
    shown = words(page_of(ODD_NAME))
    assert f"has {len(team)} of the 11 resolved questions" in shown
    assert f"needs {11 - len(team)} more" in shown
    assert "it must enter another round" in shown
    assert f"{SECOND.name} No entry came by the deadline" in shown
    assert f"{THIRD.name} No entry" not in shown
    assert read_rows(FIRST / "questions.jsonl")[-1]["question"] in shown.partition("Skips")[2]
    assert f"joined late, in the round of {SECOND.name}, which is number 2" in words(
        page_of("Late")
    )

    shown = words(page_of("Early"))
    ratio = early["scaled_wis"].sum() / early["reference_scaled_wis"].sum()
    assert f"reference {len(early)} {ratio:.3f}" in shown
    assert f"Early {len(early)} {1 / ratio:.3f}" in words(page_of("reference"))
    assert "context, " in shown.partition("Settings: ")[2][:80]
    held = early["truth"].between(early["p25"], early["p75"]).mean()
    assert f"50% {held:.1%}" in shown
    gaps = early["scaled_wis"] - early["reference_scaled_wis"]
    for title, row in {"Best": early.loc[gaps.idxmin()], "Worst": early.loc[gaps.idxmax()]}.items():
        first = shown.partition(f"{title} questions")[2].partition("Reference's score ")[2]
        assert first.startswith(f"{row['round']} {row['question']} 100 200 {row['truth']:.0f}")
    link = re.search(r'rounds/([\d-]+)\.html#q(\d+)">(.*?)<', (SITE / page_of("Early")).read_text())
    assert f"{link[2]}. {link[3]}" in words(f"rounds/{link[1]}.html")


def test_a_missed_round_has_its_cause_but_no_providers_words(league):
    def failing(messages):
        raise ValueError("Incorrect key sk-secret")

    refused = [row["question"] for row in read_rows(THIRD / "questions.jsonl")[:2]]
    join("Shy", lambda said: "No." if any(q in said[0].text for q in refused) else nine_lines(NINE))
    join("Down", failing)
    join("Dear", price=[1e9, 1e9])
    run_on(14, status=1)
    assert not (SITE / page_of("Down")).exists()
    on(16, "run")
    assert f"{THIRD.name} It answered 80.0% of the questions" in words(page_of("Shy"))
    shown = words(f"rounds/{THIRD.name}.html")
    assert "Down missed this round. It could not be asked, or its calls ended in errors." in shown
    assert "Dear missed this round. It would not have finished within the round's money." in shown
    assert Path(page_of("Down")) in mirror()
    shown = words(page_of("Down"))
    assert "no entry yet. It needs 11 resolved questions" in shown
    assert f"{THIRD.name} It could not be asked" in shown
    assert "sk-secret" not in everything()


def test_an_entrants_page_has_the_live_rounds_that_it_missed_after_replayed_ones():
    def failing_when_live(messages):
        if is_live:
            raise ValueError
        return nine_lines(NINE)

    publish(day(0))
    start("")
    join("Model", failing_when_live)
    is_live = False
    assert on(7, "run", "--replay", day(0)).status == 0
    is_live = True
    run_on(7, status=1)
    run_on(9)
    entered, _, missed = words(page_of("Model")).partition("Other rounds missed")
    assert (str(day(0)) in entered, "no entry yet" in entered) == (True, False)
    assert f"{day(7)} It could not be asked" in missed


def test_a_rounds_page_has_each_history_forecast_and_outcome(league):
    data, shown = drawn(FIRST), words(f"rounds/{FIRST.name}.html")
    results = load_results(LEAGUE).query("round == @FIRST.name").set_index(["sample_id", "name"])
    assert quantsight("questions", "export", FIRST, "--history", "--out", "h.csv").status == 0
    history = pd.read_csv("h.csv").dropna().groupby("unique_id")
    assert data["history"] == {id: own[["ds", "y"]].to_numpy().tolist() for id, own in history}
    for asked, question in zip(
        read_rows(FIRST / "questions.jsonl"), data["questions"], strict=True
    ):
        for (name, _), (score, _, nine) in zip(
            data["entrants"], question["forecasts"], strict=True
        ):
            row = results.loc[asked["id"], name]
            assert nine == (
                pytest.approx(list(row["p2_5":"p97_5"]), 1e-5) if row["answered"] else None
            )
            if row["status"] == "resolved":
                assert (question["truth"], score) == (row["truth"], f"{row['scaled_wis']:.3f}")
    first = read_rows(LEAGUE / "outcomes.jsonl")[0]
    assert (
        f"Outcome: {first['answer']:.0f} ships. Read on {first['read_on']}, from Harbour" in shown
    )


def test_no_forecast_shows_before_the_deadline(league):
    own = [value + 0.4321 for value in NINE]
    assert on(14, "submit", filled_sheet(values=own), "--name", "Ann").status == 0
    references = [str(row["reference_lower"])[:9] for row in read_rows(THIRD / "questions.jsonl")]
    earlier = everything(FIRST) + everything(SECOND)
    hidden = [".4321", *(text for text in references if text not in earlier)]
    assert ([text for text in hidden if text in everything()], len(hidden) > 1) == ([], True)
    assert not any(question["forecasts"] for question in drawn(THIRD)["questions"])
    assert f"{THIRD.name} 100.0%" in words(page_of("Ann"))
    on(16, "run")
    assert all(text in everything() for text in hidden)
    assert not (SITE / "sheet.csv").exists()


def test_the_published_history_is_the_exported_one_and_a_forecast_of_it_is_an_entry(league):
    assert quantsight("questions", "export", THIRD, "--history", "--out", "h.csv").status == 0
    assert (SITE / "history.csv").read_bytes() == Path("h.csv").read_bytes()
    wanted = pd.read_csv("h.csv").query("y.isna()").drop(columns="y")
    wanted[["0.025", "0.05", "0.1", "0.25", "0.5", "0.75", "0.9", "0.95", "0.975"]] = NINE
    wanted.to_csv("mine.csv", index=False)
    assert on(14, "submit", "mine.csv", "--name", "Ann", "--json").json["answered"] == QUESTIONS


def test_the_site_invites_entries_only_by_a_way_that_is_set_up(league):
    row = re.search("<pre>(id,.*?)</pre>", (SITE / "enter.html").read_text(), re.DOTALL)[1]
    Path("one.csv").write_text(row)
    assert f"answers 1 of {QUESTIONS}" in on(14, "submit", "one.csv", "--name", "Ann").err
    assert ["desk@example.org" in words("enter.html"), "public" in words("enter.html")] == [1, 0]
    configure(contact="", repository="harbours/league")
    on(14, "run")
    assert f"entries/{THIRD.name}/YOUR-USER-NAME.csv" in words("enter.html")
    assert "entry is public" in words("enter.html")
    configure(repository="")
    (SITE / "CNAME").write_text("example.org")
    on(14, "run")
    assert ["enter.html" in everything(), (SITE / "enter.html").exists()] == [False, False]
    assert (SITE / "CNAME").exists()


def test_a_copy_of_the_site_verifies_alone_and_by_its_own_commands(league, authority):
    own = league("--json").json
    assert mirror() == {path.relative_to(SITE) for path in SITE.rglob("*") if path.is_file()}
    shutil.rmtree(LEAGUE)
    done = quantsight("league", "verify", COPY, "--roots", authority[0], "--json")
    assert (done.status, done.json["leaderboard"]) == (0, own["leaderboard"])
    assert [one["entries_witnessed"] for one in done.json["rounds"]] == [3, 3]
    page = (COPY / f"rounds/{SECOND.name}.html").read_text()
    commands = Markup(re.search("<pre>(.*?)</pre>", page, re.DOTALL)[1]).unescape()
    environment = os.environ | {"ROOTS": str(authority[0])}
    shell = subprocess.run(["sh", "-ec", commands], cwd=COPY, env=environment, capture_output=True)
    assert (shell.returncode, shell.stdout.count(b": OK")) == (0, 7), shell.stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "fault"),
    [
        (f"rounds/{FIRST.name}/forecasts.csv", ",130.0,", ",140.0,", "differs from its seal"),
        ("outcomes.jsonl", '"answer": 1', '"answer": 2', "was sealed as"),
        ("league.json", '"min_resolved": 11', '"min_resolved": 1', "csv is not the leaderboard"),
        ("league.json", '"format": 1', '"format": 9', "from a later release"),
        (f"rounds/{FIRST.name}.html", "[90.0,", "[99.0,", "html shows"),
        (page_of("Early"), "It ranks 2", "It ranks 1", "html shows"),
        (f"rounds/{SECOND.name}/SHA256SUMS", None, None, "it has no seal"),
    ],
)
def test_a_changed_copy_fails(league, authority, file, old, new, fault):
    swap(SITE / file, old, new) if old else (SITE / file).unlink()
    done = quantsight("league", "verify", SITE, "--roots", authority[0])
    assert (done.status, fault in done.err) == (1, True), done.err


def test_another_programs_pages_are_said_to_be_unchecked_but_not_its_leaderboard(league, authority):
    def verify():
        return quantsight("league", "verify", SITE, "--roots", authority[0])

    swap(SITE / "league.json", '"code": "', '"code": "0')
    done = verify()
    assert (done.status, "charts draw" in done.out, "not checked" in done.err) == (0, True, False)
    swap(SITE / "index.html", "Leaderboard", "Table")
    done = verify()
    assert (done.status, "The pages were not checked" in done.err) == (0, True)
    swap(SITE / "leaderboard.csv", "Early", "Other")
    assert verify().status == 1


def test_a_copy_can_not_hide_a_sealed_round_among_its_open_ones(league, authority):
    facts = json.loads((SITE / "league.json").read_text())
    terms = json.loads((SECOND / "round.json").read_text())
    facts["open_rounds"].insert(0, facts["open_rounds"][0] | {"terms": terms})
    (SITE / "league.json").write_text(json.dumps(facts))
    shutil.rmtree(SITE / "rounds" / SECOND.name)
    done = quantsight("league", "verify", SITE, "--roots", authority[0])
    assert f"Round {SECOND.name}: it is shown as open" in done.err
    (SITE / "league.json").write_text(json.dumps(facts | {"withheld": ["other"]}))
    (SITE / "rounds" / FIRST.name / "forecasts.csv").unlink()
    done = quantsight("league", "verify", SITE, "--roots", authority[0])
    assert ("shown as open" in done.err, "its seal in forecasts.csv" in done.err) == (True, True)


def test_figures_that_may_not_be_republished_are_withheld(authority):
    def publish_both(number):
        publish(day(number))
        publish(day(number), "private", redistributable=False)
        ships = pd.read_csv(path := Path("mine/private/ships.csv"))
        stamps = path.stat().st_mtime
        ships.assign(value=ships["value"] + 777_000).to_csv(path, index=False)
        os.utime(path, (stamps, stamps))

    def leaks():
        return re.findall(r"(?<![\w.])77[67],?\d{3}(?!\w)", everything())

    with serving(authority[1]) as url:
        publish_both(0)
        start(url, ("harbours", "private"), horizons=[4, 4], contact="desk@example.org")
        for number in (0, 7):
            publish_both(number)
            assert 'may_publish = ["private"]' in on(number, "run").err
    asked = read_rows(FIRST / "questions.jsonl")
    correct({next(one["id"] for one in asked if one["id"].startswith("private")): 777_123})
    on(7, "run")
    assert leaks() == []
    assert set(pd.read_csv(SITE / "history.csv")["unique_id"].str[:8]) == {"harbours"}
    assert len(pd.read_csv(SITE / "sheet.csv")) == QUESTIONS
    shown = {(q["series"][:7], bool(q["truth"])) for q in drawn(FIRST)["questions"]}
    assert shown == {("harbour", True), ("private", False)}

    def verify(folder):
        return quantsight("league", "verify", folder, "--roots", authority[0])

    assert verify(LEAGUE).status == 0
    done = verify(SITE)
    assert (done.status, "no score" in done.err, "before the deadline" in done.out) == (0, 1, 1)
    assert "withholds some figures" in quantsight("report", SITE).err
    swap(SITE / "rounds" / FIRST.name / "SHA256SUMS", "  questions", "0 questions")
    assert "timestamp is not of its seal" in verify(SITE).err

    configure(may_publish=["private"])
    on(7, "run")
    assert (bool(leaks()), "entries are proved" in verify(SITE).err) == (True, True)
    configure(may_publish=[])
    on(7, "run")
    assert leaks() == []


def test_a_name_chooses_no_path(league):
    assert on(14, "submit", filled_sheet(), "--name", "../index").status == 0
    pages = {path.name for path in (SITE / "entrants").iterdir()}
    assert all(re.fullmatch(r"[0-9a-f]{16}\.html", page) for page in pages)
    assert (len(pages), "Leaderboard" in words("index.html")) == (5, True)


def test_every_page_fits_a_phone_and_keeps_text_as_text(league):
    if not (program := shutil.which("chromium")):
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page(color_scheme="dark")
        page.set_viewport_size({"width": 360, "height": 700})
        events = []
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda seen: events.append(seen))
        for path in SITE.rglob("*.html"):
            page.goto(path.resolve().as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") == 360, path
            assert (page.locator("img").count(), events) == (0, []), path
        page.goto((SITE / "index.html").resolve().as_uri())
        box = page.locator(".summary").bounding_box()
        assert box["y"] + box["height"] < 700
        page.get_by_role("link", name=ODD_NAME).click()
        assert ODD_NOTE in page.locator(".summary").text_content()
        page.get_by_role("link", name=FIRST.name).first.click()
        assert page.locator("#picked option:checked").text_content() == ODD_NAME
        assert page.locator(".asked svg").count() == QUESTIONS
        assert "skipped" in page.locator(f"#q{QUESTIONS} table").text_content()
        # The outcome's dot is within an interval's bar exactly where the interval held it.
        for number, question in enumerate(drawn(FIRST)["questions"], 1):
            if truth := question["truth"]:
                dot = page.locator(f'#q{number} [aria-label^="Outcome"]')
                bar = page.locator(f'#q{number} [aria-label^="Early"][aria-label*="50%"]')
                top, height = (float(bar.get_attribute(key)) for key in ("y", "height"))
                is_inside = top <= float(dot.get_attribute("cy")) <= top + height
                assert is_inside == (NINE[3] <= truth <= NINE[5]) or truth in (
                    NINE[3] - 1,
                    NINE[5] + 1,
                )


def test_a_season_is_written_up(league):
    done = quantsight("report", LEAGUE, "--out", "paper", "--json")
    paper, rows = Path("paper"), load_results(LEAGUE).query("round != @THIRD.name")
    second = done.json["leaderboard"][1]
    assert max(row["rounds"] for row in done.json["leaderboard"]) == 2
    assert (
        f"| 2 | {second['entrant']} | {second['relative_skill']:.3f} |"
        in (paper / "leaderboard.md").read_text()
    )
    last = pd.read_csv(paper / "live_skill_over_time.csv").groupby("entrant").last()
    assert last["relative_skill"][second["entrant"]] == pytest.approx(second["relative_skill"])
    assert len(list(paper.glob("*.svg"))) == 3
    methods = (paper / "leaderboard_methods.md").read_text()
    resolved = (rows.query("name == 'reference'")["status"] == "resolved").sum()
    for said in (
        "2 rounds",
        "20 questions",
        "or 0.05 if that is more",
        f"{resolved} resolved",
        "6 entries, 6 have",
        r"\<script",
    ):
        assert said in methods
    assert "Give another --out" in quantsight("report", LEAGUE, "--out", SITE).err
    assert quantsight("report", SITE, "--out", "again").status == 0
    assert Path("again/leaderboard.tex").read_text() == (paper / "leaderboard.tex").read_text()
    swap(FIRST / "forecasts.csv", ",130.0,", ",140.0,")
    assert "Sealed files have changed" in quantsight("report", LEAGUE).err
    if shutil.which("pdflatex"):
        (paper / "main.tex").write_text(
            r"\documentclass{article}\usepackage{booktabs,tabularx}\begin{document}"
            r"\input{leaderboard}\input{leaderboard_methods}\end{document}"
        )
        latex = subprocess.run(
            ["pdflatex", "-halt-on-error", "main"], cwd=paper, capture_output=True
        )
        assert (latex.returncode, b"Overfull" in latex.stdout) == (0, False)
