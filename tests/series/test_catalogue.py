"""Reads the bundled sources' servers from a local mirror: real replies, and then made-up ones."""

import gzip
import json
import math
import re
import shutil
from collections import Counter
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import publishers
import pytest
import time_machine
from helpers import SHARED, needs_shared, quantsight, read_rows
from series_helpers import resolved_on
from servers import Request, Response, serving

from quantsight_tasks import load_questions
from quantsight_tasks.series.archive import read_archives
from quantsight_tasks.series.declaration import BUNDLED_CATALOGUE, load_catalogue
from quantsight_tasks.series.history import History

CATALOGUE = load_catalogue()
SERVED = [source for source in CATALOGUE if source.http]
EVERY_SERVED = [f"--source={source.name}" for source in SERVED]


@pytest.fixture
def mirror(monkeypatch):
    """Serve the made-up replies, or whatever function is put first in the list that is yielded."""
    responders = [publishers.respond]
    with serving(lambda request: responders[0](request)) as url:
        monkeypatch.setenv("QUANTSIGHT_HTTP_MIRROR", url)
        yield responders


def sample(name, *changes):
    content = (SHARED / "responses" / name).read_bytes()
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old.encode() in content
        content = content.replace(old.encode(), new.encode())
    return content


def replayed(mirror, name, reply):
    """Return the figures of each series, where a source's every file is `reply`, in one page."""

    def respond(request):
        query = dict(parse_qsl(urlsplit(request.path).query))
        if "$offset" in query:
            return []
        is_past_the_end = "usgs" in request.path and int(query.get("offset", 1)) > 1
        return {"features": []} if is_past_the_end else reply

    mirror[0] = respond
    shutil.rmtree("user-data", ignore_errors=True)
    with time_machine.travel("2026-12-01"):
        found, failures = read_archives(load_catalogue(only=[name]), None, History)
    if failures:
        return failures[name]
    return {
        series.id.partition(".")[2]: {str(one.end): one.value for one in series.versions}
        for series in found[0].series
    }


# A source, its recording with any words that are replaced, and one series' last figure in it.
RECORDINGS = [
    ("euro-rates", ["ecb-exr.csv"], "per-euro-us-dollars", "2025-11-11", 1.1575),
    ("norway-rates", ["norges-bank.csv"], "nordic-100-danish-kroner", "2026-03-24", 150.32),
    ("canada-yields", ["bank-of-canada.json"], "policy", "2026-08-12", 2.25),
    (
        "canada-yields",
        ["bank-of-canada.json", "V39079", "BD.CDN.2YR.DQ.YLD"],
        *("yield-2-year", "2026-08-12", 2.25),
    ),
    (
        "us-futures-positions",
        ["socrata-cftc.json"],
        *("contracts-open-interest-micro-e-mini-russell-2000", "2024-08-20", 19404),
    ),
    ("malaysia-fuel", ["malaysia-fuel.json"], "price-diesel", "2026-11-19", 4.72),
    ("arctic-sea-ice", ["nsidc-sea-ice.csv"], "extent", "2026-08-21", 5.265),
    ("antarctic-sea-ice", ["nsidc-sea-ice.csv"], "extent", "2026-08-21", 5.265),
    # The file's last week, which starts on 16 August, had only three days.
    ("co2-weekly", ["noaa-co2-weekly.txt"], "mauna-loa", "2026-08-15", 427.59),
    (
        "el-nino-weekly",
        ["noaa-cpc-weekly-sst.txt"],
        *("anomaly-in-central-pacific-nino-3-4", "2026-08-15", 2.7),
    ),
    ("england-temperature", ["hadcet-daily.txt"], "daily-mean", "2026-06-29", 16),
    (
        "hong-kong-crossings",
        ["hong-kong-crossings.csv", "-2021", "-2026"],
        *("daily-returning-residents", "2026-01-01", 341),
    ),
    (
        "us-flu-states",
        ["delphi-v5.csv", "nation,us", "state,il"],
        *("visits-illinois", "2023-04-22", 0.23),
    ),
    ("wikipedia-daily-views", ["wikimedia-pageviews.json"], "views-chess", "2026-10-03", 2455),
    (
        "us-rivers",
        ["usgs-water-daily.json"],
        *("flow-yahara-river-at-windsor-wisconsin", "2026-03-19", 27.1),
    ),
    ("space-weather", ["gfz-tail.txt"], "solar-flux", "2026-07-26", 148.3),
    ("space-weather", ["gfz-tail.txt"], "geomagnetic", "2026-07-26", 9.7),
    ("germany-power-price", ["energy-charts-price.json"], "day-ahead", "2024-12-11", 266.54),
    ("us-federal-register", ["federal-register-daily.json"], "notices", "2026-10-02", 94),
    (
        "us-federal-register",
        ["federal-register-daily.json"],
        *("weekly-final-rules", "2026-10-02", 101 + 116 + 128 + 112 + 94),
    ),
]


