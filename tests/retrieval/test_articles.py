import gzip
import json
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, SHARED, needs_shared, quantsight, read_rows, write_rows

from quantsight_tasks.retrieval.articles import Article, ArticleReader

BASE = {"text": "Ships came.", "date": "2025-08-20"}
DECEMBER_15 = 1765800000


def read(path, **options):
    reader = ArticleReader(**options)
    return list(reader.read([Path(path)])), reader


def read_text(name, text, **options):
    Path(name).write_bytes(text.encode())
    return read(name, **options)


def days(row, **options):
    articles, _ = read(write_rows("a.jsonl", [row]), **options)
    return [str(article.date) for article in articles]


LATER = [
    {"modified_gmt": "2025-12-15T10:00:00"},
    {"fields": {"lastModified": "2025-12-15T10:00:00Z"}},
    {"article:modified_time": "2025-12-14T22:00:00-05:00"},
    {"meta": [{"property": "article:modified_time", "content": "2025-12-15"}]},
    {"geaendert": "15.12.2025"},
    {"x": "Mon, 15 Dec 2025 10:00:00 GMT"},
    {"x": "Mon Dec 15 10:00:00 +0000 2025"},
    {"x": "December 15th, 2025 at 10:00 AM"},
    {"x": "20251215T100000Z"},
    {"x": "2025年12月15日"},
    {"x": "2025-08-21; 2025-12-15"},
    {"x": f"/Date({DECEMBER_15}000)/"},
    {"history": ["2025-08-21", "2025-12-15", "2025-09-01"]},
    {"history": {"2025-12-15": "Added the final count."}},
    {"extra": json.dumps({"a": [{"b": "2025-12-15"}]})},
    {"extra": "{'a': Timestamp('2025-12-15 10:00:00')}"},
    {"byline": "By the harbour desk. Last updated on Monday, 15 December 2025"},
    {"text": "Ships came.\n\nUpdated: Monday, 15 December 2025 at 10:00 GMT"},
    {"text": "Ships came. (This article was amended on 15 December 2025.)"},
    {"updated_ts": DECEMBER_15},
    {"lastEditedMs": DECEMBER_15 * 1000},
    {"sync": {"indexed_at": str(DECEMBER_15)}},
    {"updated": {"seconds": DECEMBER_15}},
    {"revision_date": 20251215},
    {"updated_parsed": [2025, 12, 15, 10, 0, 0, 0, 349, 0]},
    {"x": {"year": 2025, "month": 12, "day": 15}},
    {"dateModified": "2025-12-15", "date_modified": "2025-08-21"},
    {"modified": "25-12-15"},
    {"x": "15. Dezember 2025"},
    {"x": "2025-12-14 22:00 America/New_York"},
    {"version": "2025-12-15"},
]


