"""Writes what was known of a set's series at a cutoff, as a table for forecasting libraries.

The figures are read back from the set's bulletins, so they are those that a model can search.
"""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from pydantic import BaseModel

from quantsight_tasks.errors import UserError
from quantsight_tasks.files import bulletins
from quantsight_tasks.files.dates import SHORT_MONTH_NAMES
from quantsight_tasks.files.rows import tidy_text
from quantsight_tasks.questions import CORPUS_FILE, QuestionSet, read_manifest
from quantsight_tasks.records import Question
from quantsight_tasks.sets.sheet import csv_text

Figures = dict[date, float]

# In a set with several cutoffs, a series' bulletins from all but its first have that in their ids.
_BULLETIN_ID = re.compile(r"(?P<series>.+)\.bulletin-\d+(?:-at-(?P<cutoff>\d{4}-\d\d-\d\d))?")


class _FirstCutoff(BaseModel):
    cutoff: date = date.min


def history_table(question_set: QuestionSet, cutoff: date | None = None) -> str:
    """Return CSV text with `unique_id`, `ds` and `y`, which is blank for each period to forecast.

    A period is dated by its last day. A set with several cutoffs has a table for each, since a
    later one holds the answers to earlier questions.

    Raises:
        UserError: The set is not from series, or its bulletins don't fit its questions.
    """
    questions, cutoff = _asked_at(question_set, cutoff)
    if not question_set.corpus:
        raise UserError(f"{question_set.name} has no {CORPUS_FILE}, which holds a set's history.")
    if cutoff < (built := read_manifest(question_set.file, _FirstCutoff).cutoff):
        raise UserError(f"The set's bulletins are as of {built}. Build it again for {cutoff}.")
    texts = _bulletins_known(question_set.corpus, cutoff)
    figures = {one.series: _figures(texts[one.series], one, cutoff) for one in _firsts(questions)}
    return history_csv(questions, figures, len(questions) < len(question_set.questions))


def known_figures(questions: Sequence[Question], corpus: Path, cutoff: date) -> dict[str, Figures]:
    """Return the history of each series that is asked about, where its bulletins fit."""
    texts, figures = _bulletins_known(corpus, cutoff), {}
    for one in _firsts(questions):
        with suppress(UserError):
            figures[one.series] = _figures(texts[one.series], one, cutoff)
    return figures


def history_csv(
    questions: Sequence[Question], figures: Mapping[str, Figures], with_cutoff: bool = False
) -> str:
    """Return the table of `history_table`, from the figures of each series."""
    by_series = defaultdict(list)
    for question in questions:
        by_series[question.series].append(question)
    rows: list[tuple[object, ...]] = [("unique_id", "ds", "y")]
    for series, asked in sorted(by_series.items()):
        name = series_at_cutoff(asked[0]) if with_cutoff else series
        rows += [(name, end, int(y) if y.is_integer() else y) for end, y in figures[series].items()]
        rows += sorted({(name, question.resolution_date, None) for question in asked})
    return csv_text(rows)


def series_at_cutoff(question: Question) -> str:
    """Return the `unique_id` of a question's series, in a set with several cutoffs."""
    return f"{question.series}-from-{question.cutoff}"


def _firsts(questions: Sequence[Question]) -> list[Question]:
    return list({question.series: question for question in reversed(questions)}.values())


def _asked_at(question_set: QuestionSet, cutoff: date | None) -> tuple[list[Question], date]:
    cutoffs = set()
    for one in question_set.questions:
        if not (one.series and one.cutoff and one.resolution_date):
            raise UserError(
                f"The question {one.id!r} is not about a period of a data series, so it has no "
                "history. Give a set that `quantsight questions from-series` has made."
            )
        cutoffs.add(one.cutoff)
    listed = ", ".join(map(str, sorted(cutoffs)))
    if cutoff is None and len(cutoffs) > 1:
        raise UserError(
            "The set has several cutoffs, and a later one's history holds answers to earlier "
            f"questions. Export each by itself, with --cutoff: {listed}."
        )
    if (cutoff := cutoff or min(cutoffs)) not in cutoffs:
        raise UserError(f"No question has the cutoff {cutoff}. The set has: {listed}.")
    return [one for one in question_set.questions if one.cutoff == cutoff], cutoff


def _bulletins_known(corpus: Path, cutoff: date) -> dict[str, list[str]]:
    """Return the texts of each series' bulletins. Those with later versions come later."""
    known = []
    for line in corpus.read_bytes().splitlines():
        with suppress(ValueError, LookupError, TypeError):  # The user's own articles.
            row = json.loads(line)
            if id := _BULLETIN_ID.fullmatch(row["id"]):
                made, dated = id["cutoff"] or "", date.fromisoformat(row["date"])
                if dated <= cutoff and made <= str(cutoff):
                    known.append((made, dated, id["series"], str(row["text"])))
    texts = defaultdict(list)
    for _, _, series, text in sorted(known):
        texts[series].append(text)
    return texts


def _figures(texts: list[str], question: Question, cutoff: date) -> Figures:
    """Return the latest version of each figure, if they agree with what the question states."""
    figures = {}
    for listing in filter(None, map(bulletins.read_bulletin, texts)):
        if tidy_text(listing.unit) not in ("", question.unit):
            raise UserError(
                f"{question.id!r} is in {question.unit!r}, but its bulletins are in "
                f"{listing.unit!r}. Build the set again."
            )
        for label, value in listing.figures:
            is_year = listing.heading == "year"
            end = _year_end(label, question) if is_year else bulletins.last_day_named(label)
            if end is None:
                raise UserError(f"A bulletin of {question.series} has {label!r}, which is no date.")
            if end <= cutoff:
                figures[end] = value
    stated = bulletins.reference_figure(question.background)
    if not figures or stated not in (None, figures[max(figures)]):
        raise UserError(
            f"{CORPUS_FILE} lacks the latest figure that was known for {question.id!r}. If the "
            "set's files were edited, build it again."
        )
    return dict(sorted(figures.items()))


def _year_end(label: str, question: Question) -> date | None:
    """Return a year's last day, which a label such as "in the year 2023-24" doesn't state.

    The question names its own year in the same words, and its last day is known. A label that
    is a calendar year or a whole date needs no such help.
    """
    asked = question.resolution_date
    assert asked, "a question about a series has a period"
    words = re.sub(r"\d+", r"\\d+", re.escape(label))
    # The same words may also name another year, as in "in 2015 dollars".
    shifts = {asked.year - _year(same) for same in re.findall(words, question.question)}
    shifts &= {-1, 0, 1, 2}
    if len(shifts) == 1 and not label.isdigit():
        return asked.replace(year=_year(label) + shifts.pop())
    named = bulletins.last_day_named(label)
    is_plain = label.isdigit() or SHORT_MONTH_NAMES[asked.month - 1] in label
    return named if is_plain and named and f"{named:%m%d}" == f"{asked:%m%d}" else None


def _year(label: str) -> int:
    """Return the first year in a label, where FY25 is 2025, or 0 if it has none."""
    if found := re.search(r"\d{4}", label):
        return int(found[0])
    return datetime.strptime(found[0], "%y").year if (found := re.search(r"\d\d", label)) else 0
