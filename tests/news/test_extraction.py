import gzip
import io
import os
import time
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import fsspec
import pytest
from helpers import build, in_shell, quantsight, read_rows
from servers import Response, serving
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

ENGLISH = "The harbour board said that more ships had docked this month than in any other. " * 5
GERMAN = (
    "Die Hafenbehörde teilte mit, dass in diesem Monat mehr Schiffe als je zuvor anlegten. " * 5
)


def page(url, crawled="2025-08-10", published=None, text=ENGLISH, status="200 OK"):
    meta = f'<meta property="article:published_time" content="{published}">' if published else ""
    html = f"<html><head><title>Busy port</title>{meta}</head>"
    html += f"<body><nav>Menu</nav><article><p>{text}</p></article></body></html>"
    return url, f"{crawled}T08:00:00Z", status, html.encode()


def warc(*pages):
    buffer = io.BytesIO()
    writer = WARCWriter(buffer, gzip=True)
    for url, crawled, status, html in pages:
        headers = StatusAndHeaders(status, [("Content-Type", "text/html")], protocol="HTTP/1.1")
        dated = {"WARC-Date": crawled}
        payload = io.BytesIO(html)
        writer.write_record(
            writer.create_warc_record(
                url, "response", payload, len(html), warc_headers_dict=dated, http_headers=headers
            )
        )
    return buffer.getvalue()


ARCHIVES = {
    "first.warc.gz": warc(
        page("https://www.dw.com/dated", published="2025-08-09"),
        page("https://www.dw.com/claims-later", published="2025-08-20"),
        page("https://www.dw.com/old", published="2019-01-01"),
        page("https://www.dw.com/german", text=GERMAN),
        page("https://www.dw.com/gone", status="404 Not Found"),
        page("https://notdw.com/other"),
    ),
    "second.warc.gz": warc(
        page("https://amp.dw.com/undated"),
        page("https://www.dw.com/crawled-late", crawled="2025-09-01", published="2025-08-30"),
    ),
}
FILTERS = ("--source", "dw.com", "--from", "2025-01-01", "--to", "2025-08-31")
EXPECTED = {"dated": "2025-08-09", "claims-later": "2025-08-10", "undated": ""}


@pytest.fixture
def archives():
    Path("warcs").mkdir()
    for name, content in ARCHIVES.items():
        Path("warcs", name).write_bytes(content)
    return "warcs"


def extract(location, *options):
    return in_shell(
        "quantsight", "corpus", "extract", location, *FILTERS, "--out", "news", "--json", *options
    )


def published_dates():
    rows = [row for file in Path("news").glob("*.jsonl") for row in read_rows(file)]
    assert {(row["title"], row["text"], row["date_download"][:10]) for row in rows} == {
        ("Busy port", ENGLISH.strip(), "2025-08-10")
    }
    return {row["url"].rpartition("/")[2]: row["date_publish"] for row in rows}


def test_pages_are_filtered_and_dated_no_later_than_their_crawl(archives):
    assert extract(archives, "--workers", 2).json == {"archives": 2, "unfinished": 0, "articles": 3}
    assert published_dates() == EXPECTED
    assert build("news", "--dry-run")["read"] == 3
    assert "other filters" in quantsight("corpus", "extract", archives, "--out", "news").err


def test_a_remote_list_is_read_and_only_failed_archives_are_read_again():
    month, asked = "crawl-data/CC-NEWS/2025/08/", []
    files = ARCHIVES | {
        "warc.paths.gz": gzip.compress("".join(f"{month}{name}\n" for name in ARCHIVES).encode())
    }
    files["second.warc.gz"] = ARCHIVES["second.warc.gz"][:-40]

    def respond(request):
        asked.append(request.path.removeprefix(f"/{month}"))
        return files.get(asked[-1], Response(status=404))

    with serving(respond) as url:
        failed = extract(f"{url}/{month}warc.paths.gz", "--workers", 1)
        assert failed.status == 1 and "second.warc.gz failed" in failed.err
        files |= ARCHIVES
        asked.clear()
        assert extract(f"{url}/{month}warc.paths.gz").json["unfinished"] == 0
    assert "first.warc.gz" not in asked
    assert published_dates() == EXPECTED


def extract_in_process(location):
    options = ("--out", "news", "--workers", 1, "--json")
    return quantsight("corpus", "extract", location, *FILTERS, *options)


def test_a_download_may_outlast_the_http_clients_default_limit(monkeypatch):
    monkeypatch.setattr("aiohttp.client.DEFAULT_TIMEOUT", aiohttp.ClientTimeout(total=0.05))
    monkeypatch.setattr("quantsight_tasks.news.extraction.MAX_ATTEMPTS", 1)
    fsspec.get_filesystem_class("http").clear_instance_cache()

    def respond(request):
        time.sleep(0.15)
        return ARCHIVES["first.warc.gz"]

    with serving(respond) as url:
        assert extract_in_process(f"{url}/first.warc.gz").json["articles"] == 2


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the retries wait for, which pass at once."""
    seconds = []
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=seconds.append))
    return seconds


def test_a_busy_server_is_asked_again_after_ever_longer_waits(waits):
    files = ARCHIVES | {"warc.paths": "\n".join(ARCHIVES).encode()}

    def respond(request):
        is_busy = len(waits) < (1 if request.path == "/warc.paths" else 4)
        return Response(status=503) if is_busy else files[request.path[1:]]

    with serving(respond) as url:
        assert extract_in_process(f"{url}/warc.paths").json["unfinished"] == 0
    assert [int(wait) for wait in waits] == [1, 1, 2, 4]
    assert published_dates() == EXPECTED


def test_a_download_that_breaks_off_is_read_again_without_repeating_articles(waits):
    whole = ARCHIVES["first.warc.gz"]

    def respond(request):
        return whole if waits else Response(whole[:-300], headers={"Content-Length": len(whole)})

    with serving(respond) as url:
        assert extract_in_process(f"{url}/first.warc.gz").json["articles"] == 2
    assert len(waits) == 1


@pytest.mark.parametrize(("status", "retries", "cause"), [(503, 10, "503"), (404, 0, "address")])
def test_a_lasting_failure_ends_with_its_cause(waits, status, retries, cause):
    with serving(lambda request: Response(status=status)) as url:
        done = extract_in_process(f"{url}/warc.paths.gz")
    assert (done.status, len(waits)) == (1, retries)
    assert cause in done.err


def test_slurm_gets_a_job_with_a_shard_for_each_archive(archives, monkeypatch):
    sbatch = Path("sbatch")
    sbatch.write_text(
        '#!/bin/sh\nfor last; do :; done\ncat "$last" >> jobs\necho Submitted batch job 1\n'
    )
    sbatch.chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")
    assert extract(archives, "--executor", "slurm", "--partition", "cpu").json["unfinished"] == 2
    jobs = Path("jobs").read_text()
    assert "--array=0-1" in jobs and "--partition=cpu" in jobs


@pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")
def test_ray_gives_the_same_articles(archives):
    assert extract(archives, "--executor", "ray").json["articles"] == 3
    assert published_dates() == EXPECTED


def test_a_wrong_location_gets_the_next_step():
    done = quantsight("corpus", "extract", "missing", "--out", "news")
    assert done.status == 1 and "warc.paths.gz" in done.err
