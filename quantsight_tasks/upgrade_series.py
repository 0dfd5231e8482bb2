"""Adapts the open sets and the catalogues of earlier releases, as they are read."""

import json
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from pathlib import Path

from quantsight_tasks.records import Question

_LONGEST_PERIODS = {"day": 1, "week": 7, "month": 31, "quarter": 92, "year": 367}


def with_current_imports(catalogue_code: bytes) -> bytes:
    """Return a source's Python file, which may be a copy of ours from before `Snapshot` moved."""
    return catalogue_code.replace(b"quantsight_tasks.authoring.series", b"quantsight_tasks.series")


def unfrozen_figures(corpus: Path, series: Collection[str]) -> dict[str, dict[date, float]]:
    """Return what a set that froze no figures knew of its series: their latest bulletins."""
    from quantsight_tasks.files.bulletins import bulletin_figures

    figures = {}
    for line in corpus.read_bytes().splitlines() if corpus.is_file() else ():
        with suppress(ValueError, LookupError, TypeError):  # The user's own articles.
            article = json.loads(line)
            if (id := str(article["id"]).removesuffix(".bulletin-1")) in series:
                figures[id] = bulletin_figures(article["text"])
    return figures


def unfrozen_period(question: Question) -> str:
    """Return the period of a table whose set froze no measure, which only its questions show."""
    assert question.resolution_date, "a question about a series has a period"
    days = (question.resolution_date - (question.period_start or question.resolution_date)).days
    return next(name for name, most in _LONGEST_PERIODS.items() if days < most)
