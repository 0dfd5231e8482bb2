import hashlib
import io
import json
from datetime import date
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
import yaml
from helpers import build, in_shell
from servers import Response, serving

REPOSITORY = "shash42/forecast-news"
SITES = ("www.dw.com", "edition.cnn.com", "notcnn.com")
DAYS = ("--from", "2025-01-30", "--to", "2025-03-01", "--out", "news", "--json")


def rows(day):
    return [
        {"source": site, "content": f"News {n} of {day}.", "date": day}
        for n, site in enumerate(SITES)
    ]


def parquet(day):
    buffer = io.BytesIO()
    pd.DataFrame(rows(day)).to_parquet(buffer)
    return buffer.getvalue()


def json_lines(day):
    return "\n".join(json.dumps(row, default=str) for row in rows(day)).encode()


FILES = {
    "2025/01/29/articles_b0000.parquet": parquet(date(2025, 1, 29)),
    "2025/01/30/articles_b0000.parquet": parquet(date(2025, 1, 30)),
    "2025/01/30/articles.jsonl": json_lines(date(2025, 1, 30)),
    "2025/01/30/headlines_b0000.json": b"[]",
    "2025/01/31/articles_b0000.parquet": parquet(date(2025, 1, 31)),
    "2025/02/01/articles.jsonl": json_lines(date(2025, 2, 1)),
}


class Hub:
    def __init__(self):
        self.revision, self.downloads, self.refused = "a" * 40, [], None
        self.lacking = {}

    def respond(self, request):
        address = urlsplit(request.path)
        path = unquote(address.path)
        if path == f"/api/datasets/{REPOSITORY}":
            return {"id": REPOSITORY, "sha": self.revision}
        if "/tree/" in path:
            return self.listing(path, page=int(address.query.partition("page=")[2] or 0))
        revision, _, name = path.partition("/resolve/")[2].partition("/")
        if name == self.refused or name not in FILES:
            return Response(status=403)
        self.downloads += [(revision, name)] if request.method == "GET" else []
        etag = hashlib.sha1(FILES[name]).hexdigest()
        return Response(FILES[name], headers={"X-Repo-Commit": revision, "ETag": f'"{etag}"'})

    def listing(self, path, page):
        """One file a page."""
        names = [name for name in FILES if name.startswith(path[-7:])]
        revision = path.partition("/tree/")[2][:40]
        names = [name for name in names if name != self.lacking.get(revision)]
        if not names:
            return Response(status=404, headers={"X-Error-Code": "EntryNotFound"})
        entry = {"type": "file", "path": names[page], "size": len(FILES[names[page]]), "oid": "0"}
        more = {"Link": f'<{self.url}{path}?page={page + 1}>; rel="next"'}
        return Response([entry], headers=more if page + 1 < len(names) else {})


@pytest.fixture
def hub(monkeypatch):
    hub = Hub()
    with serving(hub.respond) as hub.url:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        yield hub


def fetch(*options):
    return in_shell("quantsight", "corpus", "fetch", *DAYS, *options)


def test_a_stopped_fetch_resumes_at_its_revision_and_can_be_indexed(hub):
    hub.refused = "2025/01/31/articles_b0000.parquet"
    stopped = fetch()
    assert stopped.status == 1 and "finished files are kept" in stopped.err
    hub.refused, hub.revision = None, "b" * 40
    assert fetch().json["articles"] == 6
    names = list(FILES)
    assert hub.downloads == [("a" * 40, names[n]) for n in (1, 4, 5)]
    assert yaml.safe_load(Path("news/fetched.yaml").read_text())["revision"] == "a" * 40
    counts = build("news", "--dry-run")
    assert (counts["read"], counts["indexed"]) == (6, 6)
    assert "Use another --out" in fetch("--source", "dw.com").err


def test_days_that_a_folders_revision_lacks_come_from_the_newest(hub):
    names = list(FILES)
    hub.lacking = {"a" * 40: names[5]}
    assert fetch().json["articles"] == 4
    hub.revision = "b" * 40
    assert fetch().json["articles"] == 6
    assert hub.downloads == [("a" * 40, names[1]), ("a" * 40, names[4]), ("b" * 40, names[5])]
    assert yaml.safe_load(Path("news/fetched.yaml").read_text())["later_revisions"] == ["b" * 40]


def test_the_size_is_told_before_anything_is_downloaded(hub):
    done = fetch("--dry-run")
    assert done.json["bytes"] == sum(len(list(FILES.values())[n]) for n in (1, 4, 5))
    assert "kB in 3 files" in done.err and "28 of these days" in done.err
    assert hub.downloads == [] and not Path("news").exists()
