from pathlib import Path

import pytest
import yaml
from helpers import build, quantsight
from huggingface_hub import constants
from news_hub import FILES, Hub
from servers import serving

DAYS = ("--from", "2025-01-30", "--to", "2025-03-01", "--out", "news", "--json")


@pytest.fixture
def hub(monkeypatch):
    hub = Hub()
    with serving(hub.respond) as hub.url:
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield hub


def fetch(*options):
    return quantsight("corpus", "fetch", *DAYS, *options)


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
