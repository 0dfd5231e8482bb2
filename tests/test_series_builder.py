import json
import re
from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, SHARED, means, needs_shared, quantsight, read_rows, run
from servers import Response, serving

from quantsight_tasks import agentic, load_questions
from quantsight_tasks.authoring.series.builder import build_set
from quantsight_tasks.authoring.series.periods import MONTH
from quantsight_tasks.authoring.series.source import Measure, Source, Upstream

CUTOFF, UNTIL = date(2025, 8, 15), date(2026, 1, 31)
SHIPS = Measure(
    "ships",
    lambda files: files.csv("ships.csv"),
    MONTH,
    subject="ships docking at {item}",
    question="How many ships will dock at {item} {when}?",
    unit="ships",
    log_floor=1,
    about="The harbour counts them.",
)
HARBOURS = Source(
    "harbours",
    "Transport",
    "Harbour Board",
    "CC0",
    Upstream("board/harbours", ["data/ships.csv"]),
    20,
    [SHIPS],
)


def ships_csv(future=0):
    """Figures that are unpublished at the cutoff are above 7,000."""
    ends = pd.date_range("2023-01-31", "2026-03-31", freq="ME")
    rows = [
        (end, port, size + n + (7000 + future * n) * (end >= pd.Timestamp("2025-07-31")))
        for n, end in enumerate(ends)
        for port, size in [("Aldport", 100), ("Brimsea", 300)]
    ]
    return pd.DataFrame(rows, columns=["end", "item", "value"]).to_csv(index=False).encode()


def built(out, future=0, **options):
    Path("data/harbours").mkdir(parents=True, exist_ok=True)
    Path("data/harbours/ships.csv").write_bytes(ships_csv(future))
    build_set(CUTOFF, UNTIL, Path(out), data_dir=Path("data"), sources=[HARBOURS], **options)
    return load_questions(out)


def test_nothing_unpublished_at_the_cutoff_is_shown():
    questions, bulletins = built("set"), read_rows("set/corpus.jsonl")
    assert len(questions) == 10
    assert min(question.resolution_date for question in questions) == date(2025, 9, 30)
    shown = [q.question + q.background for q in questions] + [b["text"] for b in bulletins]
    assert not re.search(r"7,\d\d\d", " ".join(shown))
    latest = bulletins[0]
    assert latest["date"] == "2025-07-20"
    assert "Jun 2025: 129" in latest["text"] and "Sep 2024: 120" in latest["text"]


def test_outcomes_do_not_decide_which_questions_are_asked():
    calm, wild = built("calm", count=4), built("wild", future=50, count=4)
    assert [q.question + q.background for q in calm] == [q.question + q.background for q in wild]
    assert [q.answer for q in calm] != [q.answer for q in wild]
    assert [q.id for q in built("other", count=4, seed=1)] != [q.id for q in calm]


def test_the_baseline_finds_and_uses_a_new_sets_history():
    built("set")
    log = run(agentic("set"), "quantsight/baseline")
    assert means(log)["answered"] == 1
    for sample in log.samples:
        assert "past changes of 30 figures, up to 2025-06-30" in sample.output.completion
        assert sample.scores["mlis"].metadata["upper"] < 400


def test_downloads_are_cached_and_a_dead_source_loses_only_itself(monkeypatch, capsys):
    asked = []

    def github(request):
        asked.append(request.path)
        pages = {
            "/repos/board/harbours/commits?per_page=1": [{"sha": "abc123"}],
            "/board/harbours/abc123/data/ships.csv": ships_csv(),
        }
        return pages.get(request.path, Response(status=404))

    dead = replace(HARBOURS, name="dead", upstream=Upstream("board/gone", ["x.csv"]))
    with serving(github) as url:
        monkeypatch.setenv("GITHUB_API_URL", url)
        monkeypatch.setenv("GITHUB_RAW_URL", url)
        for out in ("first", "second"):
            manifest = build_set(CUTOFF, UNTIL, Path(out), sources=[dead, HARBOURS])
    assert (manifest["failed"], manifest["sources"]["harbours"]["commit"]) == (["dead"], "abc123")
    assert "Left out dead" in capsys.readouterr().err
    assert sum("harbours" in path for path in asked) == 2
    assert Path("first/questions.jsonl").read_bytes() == Path("second/questions.jsonl").read_bytes()
    assert load_questions("first")[0].source.endswith("board/harbours@abc123")


def test_files_are_found_by_pattern_and_by_release(monkeypatch):
    seen = {}

    def tidy(files):
        seen.update({name: files.open(name).read() for name in files.names("**/*.txt")})
        return files.csv("ships.csv")

    commits = [
        {"sha": sha, "commit": {"committer": {"date": day}}}
        for sha, day in [("c", "2025-02-01T12"), ("b", "2025-02-01T09"), ("a", "2025-01-01T09")]
    ]

    def github(request):
        if "/commits" in request.path:
            return commits
        if "/trees/" in request.path:
            return {
                "truncated": False,
                "tree": [{"path": "src/2025/race.txt"}, {"path": "other.txt"}],
            }
        return ships_csv() if request.path.endswith(".csv") else request.path.split("/")[3].encode()

    upstream = Upstream(
        "board/many", ["ships.csv"], r"src/(\d+)/(race\.txt)", ("data/ytd.txt", "2025-01-01")
    )
    source = replace(HARBOURS, name="many", upstream=upstream, measures=[replace(SHIPS, tidy=tidy)])
    with serving(github) as url:
        monkeypatch.setenv("GITHUB_API_URL", url)
        monkeypatch.setenv("GITHUB_RAW_URL", url)
        build_set(CUTOFF, UNTIL, Path("set"), sources=[source])
    assert seen == {"2025/race.txt": b"c", "ytd_2025-01-01.txt": b"a", "ytd_2025-02-01.txt": b"c"}


@pytest.mark.parametrize(
    ("until", "advice"), [("2025-01-01", "Swap them"), ("2026-01-31", "Check the dates")]
)
def test_a_window_with_nothing_in_it_says_so(until, advice):
    window = ("--cutoff", "2025-08-31", "--until", until)
    done = quantsight("questions", "from-series", *window, "--out", "set", "--data-dir", ".")
    assert done.status == 1 and advice in done.err
    assert not Path("set").exists()


@needs_shared
@pytest.mark.parametrize("name", ["open-2025", "open-2026"])
def test_the_builder_gives_the_bundled_sets_byte_for_byte(name):
    bundled = ROOT / "datasets" / name
    manifest = json.loads((bundled / "manifest.json").read_bytes())
    options = [f"--{key}={manifest[key]}" for key in ("cutoff", "until", "count", "seed")]
    quantsight(
        "questions", "from-series", *options, "--data-dir", SHARED / "series", "--out", "set"
    )
    for file in bundled.iterdir():
        assert Path("set", file.name).read_bytes() == file.read_bytes(), file.name
