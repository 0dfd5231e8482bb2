import gzip
import random
import string
from itertools import islice, product
from pathlib import Path

import pandas as pd
import pytest
from helpers import (
    ANSWER,
    ARTICLES,
    QUESTIONS,
    SHARED,
    build,
    free_port,
    needs_shared,
    quantsight,
    run,
    saying,
    search,
    searching,
    write_rows,
)

from quantsight_tasks import agentic
from quantsight_tasks.retrieval import duplicates
from quantsight_tasks.retrieval.embedders import EmbedderSpec, load_embedder

WORDS = [
    "tide",
    "crane",
    "cargo",
    "ferry",
    "pilot",
    "buoy",
    "quay",
    "wharf",
    "anchor",
    "rope",
    "gull",
    "fog",
    "hull",
    "deck",
    "mast",
]


def prose(seed, sentences):
    chance = random.Random(seed)
    return " ".join(
        " ".join(chance.choices(WORDS, k=12)).capitalize() + "." for _ in range(sentences)
    )


def info(index="index"):
    return quantsight("index", "info", index, "--json").json


def test_every_row_is_counted_and_a_bad_one_loses_only_itself():
    rows = [*ARTICLES[:2], ARTICLES[0], {"text": "No date."}, {"text": "Odd.", "date": "someday"}]
    file = write_rows("news.jsonl", rows)
    file.write_text("{broken\n" + file.read_text())
    done = quantsight("index", "build", file, "--out", "index", "--json")
    counts = {"read": 6, "undated": 1, "duplicate": 1, "unreadable": 2, "indexed": 2}
    assert done.json.items() >= counts.items()
    assert "news.jsonl, line 1:" in done.err and "news.jsonl, line 6:" in done.err


def test_every_format_gives_the_same_index():
    table = pd.DataFrame(ARTICLES)
    for folder in ("csv", "parquet", "gz"):
        Path(folder).mkdir()
    table.rename(columns=str.upper).to_csv("csv/a.csv", sep=";", index=False)
    table.rename(columns={"text": "content"}).to_parquet("parquet/a.parquet")
    Path("gz/a.jsonl.gz").write_bytes(
        gzip.compress(write_rows("a.jsonl", ARTICLES[::-1]).read_bytes())
    )
    for folder in ("csv", "parquet", "gz"):
        assert build(folder, out=f"{folder}-index")["indexed"] == 18
    assert (
        len({info(f"{folder}-index")["content_hash"] for folder in ("csv", "parquet", "gz")}) == 1
    )


@pytest.mark.parametrize(
    ("dates", "options", "expected"),
    [
        ({"date": "2025-08-31T22:00:00-04:00"}, [], "2025-09-01"),
        ({"date": "Sun Aug 31 2025 22:00:00 GMT-0400 (Eastern Daylight Time)"}, [], "2025-09-01"),
        ({"date": "2025-08-31 22:00 UTC-04:00", "published": True}, [], "2025-09-01"),
        ({"date": "2025-08-01", "dateModified": "2025-11-05"}, [], "2025-11-05"),
        ({"pubDate": "2025-08-01", "crawled_at": "2025-11-05"}, [], "2025-11-05"),
        ({"date": "2025-04-22", "last_modified_at": "2025-10-02"}, [], "2025-10-02"),
        (
            {
                "date_publish": "2025-08-04 19:53:00",
                "date_download": "2025-08-05",
                "date_modify": "None",
            },
            [],
            "2025-08-05",
        ),
        ({"when": "03/04/2025"}, ["--field", "date=when", "--date-order", "dmy"], "2025-04-03"),
    ],
)
def test_an_article_takes_its_latest_date(dates, options, expected):
    build(write_rows("a.jsonl", [{"maintext": "Ships came."} | dates]), *options)
    assert info()["first_date"] == expected


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("in_two_runs", [False, True])
def test_of_near_duplicates_the_earliest_is_kept_in_any_order(step, in_two_runs):
    text = f"The port handled 4,210 ships. {prose(1, 12)}"
    rows = [
        {"text": text, "date": "2025-03-01"},
        {"text": f"{text} Read more.", "date": "2025-03-02"},
        {"text": text, "date": "2025-03-03"},
        {"text": text.replace("4,210", "4,211"), "date": "2025-03-04"},
    ][::step]
    if in_two_runs:
        build(write_rows("a.jsonl", rows[:2]))
    build(write_rows("b.jsonl", rows[2:] if in_two_runs else rows))
    assert {passage["date"] for passage in search("port")} == {"2025-03-01", "2025-03-04"}


def test_short_reports_of_two_places_with_the_same_numbers_both_stay():
    rows = [
        {"text": f"{prose(2, 5)} In {p}: 4.", "date": "2025-03-01"} for p in ("Aldport", "Corvale")
    ]
    assert build(write_rows("a.jsonl", rows))["indexed"] == 2


