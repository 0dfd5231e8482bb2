"""Outsiders enter by pull request: the check, the merge, and the run that follows it."""

import json
import os
import shlex
import shutil
import subprocess
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest
import time_machine
import yaml
from authority import make_authority
from helpers import NINE, quantsight
from league_helpers import LEAGUE, QUESTIONS, configure, day, git, join, on, publish, run_on, start
from servers import serving

from quantsight_tasks.league.settings import read_settings
from quantsight_tasks.replies.intervals import LABELS
from quantsight_tasks.sets.rounds import is_stamped, midnight, read_rounds

FOLDER = f"entries/{day(0)}"
ANN, BO = f"{FOLDER}/Ann.csv", f"{FOLDER}/bo.csv"
FORK, WORKFLOWS = Path("fork"), LEAGUE / ".github/workflows"
HIGHER = [value + 1 for value in NINE]
COMMANDS = "::error::forged ##[error]forged"


def sheet(values=NINE, rows=QUESTIONS):
    ids = [question.id for question in read_rounds(LEAGUE)[0].questions[:rows]]
    return pd.DataFrame([values] * len(ids), pd.Index(ids, name="id"), LABELS).to_csv()


def put(folder, files):
    """Write texts, make paths links, and delete what is None."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        elif content is not None:
            path.write_text(content)


def commit(folder, files):
    put(folder, files)
    git("-C", folder, "add", "--all")
    git("-C", folder, "commit", "--allow-empty", "--message", COMMANDS, "--date", "2001-01-01")
    return subprocess.check_output(["git", "-C", folder, "rev-parse", "HEAD"], text=True).strip()


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """A league in git with an open round, in which bo's file is merged."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("opened"))
        publish(day(0))
        start(repository="harbour/league")
        run_on(0)
        git("init", LEAGUE)
        commit(LEAGUE, {BO: sheet()})
    return folder / LEAGUE


@pytest.fixture(autouse=True)
def league(opened):
    shutil.copytree(opened, LEAGUE)


def request(files):
    """Commit files in a fork, and give the league the commit under a ref, as GitHub does."""
    if not FORK.exists():
        git("clone", LEAGUE, FORK)
    head = commit(FORK, files)
    git("-C", FORK, "push", "--force", "origin", "HEAD:refs/pull/1/head")
    return head


def check(files, number=1):
    return on(number, "check", "--commit", request(files), "--user", "Ann")


def entries():
    return read_rounds(LEAGUE)[0].entries()


def receipts():
    return json.loads((LEAGUE / "entries/receipts.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_workflows_own_lines_check_a_request_without_checking_it_out():
    workflow = yaml.safe_load(text := (WORKFLOWS / "check.yml").read_text())
    assert (workflow[True], workflow["permissions"]) == (
        "pull_request_target",
        {"contents": "read"},
    )
    checkout, python, _, fetch, checking = workflow["jobs"]["check"]["steps"]
    assert checkout["with"] == {"fetch-depth": 0, "persist-credentials": False}
    assert "secrets." not in text
    assert "cache" not in python["with"]
    assert "${{" not in fetch["run"] + checking["run"]
    if shutil.which("actionlint"):
        subprocess.run(["actionlint", *WORKFLOWS.iterdir()], check=True)
    head = request({ANN: sheet()})
    commit(LEAGUE, {"entries/later.md": "The league has moved on."})
    git("clone", "--no-local", LEAGUE, "runner")
    # The shell gives the command's words, which then run here, where the day can be set.
    script = f'quantsight() {{ printf "%q " "$@"; }}\n{fetch["run"]}\n{checking["run"]}'
    environment = os.environ | {"COMMIT": head, "AUTHOR": "Ann"}
    printed = subprocess.check_output(["bash", "-ec", script], cwd="runner", env=environment)
    stop, words = printed.decode().splitlines()
    assert stop.startswith("::stop-commands::")
    os.chdir("runner")
    before = contents(Path())
    with time_machine.travel(midnight(day(1)) + timedelta(hours=6)):
        done = quantsight(*shlex.split(words))
    assert (done.status, "@Ann" in done.out) == (0, True), done.err
    assert f"before {day(2)} 00:00 UTC" in done.err
    assert contents(Path()) == before
    assert not Path(ANN).exists()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "touches nothing"),
        ({ANN: NINE, "league.toml": ""}, "'league.toml'"),
        ({".github/workflows/check.yml": ""}, f"must be {ANN}"),
        ({BO: HIGHER}, f"must be {ANN}"),
        ({BO: None}, "deletes none"),
        ({BO: None, ANN: NINE}, "deletes none"),
        ({ANN: Path("bo.csv")}, "one plain file"),
        ({ANN.lower(): NINE}, f"must be {ANN}"),
        ({f"{ANN}/x.csv": NINE}, f"must be {ANN}"),
        ({f"entries/{day(7)}/Ann.csv": NINE}, f"must be {ANN}"),
        ({f"{FOLDER}/$(id)\n{COMMANDS}.csv": NINE}, f"must be {ANN}"),
        ({f"{FOLDER}/Ann.py": NINE}, "is not CSV"),
        ({ANN: [None] * 9}, "Fill in its quantiles"),
        ({ANN: NINE[::-1]}, f"\n{ANN}, line 2"),
        ({ANN: [COMMANDS] * 9}, "forged"),
    ],
)
def test_a_request_for_anything_but_the_authors_own_good_file_is_refused(files, cause):
    done = check(
        {name: sheet(one) if isinstance(one, list) else one for name, one in files.items()}
    )
    assert (done.status, cause in done.err) == (1, True), done.err
    assert "::" not in done.out + done.err
    assert "##[" not in done.out + done.err


