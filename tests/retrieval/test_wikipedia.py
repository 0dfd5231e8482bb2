import hashlib
import json
import os
import shutil
import subprocess
from datetime import date
from pathlib import Path

import pytest
from helpers import QUESTIONS, ROOT, build, quantsight, read_rows, search, toy, write_rows
from series_helpers import commit
from servers import Response, serving

from quantsight_tasks import agentic
from quantsight_tasks.errors import UserError
from quantsight_tasks.files import git
from quantsight_tasks.files.folders import DATASETS
from quantsight_tasks.questions import load_set
from quantsight_tasks.retrieval import ranking
from quantsight_tasks.retrieval.search import Index
from quantsight_tasks.retrieval.set_index import corpus_files, open_index
from quantsight_tasks.retrieval.store import open_store

PAGE = """---
title: A day
---

#### Disasters and accidents

* [Aldport fog](https://en.wikipedia.org/wiki/Fog_(Aldport) "Fog")
  * Fog strands {} *[ships](https://en.wikipedia.org/wiki/Ship)*. [(Tide)](https://tide.test/a)
* An event with no source.
"""
HISTORY = [
    ("2025-08-31T23:59:00Z", {"2025-08-30": 13, "2027-12-05": 98, "2020-12-20": 99}),
    ("2025-09-01T00:01:00Z", {"2025-08-30": 16, "2025-09-01": 5}),
    ("2025-08-15T00:00:00Z", {"2025-08-14": 97}),  # A later commit, by a slow clock
]
URL = "https://en.wikipedia.org/wiki/Portal:Current_events/2025_August_30"
# The file that a set pins for 2025-08-31, and that `corpus fetch` once wrote.
SNAPSHOT = {
    "id": "2025-08-30-000",
    "date": "2025-08-30",
    "title": "Aldport fog",
    "text": "Fog strands 13 ships.",
    "url": URL,
    "source": "Wikipedia",
}


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")
    (folder / "docs/_posts").mkdir(parents=True)
    for time, pages in HISTORY:
        for day, ships in pages.items():
            (folder / f"docs/_posts/{day}-index.md").write_text(PAGE.format(ships))
        author = ["-c", "user.name=Test", "-c", "user.email=test@tide.test"]
        environment = os.environ | {"GIT_COMMITTER_DATE": time, "GIT_CONFIG_GLOBAL": os.devnull}
        for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Add pages"]):
            subprocess.run(["git", *words], cwd=folder, env=environment, check=True)
    return folder


