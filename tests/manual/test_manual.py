"""Runs the manual's blocks as written, each page in order in a scratch copy of the checkout.

The tables name a block by its page and by some words that no other block of that page holds.
"""

import re
from functools import partial

import inputs
import publishers
import pytest
import services
from blocks import PAGES, blocks_of, entry_for
from mirrors import make_mirrors, pin_made_up_news
from scratch import NOW, environment, make_home
from servers import serving
from shell import INTERPRETERS, failed_runs, run_block

from quantsight_tasks.retrieval.embedders import EmbedderSpec, load_embedder

NOT_RUN = {
    ("docs/architecture.md", "make lint"): "CI runs these itself, and one of them is this test.",
    ("docs/news.md", "data.commoncrawl.org"): "No variable points this address at a local copy.",
    ("docs/reference.md", "benchmarks.reference"): "It needs copies of the real sources.",
    ("docs/report.md", "benchmarks.interval_coverage"): "The simulation takes many minutes.",
    ("docs/train.md", "GRPOTrainer"): "It needs TRL, PyTorch and hours of training.",
    ("docs/train.md", "examples/grpo.py"): "It needs TRL, PyTorch and a language model.",
}
SAVED_AS = {
    ("docs/experts.md", "cluster_by_series"): "hub-source/covid-hub.toml",
    ("docs/gate.md", "confidence: 0.9"): "nightly.yaml",
    ("docs/series.md", 'publisher = "The Harbour Board"'): "my-sources/harbours.toml",
}
BEFORE = {
    ("README.md", "pip install"): inputs.other_project,
    ("docs/forecast-files.md", "quantsight score"): inputs.filled_panel,
    ("docs/league.md", "league submit"): inputs.filled_sheet,
    ("docs/scoring.md", "inspect score"): inputs.demo_log,
    ("docs/tables.md", "--table ships.csv"): inputs.ships_table,
    ("docs/series.md", "--preview"): inputs.ships_source,
    ("docs/upgrading.md", "quantsight report"): inputs.version_1_log,
}
# The exit statuses that a page states for the last command of a block.
STATUSES = {
    ("docs/gate.md", "compare logs/new logs/old"): {1},
    ("docs/league.md", "league init"): {1},  # The authority and most sources have no mock.
    ("docs/news.md", "--against open-2025"): {1},
    ("docs/performance.md", "benchmarks.reward"): {0, 1},  # 1 on a machine that misses the target
}
ONLY_SHOWN = ("text", "bibtex")


def is_run(block):
    return block.language in INTERPRETERS and not entry_for(block, NOT_RUN)


@pytest.fixture(scope="session")
def mirrors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("github")
    make_mirrors(folder, NOW.date())
    return folder


@pytest.fixture(scope="session")
def indexes(pytestconfig):
    """Return the folder of built indexes that all pages share, with the embedder downloaded."""
    load_embedder(EmbedderSpec()).embed(["ships"])
    return pytestconfig.cache.mkdir("manual-indexes")


@pytest.mark.parametrize("page", [page for page in PAGES if any(map(is_run, blocks_of(page)))])
def test_a_page_runs_as_written(page, tmp_path, mirrors, indexes):
    folder = checkout = make_home(tmp_path, indexes)
    pin_made_up_news(checkout, mirrors)
    with (
        serving(services.openai) as openai_url,
        serving(services.hub) as hub_url,
        serving(partial(publishers.respond, today=NOW.date())) as publishers_url,
    ):
        variables = environment(tmp_path, mirrors, openai_url, hub_url, publishers_url)
        for block in blocks_of(page):
            if name := entry_for(block, SAVED_AS):
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_text(block.text, encoding="utf-8")
            if supply := entry_for(block, BEFORE):
                folder = supply(checkout) or checkout
            if is_run(block):
                done = run_block(block, folder, variables)
                print(f"{block}\n{block.text}\n{done.output}")
                check(block, done)
                assert failed_runs(folder) == [], str(block)


def check(block, done):
    assert done.status in (entry_for(block, STATUSES) or {0}), str(block)
    assert "Traceback (most recent call last)" not in done.output, str(block)
    last = re.sub(r"\\\n", " ", block.text).splitlines()[-1].split()
    stated = [str(done.status), *last]
    assert [failure for failure in done.failures if failure.split() != stated] == [], str(block)


def test_every_block_is_run_or_listed():
    blocks = [block for page in PAGES for block in blocks_of(page)]
    others = [block for block in blocks if not is_run(block) and block.language not in ONLY_SHOWN]
    assert [str(block) for block in others if not entry_for(block, NOT_RUN | SAVED_AS)] == []


def test_every_entry_names_one_block():
    matches = {
        (page, words): sum(words in block.text for block in blocks_of(page))
        for page, words in [*NOT_RUN, *SAVED_AS, *BEFORE, *STATUSES]
    }
    assert {entry: count for entry, count in matches.items() if count != 1} == {}