@pytest.mark.parametrize("extra", LATER, ids=str)
def test_a_later_date_counts_whatever_its_name_depth_or_spelling(extra):
    assert days(BASE | extra) == ["2025-12-15"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
def test_a_later_date_inside_an_object_counts_in_every_format(suffix):
    table = pd.DataFrame([BASE | {"extra": {"log": [{"stamp": "2025-12-15"}]}}])
    if suffix == "parquet":
        table.to_parquet("a.parquet")
    elif suffix == "xlsx":
        table.to_excel("a.xlsx", index=False)
    else:
        table.to_csv(f"a.{suffix}", sep="," if suffix == "csv" else "\t", index=False)
    assert read(f"a.{suffix}")[0] == [Article("Ships came.", date(2025, 12, 15))]


@pytest.mark.parametrize(
    "extra",
    [
        {"id": DECEMBER_15, "post_id": "20251215", "views": DECEMBER_15, "rank": 20251215},
        {"updated_by": DECEMBER_15, "update_count": 20251215, "revision": 7, "edited": False},
        {"title": "Vote set for 15 December 2025", "summary": "It ends on 2025-12-15, they say."},
        {"text": "Fares will be updated on 15 December 2025. Updated 1 May 2025."},
        {"version": "12.12.25", "time": "10:30", "reading_time": "5 min", "timezone": "EST"},
        {"modified": "0000-00-00 00:00:00", "updated": 0, "expires": "9999-12-31"},
        {"author": {"created_at": "2019-03-01"}, "published": True},
        {"edited": "Jane", "seen": 12345, "download": "https://example.org/2025/12/15/a.pdf"},
        {"source": {"name": "Tide", "created_at": "2011-01-05"}, "user_created": "2012-02-02"},
    ],
    ids=str,
)
@pytest.mark.parametrize("pick", [max, min])
def test_what_is_not_a_date_of_the_text_moves_nothing(extra, pick):
    assert days(BASE | extra, pick_date=pick) == ["2025-08-20"]


def test_questions_are_written_from_the_earliest_date_of_the_article_itself():
    row = BASE | {"first_published_at": "2025-08-02", "modified": "2025-12-15", "x": "2001-01-05"}
    assert days(row, pick_date=min) == ["2025-08-02"]


@pytest.mark.parametrize(
    "placeholder",
    [
        *("1970-01-01T00:00:00Z", "1969-12-31 19:00", "1970-01-21", 0, "0001-01-01T00:00:00+01:00"),
        *("1899-12-30", "12/30/1899", "1900-01-01", "0000-00-00 00:00:00", "9999-12-31"),
        *("Mon, 01 Jan 0001 00:00:00 GMT", "1/1/0001 12:00:00 AM", "Thu, 01 Jan 1970 00:00 GMT"),
    ],
)
def test_a_placeholder_is_no_date_and_an_unrelated_date_does_not_stand_in(placeholder):
    row = {"text": "FUTURE", "date": placeholder, "author": {"joined": "2019-03-01"}}
    articles, reader = read(write_rows("a.jsonl", [row]))
    assert (articles, reader.counts["undated"]) == ([], 1)


@pytest.mark.parametrize(
    "dates",
    [
        *({"date": "25-12-15"}, {"date": "25/12/15"}, {"date": "03/04/2025"}),
        *({"modified": "2 days ago"}, {"modified": 46006}, {"review_date": "15 grudnia 2025"}),
    ],
    ids=str,
)
def test_a_date_that_matters_and_cannot_be_read_leaves_the_article_out(dates):
    articles, reader = read(write_rows("a.jsonl", [BASE | dates]))
    assert (articles, reader.counts["unreadable"]) == ([], 1)


def test_an_ambiguous_edit_date_takes_its_later_reading_unless_the_order_is_given(capsys):
    row = BASE | {"edited": "08/11/2025"}
    assert days(row) == ["2025-11-08"]
    assert "--date-order" in capsys.readouterr().err
    assert days(row, date_order="mdy") == ["2025-08-20"]


@pytest.mark.parametrize(
    ("written", "latest", "earliest"),
    [
        ("Tue, 15 Jul 2025 11:30:00 IST", 15, 15),
        ("Tue, 15 Jul 2025 03:00:00 IST", 15, 14),
        ("Tue, 15 Jul 2025 20:00:00 CST", 16, 15),
        ("July 15, 2025 9:00 PM ET", 16, 16),
        ("2025-07-15 08:00 AEST", 14, 14),
        ("2025-07-15 22:00 America/New_York", 16, 16),
        ("2025-07-15 13:00 XYZT", 16, 14),
    ],
)
def test_a_named_zone_takes_the_safe_day(written, latest, earliest):
    assert days(BASE | {"date": written}) == [f"2025-07-{latest}"]
    assert days(BASE | {"date": written}, pick_date=min) == [f"2025-07-{earliest}"]


def test_the_reader_says_which_fields_moved_articles_and_can_ignore_one(capsys):
    rows = [BASE, *[BASE | {"rights": {"validUntil": "2030-01-01"}}] * 2]
    _, reader = read(write_rows("a.jsonl", rows))
    assert reader.date_fields == {"date": 0, "rights.validUntil": 2}
    assert "rights.validUntil (2), date (0)" in capsys.readouterr().err
    for name in ("rights.validUntil", "rights", "valid_until"):
        assert days(rows[1], ignored_dates=[name]) == ["2025-08-20"]
    assert days(rows[1], ignored_dates=["valid"]) == ["2030-01-01"]
    assert "No article has the field 'valid'" in capsys.readouterr().err


WHEN, EDITED = "2025-06-02T10:00:00Z", "2025-06-09T10:00:00Z"
TITLE, TEXT = "Trams & buses", "The line opened."
APIS = {
    "newsapi": {
        "status": "ok",
        "articles": [{"title": TITLE, "publishedAt": EDITED, "content": TEXT}],
    },
    "wordpress": [
        {
            "date_gmt": WHEN,
            "modified_gmt": EDITED,
            "title": {"rendered": "Trams &#038; buses"},
            "content": {"rendered": '<p>The <a href="/line">line</a> opened.</p>'},
        }
    ],
    "guardian": {
        "response": {
            "total": 1,
            "results": [
                {
                    "webTitle": TITLE,
                    "webPublicationDate": WHEN,
                    "fields": {"bodyText": TEXT, "lastModified": EDITED},
                }
            ],
        }
    },
    "nyt": {
        "status": "OK",
        "response": {
            "docs": [
                {
                    "headline": {"main": TITLE},
                    "lead_paragraph": TEXT,
                    "pub_date": "2025-06-09T10:00:00+0000",
                }
            ]
        },
    },
    "gdelt": {"articles": [{"title": TITLE, "text": TEXT, "seendate": "20250609T100000Z"}]},
    "elasticsearch": {
        "hits": {
            "hits": [{"_index": "news", "_source": {"title": TITLE, "text": TEXT, "date": EDITED}}]
        }
    },
    "open-graph": {"og:title": TITLE, "text": TEXT, "article:published_time": EDITED},
    "json-ld": {
        "@graph": [
            {"@type": "WebPage", "dateModified": EDITED},
            {"headline": TITLE, "articleBody": TEXT, "datePublished": WHEN},
        ]
    },
    "dated-envelope": {"saved": EDITED, "found": [{"title": TITLE, "text": TEXT, "date": WHEN}]},
}


@pytest.mark.parametrize("api", APIS)
def test_the_shapes_of_news_apis_are_read(api):
    articles, reader = read_text("a.json", json.dumps(APIS[api]))
    assert articles == [Article(TEXT, date(2025, 6, 9), title=TITLE)]
    assert reader.counts == {"read": 1}


def test_each_line_may_be_a_page_of_results():
    assert len(read(write_rows("a.jsonl", [APIS["newsapi"], APIS["guardian"]]))[0]) == 2


@pytest.mark.parametrize("spell", [dict, json.dumps, repr])
def test_a_source_object_gives_its_name(spell):
    row = BASE | {"source": spell({"id": None, "name": "Example Courier"})}
    assert read(write_rows("a.jsonl", [row]))[0][0].source == "Example Courier"


@pytest.mark.parametrize("text", ['{"error": "none"} is what the server said.', '["Yes"] he said'])
def test_text_that_opens_like_json_stays_text(text):
    assert read(write_rows("a.jsonl", [BASE | {"text": text}]))[0][0].text == text


def test_flattened_columns_are_named_as_the_file_spells_them():
    text = "webTitle,stamp,fields.words,fields.lastModified\nHarbour,2025-08-20,Busy.,2025-11-12\n"
    field_map = [("text", "fields.words"), ("date", "stamp")]
    articles, _ = read_text("a.csv", text, field_map=field_map)
    assert articles == [Article("Busy.", date(2025, 11, 12), title="Harbour")]


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("ending", ['It is over"', '"It is over" she said', "It is over"])
def test_a_stray_quotation_mark_never_merges_rows(separator, order, ending):
    rows = [
        ("date", "text"),
        ("2025-08-01", '"We expect growth'),
        ("2025-12-01", "FUTURE: 140 ships"),
        ("2025-08-02", ending),
        ("2025-08-03", "Calm seas."),
    ]
    articles, reader = read_text("a.csv", "\n".join(separator.join(row[::order]) for row in rows))
    assert all(article.date.month == 12 for article in articles if "FUTURE" in article.text)
    assert articles[-1].text == "Calm seas."
    assert reader.counts["read"] == 4 == len(articles) + reader.counts["unreadable"]


def test_unquoted_tabs_lose_no_row_and_none_is_dated_before_the_row_that_could_hold_it():
    text = 'date\ttext\n2025-12-01\t"Timeline\n2025-07-01\tFUTURE\n2025-12-02\tIt is over"\n'
    articles, _ = read_text("a.tsv", text)
    assert [str(article.date) for article in articles] == ["2025-12-01", "2025-12-01", "2025-12-02"]


def test_a_quoted_text_of_several_lines_is_one_article():
    text = 'Ships came, and went.\n\nOn 2025-08-01, "many", he said, came.\n1,200, or so'
    pd.DataFrame([BASE | {"text": text, "updated": "2025-08-21"}] * 2).iloc[:, [1, 0, 2]].to_csv(
        "a.csv", index=False
    )
    assert [article.text for article in read("a.csv")[0]] == [text, text]


def test_a_workbook_with_a_title_and_date_cells():
    table = pd.DataFrame([{"Text": "Ships came.", "Date": datetime(2025, 8, 20, 9)}])
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="Notes", header=False, index=False)
        table.to_excel(book, sheet_name="News", startrow=2, index=False)
        book.sheets["News"]["A1"] = "Content"
    assert read("a.xlsx")[0] == [Article("Ships came.", date(2025, 8, 20))]