@pytest.fixture(autouse=True)
def no_real_mirror(monkeypatch, tmp_path):
    monkeypatch.setenv("QUANTSIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("QUANTSIGHT_WIKIPEDIA", str(tmp_path / "absent"))
    monkeypatch.setattr(git, "RETRY_WAITS", (0, 0))


def fetch(mirror, day="2025-08-31", *options, out="news"):
    arguments = ("--from-wikipedia", "--mirror", mirror, "--to", day, "--out", out, "--json")
    return quantsight("corpus", "fetch", *arguments, *options)


@pytest.fixture
def news_set(mirror):
    summary = fetch(mirror).json
    pinned = {"as_of": "2025-08-31", "commit": summary["revision"], "sha256": summary["sha256"]}
    write_rows("set/questions.jsonl", QUESTIONS)
    manifest = {"corpus": {"wikipedia": pinned, "sets": ["world-2025"]}}
    Path("set/manifest.json").write_text(json.dumps(manifest))
    return load_set("set")


def pages(**items):
    """Pages named as `august_30`, each with its events."""
    days = {name: f"2025-{8 + name.startswith('sep'):02}-{name[-2:]}" for name in items}
    return {
        f"docs/_posts/{days[name]}-index.md": "".join(
            f"* {text} [(Tide)](https://tide.test/a)\n" for text in texts
        )
        for name, texts in items.items()
    }


def found(cutoff, index="index"):
    return sorted(row["text"] for row in search("ships", cutoff, index=index))


def old_fetch(as_of, *rows, out="news"):
    file = write_rows(f"{out}/wikipedia.jsonl", rows or [SNAPSHOT])
    Path(out, "fetched.yaml").write_text(
        f"repository: https://github.com/fordred/wikinews\nas_of: '{as_of}'\n"
        f"sha256: {hashlib.sha256(file.read_bytes()).hexdigest()}\n"
    )


def on_page(day):
    return SNAPSHOT | {"id": f"{day}-000", "date": day, "text": f"Ships sail on {day}."}


def make_old(index="index"):
    """Take out what an index built by an earlier release lacks."""
    store = open_store(index)
    store.save_manifest(store.manifest.model_copy(update={"late_edits": None}))
    store.close()


def refusal(cutoff):
    return quantsight("index", "search", "index", "ships", "--cutoff", cutoff).err


def from_news(*options):
    window = ("--cutoff", "2025-08-31", "--until", "2025-12-31", "--out", "q.jsonl", "--json")
    model = toy(lambda messages: pytest.fail("A model was called."))
    return quantsight("questions", "from-news", "news", *window, "--model", model, *options)


def test_each_version_is_dated_by_the_commit_that_first_held_it(mirror):
    assert "CC BY-SA" in fetch(mirror, "2025-09-12").json["credit"]
    assert "CC BY-SA" in Path("news/fetched.yaml").read_text()
    rows = read_rows("news/wikipedia.jsonl")
    assert [(r["text"], r["about_day"], r["date"], r.get("withdrawn_on")) for r in rows] == [
        ("Fog strands 97 ships.", "2025-08-14", "2025-09-01", None),
        ("Fog strands 13 ships.", "2025-08-30", "2025-08-31", "2025-09-01"),
        ("Fog strands 16 ships.", "2025-08-30", "2025-09-01", None),
        ("Fog strands 5 ships.", "2025-09-01", "2025-09-01", None),
    ]
    build("news")
    (result,) = search("ships", "2025-08-31")
    assert (result["title"], result["url"]) == ("Aldport fog", URL)
    assert "2025-09" not in json.dumps(result)
    shown = quantsight("index", "search", "index", "16 ships", "--cutoff", "2025-09-01").out
    assert "Date: 2025-09-01\nSource: Wikipedia, events of 2025-08-30\nFog strands 16" in shown
    assert fetch(mirror, "2025-09-01", "--from", "2025-08-20", out="later").json["articles"] == 2


@pytest.mark.parametrize("exact_up_to", [20_000, 0])
def test_a_search_finds_what_the_pages_showed_on_its_cutoff(monkeypatch, exact_up_to):
    monkeypatch.setattr(ranking, "MAX_EXACT", exact_up_to)
    shown = {
        "2025-08-30": ["13 ships sink.", "A pier opens."],
        "2025-08-31": ["13 ships sink!"],
        "2025-09-02": [],
        "2025-09-03": ["16 ships sink.", "A pier opens."],
    }
    for day, texts in shown.items():
        commit("wiki", day, pages(august_30=texts))
    commit("wiki", "2025-09-04", pages(september_06=["Ships race."]))
    fetch("wiki", "2025-09-12")
    build("news")
    assert {day: found(day) for day in shown} == shown
    assert found("2025-09-05") == shown["2025-09-03"]
    assert found("2025-09-06") == [*shown["2025-09-03"], "Ships race."]


def test_an_edit_does_not_make_an_old_event_the_latest():
    commit("wiki", "2025-08-30", pages(august_01=["12 ships dock."], august_30=["14 ships dock."]))
    commit("wiki", "2025-09-20", pages(august_01=["13 ships dock."]))
    fetch("wiki", "2025-09-20")
    build("news")
    assert search("ships dock", "2025-09-20")[0]["text"] == "14 ships dock."


def test_a_merged_branch_neither_leaks_nor_brings_back_stale_pages():
    def run_git(*words):
        author = ["-c", "user.name=Test", "-c", "user.email=test@tide.test"]
        when = {"GIT_COMMITTER_DATE": "2025-09-05T12:00:00Z"}
        subprocess.run(["git", "-C", "wiki", *author, *words], env=os.environ | when, check=True)

    commit("wiki", "2025-08-30", pages(august_30=["13 ships sink."]))
    run_git("checkout", "-qb", "edits")
    commit("wiki", "2025-09-01", pages(august_30=["16 ships sink."]))
    run_git("checkout", "-q", "-")
    commit("wiki", "2025-09-02", {"README.md": "A mirror."})
    run_git("merge", "-q", "--no-edit", "edits")
    fetch("wiki", "2025-09-12")
    versions = [(row["date"], row["text"]) for row in read_rows("news/wikipedia.jsonl")]
    assert versions == [("2025-08-30", "13 ships sink."), ("2025-09-01", "16 ships sink.")]


def test_an_index_that_follows_later_fetches_equals_a_new_one():
    commit("wiki", "2025-08-30", pages(august_30=["13 ships sink."]))
    commit("wiki", "2025-08-31", pages(august_31=["Ships race at dawn."]))
    fetch("wiki")
    build("news")
    commit("wiki", "2025-08-31", pages(august_31=["Ships race at noon."]))
    commit("wiki", "2025-09-01", pages(august_30=["16 ships sink."]))
    fetch("wiki", "2025-09-01")
    assert build("news")["new_chunks"] == 2
    assert found("2025-08-31") == ["13 ships sink.", "Ships race at noon."]
    assert found("2025-09-01") == ["16 ships sink.", "Ships race at noon."]
    build("news", out="new")
    assert Index("index").manifest == Index("new").manifest


def test_an_index_of_format_1_takes_no_versions(mirror):
    shutil.copytree(ROOT / "tests/fixtures/format-1/index", "index")
    fetch(mirror)
    assert "has format 1" in quantsight("index", "build", "news", "--out", "index").err


def test_questions_come_from_the_last_version_of_later_events_alone():
    commit("wiki", "2025-08-30", pages(august_30=["13 ships sink.", "A crane lifts 40 boats."]))
    commit("wiki", "2025-09-01", pages(august_30=["16 ships sink."], august_31=["7 piers shut."]))
    for day, ships in (("2025-09-02", 20), ("2025-09-03", 21), ("2025-09-04", 22)):
        commit("wiki", day, pages(september_02=[f"{ships} ships race.", "A crane lifts 40 boats."]))
    fetch("wiki", "2025-09-12")
    fetch("wiki", "2025-09-02", out="news/earlier")
    counts = from_news("--dry-run").json
    assert (counts["articles_in_window"], counts["articles_sent_high"]) == (1, 1)


def test_an_earlier_fetch_serves_only_cutoffs_from_its_last_day():
    old_fetch("2025-09-12")
    build("news")
    assert "Fetch again" in refusal("2025-09-11")
    assert found("2025-09-12") == ["Fog strands 13 ships."]
    build(write_rows("more.jsonl", [{"text": "Ships came.", "date": "2025-08-01"}]))
    assert "as late as 2025-09-12" in refusal("2025-08-31")
    assert found("2025-08-29") == ["Ships came."]
    assert "Fetch again" in from_news("--index", "index").err
    write_rows("q.jsonl", [QUESTIONS[0] | {"cutoff": "2025-08-29"}, QUESTIONS[1]])
    with pytest.raises(UserError, match="after the cutoff, 2025-08-31"):
        agentic(questions="q.jsonl", index="index")


def test_an_earlier_fetch_whose_day_is_unknown_is_not_indexed():
    old_fetch("2025-08-31")
    write_rows("news/wikipedia.jsonl", [SNAPSHOT | {"text": "Fog strands 16 ships."}])
    shutil.copy("news/wikipedia.jsonl", "copy.jsonl")
    for source in ("news", "copy.jsonl"):
        assert "Fetch again" in quantsight("index", "build", source, "--out", "index").err
    assert not Path("index").exists()


@pytest.mark.parametrize(
    ("newest_page", "refused", "served"),
    [
        ("2025-09-12", "2025-09-11", "2025-09-12"),
        ("2026-04-25", "2026-04-27", "2026-04-28"),
        ("2026-10-01", "2026-10-07", "2026-10-08"),
    ],
)
def test_an_earlier_index_is_judged_by_its_newest_page(newest_page, refused, served):
    old_fetch(newest_page, SNAPSHOT, on_page(newest_page))
    build("news")
    make_old()
    assert quantsight("index", "info", "index", "--json").json["articles"] == 2
    assert "Fetch again" in refusal(refused) and len(found(served)) == 2
    build(write_rows("more.jsonl", [{"text": "Ships came.", "date": "2025-08-01"}]))
    assert "Fetch again" in refusal(refused) and len(found(served)) == 3


def test_an_earlier_index_of_format_1_is_judged_too():
    shutil.copytree(ROOT / "tests/fixtures/format-1/index", "index")
    old_fetch("2025-09-12", SNAPSHOT, on_page("2025-09-12"))
    build("news")
    make_old()
    assert "Fetch again" in refusal("2025-08-31")


def test_fetching_and_building_again_in_place_mends_an_earlier_index(mirror):
    old_fetch("2025-09-12", SNAPSHOT | {"text": "Fog strands 16 ships."})
    build("news")
    make_old()
    fetch(mirror, "2025-09-12")
    build("news")
    assert found("2025-08-31") == ["Fog strands 13 ships."]


def test_a_sets_earlier_index_learns_the_pinned_day(monkeypatch):
    old_fetch("2026-10-01", on_page("2026-10-01"))
    digest = hashlib.sha256(Path("news/wikipedia.jsonl").read_bytes()).hexdigest()
    pinned = {"as_of": "2026-10-01", "commit": "0" * 40, "sha256": digest}
    write_rows("set/manifest.json", [{"corpus": {"wikipedia": pinned}}])
    dates = {"cutoff": "2026-10-01", "resolution_date": "2026-10-31"}
    write_rows("set/questions.jsonl", [QUESTIONS[0] | dates])
    monkeypatch.setenv("QUANTSIGHT_WIKIPEDIA", "news")
    make_old(open_index(load_set("set"), None).store.location)
    (result,) = open_index(load_set("set"), None).search("ships", date(2026, 10, 1), 5)
    assert result.text == "Ships sail on 2026-10-01."


def test_a_url_is_cloned_once_and_then_updated(mirror):
    clone = Path(shutil.copytree(mirror, "upstream")).resolve()
    subprocess.run(["git", "reset", "-q", "--hard", "HEAD~2"], cwd=clone, check=True)
    assert fetch(clone.as_uri(), "2025-09-01", "--dry-run").json["articles"] == 1
    assert not Path("news").exists()
    subprocess.run(["git", "reset", "-q", "--hard", "ORIG_HEAD"], cwd=clone, check=True)
    assert fetch(clone.as_uri(), "2025-09-01").json["articles"] == 3


def test_mistakes_are_named_and_lose_nothing(mirror):
    assert "starts on 2025-08-31" in fetch(mirror, "2025-08-20").err
    assert "not a git repository" in fetch(mirror / "docs").err
    write_rows("news/fetched.yaml", [{"repository": "shash42/forecast-news"}])
    assert "Use another --out" in fetch(mirror).err
    assert not Path("news/wikipedia.jsonl").exists()


@pytest.mark.parametrize("copy", [None, "news", "news/wikipedia.jsonl", "old"])
def test_a_set_gets_its_corpus_once(news_set, mirror, monkeypatch, copy):
    old_fetch("2025-08-31", out="old")
    monkeypatch.setenv("QUANTSIGHT_WIKIPEDIA", copy or str(mirror))
    bulletins, events = corpus_files(news_set)
    assert bulletins == DATASETS / "world-2025" / "corpus.jsonl"
    assert events.read_text() == f"{json.dumps(SNAPSHOT)}\n"
    monkeypatch.setenv("QUANTSIGHT_WIKIPEDIA", "absent")
    assert corpus_files(news_set) == [bulletins, events]


def test_a_copy_from_another_day_is_refused(news_set, mirror, monkeypatch):
    fetch(mirror, "2025-09-01", out="later")
    monkeypatch.setenv("QUANTSIGHT_WIKIPEDIA", "later")
    with pytest.raises(UserError, match="has the hash"):
        corpus_files(news_set)


def test_a_corpus_edited_after_a_questions_cutoff_is_refused(news_set):
    write_rows("set/questions.jsonl", [QUESTIONS[0] | {"cutoff": "2025-08-30"}])
    with pytest.raises(UserError, match="after the cutoff 2025-08-30"):
        corpus_files(load_set("set"))


def test_a_failed_download_is_retried_and_says_how_to_give_a_copy(news_set, monkeypatch):
    requests = []
    with serving(lambda request: requests.append(request) or Response(status=503)) as url:
        monkeypatch.setenv("QUANTSIGHT_WIKIPEDIA", f"{url}/wikinews")
        with pytest.raises(UserError, match=r"git clone .* set QUANTSIGHT_WIKIPEDIA"):
            corpus_files(news_set)
    assert len(requests) == 3