def test_a_request_may_edit_its_file_but_not_add_a_second_or_a_large_or_late_one():
    commit(LEAGUE, {ANN: sheet()})
    assert check({ANN: sheet(HIGHER)}).status == 0
    assert "No round is open" in check({}, number=2).err
    assert "8 of 10" in check({ANN: sheet(rows=8)}).err
    assert "over 10 MB" in check({ANN: sheet() + "\n" * 10_000_000}).err
    assert "another file" in check({ANN: sheet(), f"{FOLDER}/Ann.txt": sheet()}).err


def test_a_request_whose_merge_can_not_be_foreseen_is_refused():
    theirs, ours = request({ANN: sheet()}), commit(LEAGUE, {"notes.md": ""})
    git("-C", LEAGUE, "merge", theirs)
    git("-C", FORK, "fetch", "origin")
    git("-C", FORK, "merge", ours)
    assert "tangled" in check({ANN: sheet(HIGHER)}).err
    assert "can't be compared" in on(1, "check", "--commit=--all", "--user=Ann").err


def test_a_file_is_checked_at_home_wherever_it_lies():
    put(Path(), {"my.sheet.CSV": sheet(rows=9), LEAGUE / ANN: sheet()})
    before = contents(LEAGUE)
    done = on(1, "check", "my.sheet.CSV", "--user", "Ann", "--json")
    assert (done.json["name"], done.json["skipped"], ANN in done.err) == ("@Ann", 1, True)
    assert on(1, "check", LEAGUE / ANN, "--json").json["name"] == "@Ann"
    assert "must be" in on(1, "check", LEAGUE / ANN, "--user", "bo").err
    assert "Give a FILE" in on(1, "check", "--commit", "HEAD").err
    assert contents(LEAGUE) == before


@pytest.mark.parametrize(("factor", "doubts"), [(1, 0), (30, 0), (1e3, 10), (1e-3, 10)])
def test_figures_that_look_like_another_units_get_a_remark(factor, doubts):
    put(Path(), {"my.csv": sheet([value * factor for value in NINE])})
    done = on(1, "check", "my.csv")
    assert (done.status, done.err.count("Check the unit")) == (0, doubts)


