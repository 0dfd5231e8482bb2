"""Writes a question set, its corpus and its manifest from data series."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from itertools import count as count_from
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from dateutil.relativedelta import relativedelta
from pydantic import BaseModel

from quantsight_tasks import upgrade
from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.question_files import MAX_QUESTIONS, MAX_TEXT_CHARACTERS
from quantsight_tasks.files.rows import tidy_text
from quantsight_tasks.files.writing import atomic_write, write_json, write_json_lines
from quantsight_tasks.progress import progress, say
from quantsight_tasks.questions import (
    CORPUS_FILE,
    MANIFEST_FILE,
    QUESTIONS_FILE,
    load_set,
    read_manifest,
)
from quantsight_tasks.records import Question, content_hash
from quantsight_tasks.replies.units import unit_in_question
from quantsight_tasks.retrieval.articles import Article
from quantsight_tasks.series.archive import Archive
from quantsight_tasks.series.declaration import Source
from quantsight_tasks.series.history import History, KnownSeries
from quantsight_tasks.series.manifest import (
    Origin,
    freeze_rules,
    label_record,
    provenance,
    source_record,
)
from quantsight_tasks.series.overlap import Exclusion
from quantsight_tasks.series.selection import (
    Candidate,
    Periods,
    choose,
    coming_periods,
    covered_series,
    fewest_days_to_due,
    periods_due_by,
    rank_candidates,
    reason_not_asked,
    round_robin,
    settled_periods,
)
from quantsight_tasks.series.wording import write_bulletins, write_question
from quantsight_tasks.sets.outcomes import outcomes_path

_QUESTIONS_PER_CUTOFF = 1000
_MIN_CORPUS_SIZE = 3000
_BULLETINS_PER_QUESTION = 3
# In a set with many cutoffs, each looks about as far ahead as the bundled sets do.
_MAX_HORIZON = timedelta(days=184)
_TEXT_FIELDS = (
    "question", "unit", "background", "resolution_criteria", "domain", "cluster", "source",
)  # fmt: skip


@dataclass(frozen=True)
class _LoadedSource:
    name: str
    known: list[KnownSeries]
    record: dict[str, Any]
    provenance: str
    # The series that were left out on some day, since their history may hold later revisions.
    revised: set[str]


class _EarlierSet(BaseModel):
    """Holds the keys that tell a manifest of ours from another program's."""

    cutoff: str | None = None
    bulletins: int | None = None
    open: bool = False


