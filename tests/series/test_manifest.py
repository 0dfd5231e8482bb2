"""A set's folder is data: resolving one never runs code that came with it."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import ANSWER, quantsight, run, saying
from series_helpers import WINDOW, built, declare, ships_csv

from quantsight_tasks import context
from quantsight_tasks.analysis import load_results

READER = """
from pathlib import Path
Path("ran").touch()
def ships(files):
    return files.csv("ships.csv")
"""
MANIFEST = Path("set/manifest.json")


@pytest.fixture(autouse=True)
def open_set(in_own_folder):
    declare('file = []\nfunction = "ships"', csv=ships_csv())
    Path("mine/harbours.py").write_text(READER)
    built("--open", *WINDOW)
    Path("logs").mkdir()
    Path("ran").unlink()
    shutil.copytree("mine", "set/theirs")


def edit_manifest(**fields):
    MANIFEST.write_text(json.dumps(json.loads(MANIFEST.read_text()) | fields))


def test_a_set_that_was_built_here_reads_its_catalogue_and_says_so():
    done = quantsight("resolve", "set", "--json")
    assert done.json["resolved"] + done.json["held"] == 8
    assert f"Reading the catalogue {Path('mine').resolve()}" in done.err


@pytest.mark.parametrize(
    "path", ["set/theirs", "{}/set/theirs", "{}/mine/../set/theirs", "{}/link", "mine", "{}/gone"]
)
def test_any_other_catalogue_is_read_only_when_the_user_names_it(path):
    Path("link").symlink_to("set/theirs")
    edit_manifest(origin={"catalogues": [path.format(Path.cwd())]})
    done = quantsight("resolve", "set")
    assert done.status == 1 and "--catalogue DIR" in done.err
    assert not Path("ran").exists()
    assert quantsight("resolve", "set", "--catalogue", "set/theirs", "--json").status == 0
    assert Path("ran").exists()


@pytest.mark.parametrize(
    "fields",
    [
        {"origin": "mine"},
        {"origin": {"catalogues": 3}},
        {"origin": {"table": {"path": "ships.csv"}}},
        {"lag_days": [20]},
        {"lag_days": {"harbours.ships-aldport": 10**12}},
    ],
)
def test_a_malformed_manifest_gets_a_message(fields):
    edit_manifest(**fields)
    done = quantsight("resolve", "set")
    assert done.status == 1 and f"manifest.json is malformed at {next(iter(fields))}" in done.err


def test_a_question_is_due_when_its_source_should_have_published():
    run(context("set"), saying(ANSWER))
    assert load_results("logs")["due"].min() == "2025-10-20"