MANY = "date,text\n" + "".join(f"2025-08-01,Ship {number} came.\n" for number in range(2000))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", MANY.encode() + b"2025-08-02,The caf\xe9 shut.\n", "not UTF-8 text (after"),
        ("a.csv.gz", gzip.compress(MANY.encode())[:-200], "to its end"),
        ("a.jsonl.gz", gzip.compress(json.dumps(BASE).encode() + b"\n")[:-4], "to its end"),
        ("a.json", json.dumps([BASE, BASE]).encode()[:-9], "to its end"),
        ("a.parquet", pd.DataFrame([BASE]).to_parquet()[:-9], "to its end"),
        ("a.xlsx", b"PK", "to its end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_to_its_end_fails_the_build(name, content, cause):
    Path(name).write_bytes(content)
    done = quantsight("index", "build", write_rows("good.jsonl", [BASE]), name, "--out", "index")
    assert done.status != 0
    assert name in done.err and cause in " ".join(done.err.split())
    assert not Path("index").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [("b.csv", "when,story\n2025-08-01,Hi\n"), ("b.jsonl", '{"text": "Hi"}'), ("b.jsonl", "")],
)
def test_a_file_that_gives_no_article_is_named(name, text, capsys):
    write_rows("news/a.jsonl", [BASE])
    Path("news", name).write_text(text)
    assert len(read("news")[0]) == 1
    said = capsys.readouterr().err
    assert f"{name} gave no article" in said and "--field" in said and "a.jsonl" not in said


@pytest.mark.parametrize("name", ["world-2025", "world-2026"])
def test_a_bundled_corpus_is_read_as_it_is_written(name):
    corpus = ROOT / "datasets" / name / "corpus.jsonl"
    assert read(corpus)[0] == [Article.from_row(row) for row in read_rows(corpus)]


@needs_shared
def test_real_news_is_read_whole():
    file = SHARED / "news/wikipedia_current_events/events.jsonl.gz"
    rows = map(json.loads, gzip.decompress(file.read_bytes()).splitlines())
    expected = [max(row["date"], (row["last_modified_at"] or "")[:10]) for row in rows]
    assert [str(article.date) for article in read(file)[0]] == expected


LOCAL = {"text": "Ships came.", "date": "2025-06-01"}
WORLD = {"text": "Ships left.", "date": "2025-07-01"}


@pytest.mark.parametrize(
    "document",
    [
        {"sections": {"Local": [LOCAL], "World": [WORLD]}},
        {"title": "Courier", "date": "2025-01-01", "a": {"b": {"c": {"d": [LOCAL, WORLD]}}}},
        {"url": "x", "sections": {"Local": [LOCAL], "World": {"id": 2, "top": [WORLD]}}},
        {"articles": [LOCAL], "sections": {"World": [WORLD], "Sport": []}},
        {"lead": LOCAL, "sections": {"World": [WORLD]}},
        {"sections": [{"id": 1, "items": [LOCAL]}, {"name": "World", "stories": [WORLD]}]},
        {"Local": {"items": [LOCAL]}, "World": {"updated": "2025-07-01", "top": [WORLD]}},
        {"days": {"2025-06-01": [LOCAL], "2025-07-01": [WORLD]}},
        {"articles": {"a": LOCAL, "b": WORLD}},
    ],
)
def test_articles_at_any_depth_are_all_read_with_their_own_dates(document):
    articles, reader = read_text("a.json", json.dumps(document))
    assert articles == [Article.from_row(LOCAL), Article.from_row(WORLD)]
    assert reader.counts == {"read": 2}


@pytest.mark.parametrize(
    "row",
    [
        {"id": 1, "thread": {"replies": [WORLD]}},
        {"title": "A", "replies": [WORLD]},
        {"quote": WORLD},
    ],
)
def test_what_an_article_holds_does_not_take_its_place(row):
    articles, reader = read(
        write_rows("a.jsonl", [row | {"story": "Ships.", "date": "2025-06-01"}])
    )
    assert not articles and reader.counts == {"read": 1, "unreadable": 1}


def test_a_section_can_only_delay_its_articles_and_none_is_lost_uncounted():
    local = {"date": "2025-09-09", "items": [LOCAL, {"text": "Undated."}]}
    document = {"Local": local, "sections": {"World": [WORLD], "Sport": [{"title": "No text"}]}}
    articles, reader = read_text("a.json", json.dumps(document))
    assert [str(article.date) for article in articles] == ["2025-09-09", "2025-07-01"]
    assert reader.counts == {"read": 4, "undated": 1, "unreadable": 1}