@needs_shared
@pytest.mark.parametrize(("name", "recording", "series", "end", "value"), RECORDINGS)
def test_a_real_reply_gives_its_last_figure(mirror, name, recording, series, end, value):
    assert max(replayed(mirror, name, sample(*recording))[series].items()) == (end, value)


@needs_shared
def test_a_negative_anomaly_is_parted_from_the_temperature_that_it_touches(mirror):
    found = replayed(mirror, "el-nino-weekly", sample("noaa-cpc-weekly-sst.txt"))
    assert found["anomaly-in-central-pacific-nino-3-4"]["1981-09-05"] == -0.2


@needs_shared
def test_britains_real_half_hours_make_a_figure_only_of_a_whole_day(mirror):
    assert replayed(mirror, "britain-power-demand", sample("neso-demand.csv")) == {}
    header, *rows = sample("neso-demand.csv").splitlines(keepends=True)
    actual = [row for row in rows if b'"A"' in row]
    whole = b"".join([header, *(actual * 2)[:48], *rows[len(actual) :]])
    peak = max(int(row.split(b",")[2]) for row in actual)
    assert replayed(mirror, "britain-power-demand", whole)["peak"] == {"2026-03-01": peak}


@needs_shared
def test_denmarks_real_page_is_refused_as_part_and_read_as_a_whole_day(mirror):
    page = json.loads(sample("energinet.json"))
    assert "repeats the one before" in replayed(mirror, "denmark-wind", page)
    first = page["records"][0]
    day = [first | {"Minutes5UTC": f"2025-02-20T{n // 12:02}:{n % 12 * 5:02}"} for n in range(288)]
    records = day + page["records"]
    found = replayed(mirror, "denmark-wind", page | {"records": records, "total": len(records)})
    assert found["output-offshore"] == {"2025-02-20": 1502}


@needs_shared
def test_the_treasurys_real_envelope_says_how_many_rows_there_are(mirror):
    page = json.loads(sample("treasury-fiscal-data.json", "avg_interest_rate", "debt_held_public"))
    assert "repeats the one before" in replayed(mirror, "us-debt-held", page)
    page["data"] = [page["data"][0] | {"debt_held_public_amt": "31234567890123.45"}]
    page["meta"]["total-count"] = 1
    assert replayed(mirror, "us-debt-held", page) == {"public": {"2026-09-30": 31234.6}}


@needs_shared
def test_englands_real_rows_give_the_rate_for_all_ages(mirror):
    rows = json.loads(sample("ukhsa-rows.json"))
    first, *later = [row for row in rows if row["age"] == "all"]
    first["metric_value"] += 0.5
    for row in later:
        row["in_reporting_delay_period"] = True
    found = replayed(mirror, "england-respiratory", {"results": rows, "next": None})
    sunday = date.fromisoformat(first["date"]) + timedelta(days=6)
    assert found["rsv"] == {str(sunday): round(first["metric_value"], 2)}