def build_set(
    cutoff: date,
    until: date,
    out: Path,
    *,
    data_dir: Path | None = None,
    count: int | None = None,
    seed: int = 0,
    origin: Origin | None = None,
    is_open: bool = False,
    monthly: bool = False,
    exclude: Sequence[str] = (),
    per_series: int = 4,
    due_within: int | None = None,
    allow_revised: bool = False,
    opened: Mapping[str, Archive] | None = None,
    draw: Callable[[list[KnownSeries], Periods], list[Candidate]] | None = None,
) -> dict[str, Any]:
    """Write the questions, the corpus and the manifest into `out`, and return the manifest.

    The arguments are the options of `quantsight questions from-series`, whose help explains them.
    A league also gives the archives that it has `opened`, and a `draw` that ranks a cutoff's
    candidates, best first, in place of `rank_candidates`.
    """
    origin = origin or Origin()
    _check_folder(out, cutoff)
    exclusion = Exclusion.of_sets(exclude)
    if exclusion.last_day <= cutoff:
        raise UserError(
            f"Nothing may resolve after {exclusion.last_day}, the cutoff of the excluded set. "
            "Give an earlier --cutoff."
        )
    until = min(until, exclusion.last_day)
    cutoffs = _monthly_cutoffs(cutoff, until) if monthly else [cutoff]
    count = count or _QUESTIONS_PER_CUTOFF * len(cutoffs)

    def load(history: History) -> _LoadedSource:
        source = history.source
        allowed = exclusion.allowed(history.series) if exclude else None
        known = [one for day in cutoffs for one in history.known_on(day, only=allowed)]
        revised = {one.series.id for one in known if one.revised and not allow_revised}
        known = [one for one in known if allow_revised or not one.revised]
        record = source_record(history, [one.commit for one in known])
        copy = provenance(source, history.latest)
        return _LoadedSource(source.name, known, record, copy, revised)

    def needs_old_copies(source: Source) -> bool:
        # To read a copy for every month is slow, so it is done only where it keeps revisions out.
        return not monthly or (not allow_revised and any(map(source.revises, source.measures)))

    def periods(known: KnownSeries) -> list[date]:
        last = min(until, known.day + _MAX_HORIZON) if monthly else until
        if due_within:
            return periods_due_by(known, cutoff + timedelta(days=due_within), last)
        return coming_periods(known, last) if is_open else settled_periods(known, last)

    def is_wanted(source: Source) -> bool:
        is_too_slow = due_within and not origin.only and fewest_days_to_due(source) > due_within
        return not is_open or (source.renewable and not is_too_slow)

    sources, failures = origin.read(
        data_dir, utc_today(), load, vintages=needs_old_copies, is_wanted=is_wanted, opened=opened
    )
    revised = {source.name: len(source.revised) for source in sources if source.revised}
    size = max(_MIN_CORPUS_SIZE, _BULLETINS_PER_QUESTION * count // len(cutoffs))
    covered: list[KnownSeries] = []
    rank = draw or partial(rank_candidates, per_series=per_series, seed=seed)
    rankings = []
    with progress("Choosing questions", len(cutoffs)) as advance:
        for day in cutoffs:
            known = (one for source in sources for one in source.known if one.day == day)
            in_corpus = covered_series(known, size, seed)
            askable = [one for one in in_corpus if not reason_not_asked(one, for_training=monthly)]
            rankings.append(rank(askable, periods))
            covered += in_corpus
            advance(1)
    chosen, has_options = choose(round_robin(rankings), count, seed), not draw
    if not chosen and revised and not any(one.known for one in sources):
        raise UserError(f"No question can be asked. {_left_out(revised, has_options)}")
    if revised:
        say(_left_out(revised, has_options))
    if not chosen:
        a_year_on = cutoff + timedelta(days=366)
        ahead = (coming_periods(one, a_year_on) for source in sources for one in source.known)
        can_widen = due_within and has_options and (not sources or any(ahead))
        soon = f" Or give --due-within more than {due_within} days." if can_widen else ""
        raise UserError(_why_empty(sources, failures, cutoff, until, is_open) + soon)
    if origin.table and not monthly:
        _explain_not_asked(sources[0].known)
    questions = list(_questions(chosen, sources, is_open, monthly))
    corpus = list(_bulletins(covered, cutoffs))
    asked = Counter(candidate.known.series.source.name for candidate in chosen)
    manifest = {
        "cutoff": str(cutoff),
        "until": str(until),
        "seed": seed,
        "count": count,
        "per_series": per_series,
        "open": is_open,
        "every": "month" if monthly else None,
        "exclude": list(exclude),
        "questions": len(questions),
        "bulletins": len(corpus),
        "origin": origin.model_dump(mode="json"),
        "sources": {one.name: one.record | {"questions": asked[one.name]} for one in sources},
        "failed": list(failures),
        "history_revised": any(known.revised for known in covered),
        "left_out_as_revised": revised,
        **label_record([candidate.known.series for candidate in chosen]),
    }
    if is_open:
        manifest |= {"due_within": due_within, "due_by_week": _due_by_week(chosen, cutoff)}
        manifest |= freeze_rules(candidate.known for candidate in chosen)
    _check_questions(questions)
    _check_folder(out, cutoff, questions)
    # The questions take their place last, so a folder that has them has the rest.
    with atomic_write(out / QUESTIONS_FILE) as file:
        write_json_lines(file, (question.as_row() for question in questions))
        sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
        manifest = {upgrade.FORMAT_KEY: upgrade.FORMAT, "questions_sha256": sha256} | manifest
        write_json_lines(out / CORPUS_FILE, (bulletin.as_row() for bulletin in corpus))
        write_json(out / MANIFEST_FILE, manifest)
    return manifest


def _check_questions(questions: list[Question]) -> None:
    """Refuse what is refused in a user's file, since a built one is loaded with no such checks."""
    if len(questions) > MAX_QUESTIONS:
        raise UserError(f"A set has at most {MAX_QUESTIONS:,} questions. Give a lower --count.")
    uses = Counter(question.id for question in questions)
    for one in questions:
        assert one.cutoff and one.resolution_date and one.cutoff < one.resolution_date
        assert one.reference_lower is not None and one.reference_upper is not None
        assert one.reference_lower <= one.reference_upper
        if uses[one.id] > 1:
            raise UserError(
                f"Two series have the id {one.series}, as when a label's spelling has changed "
                "since the cutoff. Give them one spelling with rename, in the declaration."
            )
        if any(isinstance(text, str) and len(text) > MAX_TEXT_CHARACTERS for _, text in one):
            raise UserError(f"{one.id[:200]} has a text over {MAX_TEXT_CHARACTERS:,} characters.")


def _due_by_week(chosen: list[Candidate], cutoff: date) -> list[dict[str, Any]]:
    """Count the questions that fall due in each week after the cutoff, and the clusters so far."""
    weeks = defaultdict(list)
    for known, end in chosen:
        days = (end - cutoff).days + known.series.source.lag_of(known.series.measure)
        weeks[math.ceil(days / 7)].append(known.series.cluster)
    rows, so_far = [], []
    for week, clusters in sorted(weeks.items()):
        so_far += clusters
        rows.append(
            {
                "week": week,
                "last_day": str(cutoff + timedelta(weeks=week)),
                "questions": len(clusters),
                "questions_so_far": len(so_far),
                "clusters_so_far": len(set(so_far)),
            }
        )
    return rows


def _check_folder(out: Path, cutoff: date, new: list[Question] | None = None) -> None:
    """Refuse to replace questions that can't be made again, unless the `new` ones are the same."""
    questions = out / QUESTIONS_FILE
    if not questions.exists():
        return
    earlier = read_manifest(questions, _EarlierSet, may_be_foreign=True)
    if earlier.cutoff is None or earlier.bulletins is None:
        raise UserError(
            f"{out} holds questions that this command did not write. Use another --out."
        )
    would_change = earlier.open and (
        earlier.cutoff != str(cutoff)
        or (new is not None and content_hash(new) != content_hash(load_set(out).questions))
    )
    if would_change or outcomes_path(questions).exists():
        raise UserError(
            f"{out} holds the open set of {earlier.cutoff}, without which its forecasts can't be "
            "scored. Use another --out."
        )


def _monthly_cutoffs(first: date, until: date) -> list[date]:
    """Return the same day of each month before `until`, or the last day if `first` is one."""
    day = 31 if (first + timedelta(days=1)).day == 1 else first.day
    every = (first + relativedelta(months=n, day=day) for n in count_from(1))
    return [first, *takewhile(lambda cutoff: cutoff < until, every)]


def _questions(
    chosen: list[Candidate], sources: list[_LoadedSource], is_open: bool, monthly: bool
) -> Iterator[Question]:
    origins = {source.name: source.provenance for source in sources}
    with progress("Writing questions", len(chosen)) as advance:
        for known, end in chosen:
            answer = None if is_open else known.series.outcomes[end]
            question = write_question(known, end, answer, origins[known.series.source.name])
            # As in a user's file, text has no outer spaces and the question may state the unit.
            tidied = {name: tidy_text(getattr(question, name)) for name in _TEXT_FIELDS}
            tidied["unit"] = tidied["unit"] or unit_in_question(question.question)
            if monthly:
                tidied["id"] = f"{question.id}-from-{known.day}"
            yield question.model_copy(update=tidied)
            advance(1)


def _bulletins(covered: list[KnownSeries], cutoffs: list[date]) -> Iterator[Article]:
    """Yield each series' bulletins at its first cutoff, and its latest one at each later cutoff."""
    latest: dict[str, str] = {}
    day_after_previous = {day: before + timedelta(days=1) for before, day in pairwise(cutoffs)}
    for known in sorted(covered, key=lambda known: (known.series.id, known.day)):
        series, bulletins = known.series, write_bulletins(known)
        if series.source.revises(series.measure):
            # They hold the revisions made by their own cutoff, which no earlier one may see.
            earliest = day_after_previous.get(known.day, date.min)
            bulletins = (replace(one, date=max(one.date, earliest)) for one in bulletins)
        newest = next(bulletins)
        if series.id not in latest:
            yield from (newest, *bulletins)
        elif newest.text != latest[series.id]:
            yield replace(newest, id=f"{newest.id}-at-{known.day}")
        latest[series.id] = newest.text


def _explain_not_asked(every: list[KnownSeries]) -> None:
    reasons = [(known, reason) for known in every if (reason := reason_not_asked(known))]
    for known, reason in reasons[:5]:
        say(f"Nothing is asked about {known.series.subject}: {reason}.")
    if len(reasons) > 5:
        say(f"Nor about {len(reasons) - 5:,} more series.")


def _left_out(revised: Mapping[str, int], has_options: bool) -> str:
    remedy = " --allow-revised keeps them, and no run on that set is clean." if has_options else ""
    return (
        f"Left out {sum(revised.values()):,} series that are revised and have no copy from the "
        f"cutoff, so their known figures could hold later corrections: {', '.join(revised)}."
    ) + remedy


def _why_empty(
    sources: list[_LoadedSource], failures: dict[str, str], cutoff: date, until: date, is_open: bool
) -> str:
    wanted = "a whole period" if is_open else "outcomes"
    sentences = [f"No source has {wanted} from {cutoff} to {until}."]
    if ends := [end for source in sources if (end := source.record["data_ends"])]:
        sentences.append(f"The data ends on {max(ends)}.")
    known = [one for source in sources for one in source.known]
    reasons = Counter(reason_not_asked(one) for one in known)
    if sources and not known:
        sentences.append("No series that may be used had a figure published by the cutoff.")
    elif reasons and "" not in reasons:
        commonest = reasons.most_common()[0][0]
        sentences.append(f"No series can be asked about. The commonest reason is that {commonest}.")
    elif is_open and known and all(one.series.measure.period == "irregular" for one in known):
        sentences.append("Its dates follow no calendar, so the coming periods are unknown.")
    elif is_open and known:
        sentences.append("A series that is over a month behind, or often skips, is left out.")
    if failures:
        total = len(sources) + len(failures)
        sentences.append(f"{len(failures)} of {total} sources could not be read.")
    advice = ", and the network or --data-dir." if failures else "."
    if not is_open and ends and max(ends) < str(until):
        advice += " To ask about periods that have no figures yet, add --open."
    return " ".join([*sentences, f"Check the dates{advice}"])