def test_a_merged_file_is_entered_once_by_the_leagues_clock_until_the_deadline(tmp_path):
    assert yaml.safe_load((WORKFLOWS / "league.yml").read_text())[True]["push"] == {
        "paths": ["entries/**"]
    }
    git("-C", LEAGUE, "merge", request({ANN: sheet()}))
    (tmp_path / "authority").mkdir()
    with serving(make_authority(tmp_path / "authority")[1]) as url:
        configure(timestamp_authority=url)
        assert f"Entered {ANN} as @Ann" in on(0, "run", hour=8).err
        first = entries()
        assert (first["@Ann"].made_at.date(), first["@Ann"].made_at.hour) == (day(0), 8)
        assert receipts()[ANN]["entered"] == first["@Ann"].made_at.isoformat()
        put(LEAGUE, {ANN: sheet(HIGHER), BO: f"{sheet()}\n"})
        assert on(1, "run", hour=23.9).status == 0
    second = entries()
    assert is_stamped(read_rounds(LEAGUE)[0])
    assert (second["@bo"], second["@Ann"].made_at.date()) == (first["@bo"], day(1))
    assert list(second["@Ann"].quantiles.values()) == [HIGHER] * QUESTIONS
    put(LEAGUE, {ANN: sheet(), f"{FOLDER}/cy.csv": sheet()})
    late = on(2, "run", hour=0)
    assert (late.status, late.err.count("was not open")) == (1, 2)
    assert (on(3, "run").status, entries()) == (0, second)
    assert ("refused" in receipts()[ANN], "entered" in receipts()[BO]) == (True, True)


def test_a_bad_file_fails_one_run_and_stops_nobody_else():
    put(Path(), {"private.csv": "password,hunter\n"})
    bad = {
        ANN: sheet([COMMANDS] * 9),
        "entries/top.csv": sheet(),
        f"{FOLDER}/a link.csv": sheet(),
        f"{FOLDER}/al.csv": Path("private.csv").resolve(),
        f"{FOLDER}/at.parquet": "PAR1",
        f"{FOLDER}/two.csv": sheet(),
        f"{FOLDER}/TWO.csv": sheet(),
    }
    put(LEAGUE, bad)
    done = on(1, "run", "--json")
    assert (done.status, len(json.loads(done.out)["failed"])) == (1, len(bad))
    assert not any(text in done.out + done.err for text in ("::", "##[", "hunter"))
    assert set(entries()) == {"reference", "@bo"}
    put(LEAGUE, {f"{FOLDER}/TWO.csv": None})
    assert (on(1, "run").status, "@two" in entries()) == (0, True)


def test_submit_and_pull_requests_never_share_a_name():
    put(Path(), {"filled.csv": sheet()})
    assert "kept for that GitHub user" in on(1, "submit", "filled.csv", "--name", "@BO").err
    # Earlier releases let `submit` take such a name.
    read_rounds(LEAGUE)[0].enter(entries()["reference"].model_copy(update={"name": "@ann"}))
    assert "the organiser has entered" in check({ANN: sheet()}).err
    assert on(1, "submit", "filled.csv", "--name", "@ann").status == 0
    join("@cy")
    assert "league's models" in on(1, "check", "filled.csv", "--user", "Cy").err


def test_the_organiser_is_told_what_entering_lacks_and_can_add_it():
    (WORKFLOWS / "check.yml").unlink()
    put(WORKFLOWS, {"league.yml": "# Edited"})
    done = on(1, "run")
    assert (done.status, "--workflows" in done.err) == (0, True)
    assert on(1, "init", "--workflows").status == 0
    assert {one.name for one in WORKFLOWS.iterdir()} == {
        "check.yml",
        "league.yml",
        "league.yml.old",
    }
    assert (WORKFLOWS / "league.yml.old").read_text() == "# Edited"
    configure(repository="")
    done = on(1, "run")
    assert (done.status, "invites no entries" in done.err) == (0, True)


def test_the_repository_is_an_owner_and_a_name():
    for text in ("a-b/c.d", " https://github.com/a-b/c.d/", "https://www.github.com/a-b/c.d.git"):
        configure(repository=text)
        assert read_settings(LEAGUE).repository == "a-b/c.d"
    for text in ("a", "a/..", "a/b/c", "https://example.org/a/b", "a/b?c", "github.com/a"):
        configure(repository=text)
        assert "owner/name" in on(1, "run").err
