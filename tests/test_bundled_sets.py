import re
from collections import Counter, defaultdict
from datetime import date

import pytest
from helpers import ROOT, build, means, quantsight, read_rows, run

from quantsight_tasks import context, load_questions, zero_shot
from quantsight_tasks.forecasting.baseline import background_figure
from quantsight_tasks.questions.record import DOMAINS, MAGNITUDES, magnitude

SETS = ("open-2025", "open-2026")


def series_of(identity):
    return identity.rpartition(".")[0]


def test_open_2025_is_broad():
    questions = load_questions("open-2025")
    assert len(questions) == 1000
    assert len({question.id.partition(".")[0] for question in questions}) >= 22
    assert max(Counter(question.cluster for question in questions).values()) <= 80
    domains = Counter(question.domain for question in questions)
    assert min(domains[domain] for domain in DOMAINS) >= 30
    clusters = defaultdict(list)
    for question in questions:
        clusters[magnitude(question.answer)].append(question.cluster)
    assert all(len(clusters[band]) >= 20 and len(set(clusters[band])) >= 3 for band in MAGNITUDES)


def test_open_2026_is_late_and_broad():
    questions = load_questions("open-2026")
    assert len(questions) >= 300
    assert len({question.domain for question in questions}) >= 7
    assert {question.cutoff for question in questions} == {date(2026, 6, 30)}


@pytest.mark.parametrize("name", SETS)
def test_questions_are_complete_and_the_first_fifty_have_every_domain(name):
    questions = load_questions(name)
    assert {q.domain for q in questions[:50]} == {q.domain for q in questions}
    assert max(Counter(series_of(q.id) for q in questions).values()) <= 5
    assert all(q.unit and q.source and q.answer >= 0 and q.resolution_date for q in questions)
    assert quantsight("questions", "check", name).status == 0


@pytest.mark.parametrize("name", SETS)
def test_every_bulletin_is_one_chunk_from_before_the_cutoff(name):
    corpus, questions = ROOT / "datasets" / name / "corpus.jsonl", load_questions(name)
    bulletins = read_rows(corpus)
    assert max(bulletin["date"] for bulletin in bulletins) <= str(questions[0].cutoff)
    per_series = Counter(series_of(bulletin["id"]) for bulletin in bulletins)
    assert per_series.keys() == {series_of(question.id) for question in questions}
    assert max(per_series.values()) <= 4
    counts = build(corpus, "--dry-run")
    assert counts["indexed"] == counts["new_chunks"] == len(bulletins) <= 3000


def test_the_baseline_narrows_with_a_background_and_with_the_level():
    def widths(task):
        log = run(task, "quantsight/baseline", limit=20)
        assert means(log)["answered"] == 1
        read = [sample.scores["mlis"].metadata for sample in log.samples]
        return [(bounds["upper"] + 1) / (bounds["lower"] + 1) for bounds in read]

    tasks = (context(confidence=0.8), context(), zero_shot())
    assert all(
        narrow < wide < widest for narrow, wide, widest in zip(*map(widths, tasks), strict=True)
    )


@pytest.mark.parametrize("name", SETS)
def test_the_baseline_reads_each_backgrounds_reference_figure(name):
    for sample in context(name).dataset:
        figure = re.search(r"For reference, .* was ([\d,.]+) \(", sample.input)[1]
        assert background_figure(sample.input) == float(figure.replace(",", ""))
