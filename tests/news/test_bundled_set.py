import gzip
import json
import re
from collections import Counter
from datetime import date

from helpers import SHARED, needs_shared, quantsight

from quantsight_tasks import load_questions

QUESTIONS = load_questions("news-2025")


def word_runs(text, length=10):
    words = re.findall(r"\w+", text.casefold())
    return set(zip(*(words[start:] for start in range(length)), strict=False))


def test_the_set_is_broad_and_mostly_scheduled():
    kinds = Counter(question.kind for question in QUESTIONS)
    assert len(QUESTIONS) >= 150 and kinds.keys() == {"scheduled", "conditional"}
    assert kinds["scheduled"] >= 0.6 * len(QUESTIONS)
    assert len({question.domain for question in QUESTIONS}) >= 7
    assert max(Counter(question.cluster for question in QUESTIONS).values()) <= 6
    assert sum("wikipedia.org" not in q.source for q in QUESTIONS) <= len(QUESTIONS) / 4


def test_no_question_exists_only_because_its_outcome_was_above_zero():
    texts = (f"{question.question} {question.resolution_criteria}" for question in QUESTIONS)
    assert not [text for text in texts if re.search("if any|acquittal", text, re.IGNORECASE)]


def test_every_question_is_dated_and_credited():
    for question in QUESTIONS:
        assert date(2025, 8, 31) == question.cutoff < question.resolution_date <= date(2026, 1, 31)
        assert re.fullmatch(r"Model-labelled: .* https?://\S+, 202[56]-\d\d-\d\d", question.source)
    assert quantsight("questions", "check", "news-2025").status == 0


@needs_shared
def test_no_sentence_of_a_source_is_copied():
    texts = (f"{q.question} {q.background} {q.resolution_criteria}" for q in QUESTIONS)
    ours = set().union(*map(word_runs, texts))
    for name in ("wikipedia_current_events/events.jsonl.gz", "lk_news/lk_news_en_2025.jsonl.gz"):
        with gzip.open(SHARED / "news" / name) as file:
            assert not any(ours & word_runs(json.loads(line)["text"]) for line in file)