@needs_shared
def test_real_events_are_counted_over_whole_weeks(mirror):
    reply = json.loads(sample("usgs-quake-query.json"))
    (event,) = reply["features"]  # On Monday 17 January 1994
    assert replayed(mirror, "earthquakes", reply) == {}
    times = [event["properties"]["time"] + days * 86_400_000 for days in (0, 6, 7)]
    reply["features"] = [{"properties": event["properties"] | {"time": time}} for time in times]
    assert replayed(mirror, "earthquakes", reply) == {"magnitude-5": {"1994-01-23": 2}}


@needs_shared
def test_real_page_views_are_added_up_over_whole_weeks(mirror):
    reply = json.loads(sample("wikimedia-pageviews.json"))
    assert replayed(mirror, "wikipedia-views-gta6", reply) == {}
    reply["items"] += [reply["items"][0] | {"timestamp": f"202610{n:02}00"} for n in range(4, 12)]
    found = replayed(mirror, "wikipedia-views-gta6", reply)
    assert found == {"views-grand-theft-auto-vi": {"2026-10-11": 7 * 3644}}


@needs_shared
def test_san_franciscos_real_rows_have_the_field_that_is_grouped(mirror):
    rows = json.loads(sample("socrata-sf-incidents.json"))
    days = Counter(row["report_datetime"][:10] for row in rows)
    grouped = [{"day": f"{day}T00:00:00.000", "n": str(n)} for day, n in days.items()]
    unfinished = {"day": "2019-11-17T00:00:00.000", "n": "1"}
    assert replayed(mirror, "sf-police-reports", [*grouped, unfinished]) == {"filed": days}


@needs_shared
def test_a_real_holiday_has_no_notices_and_its_week_is_whole(mirror):
    found = replayed(mirror, "us-federal-register", sample("federal-register-daily.json"))
    assert "2026-09-07" not in found["notices"]
    assert min(found["weekly-final-rules"].items()) == ("2026-09-11", 69 + 127 + 119 + 115)


@pytest.mark.parametrize(("day", "hours"), [("2026-03-29", 23), ("2026-10-25", 25)])
@pytest.mark.parametrize("lacking", [None, 40, -1])
def test_a_day_has_a_price_only_with_all_its_quarter_hours(mirror, day, hours, lacking):
    times = pd.date_range(day, periods=4 * hours, freq="15min", tz="Europe/Berlin")
    seconds = times.delete(lacking or []).as_unit("s").asi8.tolist()
    reply = {"unix_seconds": seconds, "price": [80.5] * len(seconds)}
    found = replayed(mirror, "germany-power-price", reply)
    assert found == ({} if lacking else {"day-ahead": {day: 80.5}})


def ask_as_formerly(name, *changes, days=14):
    """Build an open set on 9 November, under a source's declaration with some text replaced."""
    text = (BUNDLED_CATALOGUE / f"{name}.toml").read_text(encoding="utf-8")
    for old, new in changes:
        text = re.sub(old, new, text)
    shutil.copytree(BUNDLED_CATALOGUE, "former", ignore=shutil.ignore_patterns("*.toml"))
    Path("former", f"{name}.toml").write_text(text, encoding="utf-8")
    with time_machine.travel("2026-11-09T12:00:00+00:00"):
        options = ("--catalogue", "former", "--open", "--due-within", days, "--out", "set")
        manifest = quantsight("questions", "from-series", "--source", name, "--json", *options).json
    manifest["origin"]["catalogues"] = []
    Path("set/manifest.json").write_text(json.dumps(manifest))
    return manifest["questions"]


def test_a_set_in_el_ninos_former_words_resolves(mirror):
    asked = ask_as_formerly(
        "el-nino-weekly",
        ("question = .*", 'question = "The anomaly {item} {when}, according to NOAA?"'),
        ("(about|rule) = .*", r'\1 = "Above 0.5 marks El Niño."'),
        days=21,
    )
    assert resolved_on("2026-11-30").json["resolved"] == asked > 0


