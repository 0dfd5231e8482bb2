"""Runs the manual's blocks as written, each page in order in a scratch copy of the checkout.

The tables name a block by its page and by some words that no other block of that page holds.
A block needs an entry only if it can't run, is a file to save, needs a file that the reader brings,
or ends with another status than 0. Every outside service is a local mock, the clock is set by
`scratch.NOW`, and an `inspect eval` with no `--limit` asks 20 questions.
"""

import re
from functools import partial

import inputs
import publishers
import pytest
import services
from blocks import PAGES, anchors_of, blocks_of, entry_for, links_of
from helpers import ROOT
from mirrors import make_mirrors, pin_made_up_news
from scratch import NOW, environment, make_home
from servers import serving
from shell import INTERPRETERS, failed_runs, run_block

from quantsight_tasks.retrieval.embedders import EmbedderSpec, load_embedder

NOT_RUN = {
    ("docs/guides/contribute.md", "make lint"): "CI runs these, and one of them is this test.",
    ("docs/guides/run-a-model.md", "--fresh"): "It is slow, and the README has the same line.",
    ("docs/guides/train.md", "examples/grpo.py"): "It needs TRL, PyTorch and a language model.",
}
SAVED_AS = {
    ("docs/guides/your-data.md", "The Harbour Board"): "my-sources/harbours.toml",
}
BEFORE = {
    ("README.md", "pip install"): inputs.other_project,
    ("docs/guides/compare.md", "score panel.csv"): inputs.filled_panel,
    ("docs/guides/league.md", "league submit"): inputs.filled_sheet,
    ("docs/guides/your-data.md", "--table ships.csv"): inputs.ships_table,
    ("docs/guides/your-data.md", "--preview"): inputs.ships_source,
    ("docs/reference/scoring.md", "inspect score"): inputs.demo_log,
    ("docs/reference/upgrading.md", "quantsight report"): inputs.version_1_log,
}
# The exit statuses that a page states for the last command of a block.
STATUSES = {
    ("docs/guides/compare.md", "compare logs/new logs/old"): {1},
    ("docs/guides/league.md", "league init"): {1},  # The authority and most sources have no mock.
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


def test_the_manual_stays_short():
    pages = [
        (ROOT / page).read_text(encoding="utf-8") for page in PAGES if page.startswith("docs/")
    ]
    assert 0 < len(pages) <= 15 and sum(len(page.split()) for page in pages) <= 14_000


def test_every_link_leads_somewhere():
    links = [(page, *link) for page in PAGES for link in links_of(page)]
    broken = [
        (page, file, anchor)
        for page, file, anchor in links
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert links and broken == []