def test_copies_are_found_among_notices_from_one_template_in_few_comparisons(monkeypatch):
    places = [
        "P" + "".join(name) for name in islice(product(string.ascii_lowercase, repeat=3), 600)
    ]
    texts = {place: f"{prose(5, 4)} The lane in {place} is closed." for place in places}
    copies = {f"copy of {place}": f"{texts[place]} or so." for place in places[::20]}
    # With no cache, each comparison reads a text.
    monkeypatch.setattr(duplicates, "CACHED_TEXTS", 0)
    read = []
    texts |= copies
    found = dict(duplicates.find_copies(list(texts), lambda key: read.append(key) or texts[key]))
    assert {f"copy of {original}" for original in found.values()} == found.keys() == copies.keys()
    assert len(read) - len(texts) < 40 * len(texts)


def test_a_long_article_is_split_at_sentence_ends_and_nothing_is_cut_off():
    text = f"{prose(3, 60)} The zeppelin carried giraffes."
    chunks = build(write_rows("a.jsonl", [{"text": text, "title": "Port", "date": "2025-01-01"}]))
    passages = [passage["text"] for passage in search("zeppelin giraffes")]
    assert len(passages) == chunks["new_chunks"] > 2
    assert passages[0].endswith("giraffes.")
    assert " ".join(sorted(passages, key=text.index)) == text
    embedder = load_embedder(EmbedderSpec())
    assert all(p.endswith(".") and embedder.count_tokens(f"Port {p}") <= 254 for p in passages)


def test_odd_characters_come_back_as_they_went_in():
    row = {"text": "Málaga\x00 👩‍💻 'quay' $gt", "title": "\x1b[32mPort\x00", "date": "2025-01-01"}
    build(write_rows("a.jsonl", [row]))
    assert search("'; DROP TABLE \ud83d") == [row]


def test_one_article_does_not_crowd_out_the_rest():
    long = {"id": "long", "text": prose(4, 150), "date": "2025-01-01"}
    build(write_rows("a.jsonl", [long, *ARTICLES]))
    found = search(prose(4, 2))
    assert len(found) == 10
    assert sum(passage.get("id") == "long" for passage in found) == 1


def test_running_again_adds_only_what_is_new():
    build(write_rows("a.jsonl", ARTICLES[:10]))
    assert build("a.jsonl", write_rows("b.jsonl", ARTICLES[8:]))["new_articles"] == 8
    assert build("b.jsonl")["new_chunks"] == 0
    build("a.jsonl", "b.jsonl", out="at-once")
    assert info()["content_hash"] == info("at-once")["content_hash"]
    assert search("ships") == search("ships", index="at-once")


def test_a_server_holds_the_same_index_as_a_folder(chroma_server, small_index):
    build(write_rows("a.jsonl", ARTICLES), out=chroma_server)
    assert info(chroma_server)["content_hash"] == info(small_index)["content_hash"]
    assert search("dredging", index=chroma_server) == search("dredging", index=small_index)
    task = agentic(str(write_rows("q.jsonl", QUESTIONS)), index=chroma_server)
    log = run(task, saying(searching(), ANSWER))
    assert all(sample.messages[2].text.count("Source: Tide") == 5 for sample in log.samples)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["build", "missing", "--out", "new"], "Check the path"),
        (["build", "a.jsonl", "--out", "new", "--field", "date"], "OURS=THEIRS"),
        (["build", "a.jsonl", "--out", "new", "--embedder", "bert"], "no embedder bert"),
        (["build", "a.jsonl", "--out", "index", "--chunk-tokens", "64"], "was built with"),
        (["build", "a.jsonl", "--out", "a.jsonl"], "can't be written"),
        (["info", "missing"], "quantsight index build"),
        (["search", "index", "ships", "--cutoff", "2020-01-01"], "nothing on or before"),
    ],
)
def test_a_fault_gets_the_next_step(arguments, advice):
    build(write_rows("a.jsonl", ARTICLES[:1]))
    done = quantsight("index", *arguments)
    assert done.status == 1
    assert advice in done.err


def test_a_server_that_is_not_running_is_named():
    assert "chroma run" in quantsight("index", "info", f"http://127.0.0.1:{free_port()}").err


@needs_shared
def test_real_articles_are_read_as_they_are():
    assert build(SHARED / "news" / "news_please_sample")["indexed"] == 3
    events = SHARED / "news" / "wikipedia_current_events" / "events_asof_2025-08-31.jsonl.gz"
    counts = build(events, "--dry-run", out="events")
    assert (counts["read"], counts["undated"], counts["unreadable"]) == (3241, 0, 0)
    assert not Path("events").exists()