def test_the_rivers_former_urls_resolve_their_sets_and_show_what_was_known(mirror):
    changes = [(r"(?s)former_urls = .*?\n\]", ""), ("/v1/", "/v0/"), ("&datetime=", "&time=")]
    asked = ask_as_formerly("us-rivers", *changes)
    mirror[0] = lambda one: Response(status=404) if "/v0/" in one.path else publishers.respond(one)
    assert resolved_on("2026-11-23").json["resolved"] == asked == 8
    with time_machine.travel("2026-11-23T13:00:00+00:00"):
        options = ("--source", "us-rivers", "--cutoff", "2026-11-09", "--out", "closed")
        quantsight("questions", "from-series", *options)
    known = {question.id: question.background for question in load_questions("closed")}
    assert known == {question.id: question.background for question in load_questions("set")}


def holds_sunspots(path):
    content = path.read_bytes()
    content = gzip.decompress(content) if path.suffix == ".gz" else content
    return re.search(rf"\b{publishers.SUNSPOTS}\b".encode(), content.replace(b",", b""))


def test_sunspot_numbers_are_stored_nowhere_and_a_snapshot_with_them_is_still_read(mirror):
    asked = ask_as_formerly("space-weather", ("redact = .*", ""))
    assert resolved_on("2026-11-23").json["resolved"] == asked > 0
    with time_machine.travel("2026-11-23T13:00:00+00:00"):
        options = ("--source", "space-weather", "--cutoff", "2026-11-09", "--out", "closed")
        quantsight("questions", "from-series", *options)
    assert len(load_questions("closed")) == asked
    earlier, _ = sorted(Path("user-data").rglob("indices.txt.gz"))
    assert list(filter(holds_sunspots, filter(Path.is_file, Path().rglob("*")))) == [earlier]


@pytest.mark.parametrize("change", [(b"Ap SN", b"SN Ap"), (b" 140.0 0", b" 0")])
def test_nothing_is_stored_if_the_sunspot_numbers_may_have_moved(mirror, change):
    reply = publishers.respond(Request("GET", "/kp.gfz.de/", None, {}), date(2026, 11, 30))
    assert "columns have changed" in replayed(mirror, "space-weather", reply.replace(*change))
    assert not list(Path().rglob("*.gz"))


def test_no_futures_position_is_known_during_the_us_shutdown(mirror):
    with time_machine.travel("2026-12-01"):
        [history], _ = read_archives(load_catalogue(only=["us-futures-positions"]), None, History)
    for day, last in [("2025-11-18", "2025-09-23"), ("2026-06-30", "2026-06-23")]:
        known = history.known_on(date.fromisoformat(day))
        assert {str(one.figures[-1].end) for one in known} == {last}


def test_the_servers_are_many_varied_and_allowed():
    fast = [one for one in SERVED if any(m.period in ("day", "week") for m in one.measures)]
    assert len(fast) >= 20 and len({source.domain for source in fast}) >= 6
    urls = " ".join(url for source in SERVED for url in source.http.files.values())
    assert "stlouisfed" not in urls and "open-meteo" not in urls and "http://" not in urls


def test_every_server_is_checked_asked_about_and_resolved_in_two_weeks(mirror):
    with time_machine.travel("2026-11-09T12:00:00+00:00"):
        checked = quantsight("sources", "check", *EVERY_SERVED, "--json").json
        options = ("--open", "--due-within", 14, "--out", "set", "--json")
        manifest = quantsight("questions", "from-series", *EVERY_SERVED, *options).json
    assert checked["counts"] == {"fresh": len(SERVED)}
    questions = load_questions("set")
    assert [week["last_day"] for week in manifest["due_by_week"]] == ["2026-11-16", "2026-11-23"]
    assert manifest["due_by_week"][-1]["questions_so_far"] == len(questions) > 100
    subjects = [row["title"] for row in read_rows("set/corpus.jsonl") if row["id"][-2:] == "-1"]
    assert len(set(subjects)) == len(subjects)

    done = resolved_on("2026-11-23").json
    # One newest figure is a third below the one before, so it waits for the next.
    assert (done["resolved"], done["held"]) == (len(questions) - 1, 0)
    outcomes = {row["id"]: row for row in read_rows("set/outcomes.jsonl")}
    dollar = outcomes["euro-rates.per-euro-us-dollars.2026-11-18"]
    request = Request("GET", "/data-api.ecb.europa.eu/D.USD.EUR", None, {})
    assert f"USD,2026-11-18,{dollar['answer']}\n".encode() in publishers.respond(
        request, date(2026, 11, 23)
    )
    assert dollar["source"].startswith("European Central Bank; data-api.ecb.europa.eu@2026-11-23T")


@pytest.mark.parametrize("name", ["arctic-sea-ice", "wikipedia-views-gta6", "hong-kong-crossings"])
def test_a_set_asked_from_a_former_copy_resolves_from_its_publisher(mirror, name):
    (source,) = load_catalogue(only=[name])
    (file,) = source.git.files
    with time_machine.travel("2026-11-09T12:00:00+00:00"):
        [table], _ = read_archives([source], None, lambda one: one.latest.open(file).read())
        Path("data", name).mkdir(parents=True)
        Path("data", name, file).write_bytes(table)
        Path("user-data").rename("discarded")
        options = ("--open", "--until", "2026-11-22", "--data-dir", "data", "--out", "set")
        manifest = quantsight("questions", "from-series", "--source", name, *options, "--json").json
    del manifest["url_hashes"]
    Path("set/manifest.json").write_text(json.dumps(manifest))
    assert resolved_on("2026-11-30").json["resolved"] == manifest["questions"] > 0


def fewest_series(measure):
    """Return how many series a measure asks about, counting one for a label that lists none."""
    listed = {"item": measure.values} | measure.names | measure.ask_only
    return math.prod(len(listed.get(label) or [None]) for label in measure.labels)


def due_within_two_weeks(cutoff, sources):
    """Count each cluster's questions by the declared calendars, from daily and weekly series."""
    counts = Counter()
    for source in (one for one in sources if one.renewable):
        for measure in source.measures:
            # Without a weekday, the calendar doesn't say when weeks end.
            is_known = measure.period == "day" or (measure.period == "week" and measure.weekday)
            if is_known and measure.asked and not (measure.scheduled or measure.retired):
                last = cutoff + timedelta(days=14 - source.lag_of(measure))
                ends = [
                    end
                    for end in period_ends(measure.calendar)
                    if cutoff < end <= last
                    and cutoff < measure.calendar.start(end)
                    and end.month in measure.months_asked
                ]
                counts[source.cluster or source.name] += fewest_series(measure) * min(len(ends), 4)
    return +counts


@cache
def period_ends(calendar):
    sunday = date(2026, 12, 27)
    days = (sunday + timedelta(days=n) for n in range(390))
    is_daily = calendar.frequency == "day"
    return [d for d in days if calendar.is_usual(d) and (is_daily or f"{d:%A}" == calendar.weekday)]


def test_any_day_of_the_year_has_enough_questions_due_within_two_weeks():
    days = [date(2027, 1, 1) + timedelta(days=n) for n in range(365)]
    for name, sources in [("servers alone", SERVED), ("all sources", CATALOGUE)]:
        every = [due_within_two_weeks(day, sources) for day in days]
        questions, clusters = min(one.total() for one in every), min(map(len, every))
        print(f"From {name}, the fewest are {questions} questions and {clusters} clusters.")
    assert questions >= 150 and clusters >= 30
