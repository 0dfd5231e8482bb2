"""Looks a question up in one copy of its source, and finds the signs that the figure is wrong."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import groupby, pairwise

from pydantic import BaseModel, ConfigDict

from quantsight_tasks.errors import UnreadableCopyError
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.records import Question
from quantsight_tasks.replies.numbers import format_number
from quantsight_tasks.scores import reference_width, smooth_log
from quantsight_tasks.series.archive import cause_of
from quantsight_tasks.series.declaration import Measure, Source
from quantsight_tasks.series.figures import Series, looks_like_a_code, read_series
from quantsight_tasks.series.manifest import FIGURES_FROZEN, Rules, SeriesRule, provenance
from quantsight_tasks.series.snapshot import Snapshot

_CUT_CAUSE = "its file ends in this number with no line break, so it may have been cut short"
_REPEAT_CAUSE = (
    "it repeats the figure before, unlike the series' past, so it may be carried forward"
)
_WHAT_IS_ASKED = ("name", "subject", "unit", "step", "period", "aggregate", "change")

# A figure is far out where it lies this many of the reference's log widths beyond a bound.
_FAR_OUT = 2
# Within this many, it fits the reference.
_NEAR = 0.5
# Known figures that all moved by one factor, and by more than this, are on another scale.
_MAX_SHIFT = 0.02
# Revisions can move figures alike too. Up to this, the factor must be exact to tell them apart.
_MAX_REVISION = 0.1
_UNIT_FACTORS = (1e3, 1e6, 1e-3, 1e-6)
# A figure under this share of the least that was expected may be a part of its period's.
_LOW_SHARE = 0.9
# So many figures before a repeat tell whether the series repeats by nature.
_FIGURES_COMPARED = 100
_ODDS_AGAINST_A_REPEAT = 50

_Figures = Mapping[date, float]


class Look(BaseModel):
    """Holds what one copy says of one question."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    day: date  # When the files that hold the series last changed, or were downloaded.
    source: str  # The publisher and the exact copy.
    value: float | None = None  # The period's figure, if the copy is from the due day or later.
    fault: str = ""  # Why the copy or the figure can't be trusted, if it can't.
    mark: str = ""  # A hash of the figure that the copy shows for the period, whole or not.
    is_early: bool = False  # Whether the copy is from before the period was over.
    is_low: bool = False  # Whether the figure is low enough to be a part of the period's.
    is_closed: bool = False  # Whether the copy itself shows that it was written after the period.
    is_passed: bool = False  # Whether the copy has a later period's figure.


class CopyReader:
    """Reads each measure of one copy once, and keeps the series that the questions ask about."""

    def __init__(
        self,
        source: Source,
        files: Snapshot,
        rules: Rules,
        questions: Sequence[Question],
        today: date,
    ) -> None:
        self._source, self._files, self._rules, self._today = source, files, rules, today
        self._asked = {question.series for question in questions}
        self._read: dict[tuple[str, bool], dict[str, Series] | str] = {}

    def look_up(self, question: Question) -> Look:
        """Return the first sound figure, or else a faulty one, or else why there is none."""
        rule = self._rules.series.get(question.series, SeriesRule())
        flawed = []
        for measure in self._measures(question, rule):
            seen = self._look(question, rule, measure)
            if seen.value is not None and not seen.fault:
                return seen
            flawed.append(seen)
        if not flawed:
            return self._without_series("no declared measure has this series any more")
        return min(flawed, key=lambda seen: (seen.value is None, bool(seen.fault)))

    def _measures(self, question: Question, rule: SeriesRule) -> Iterator[Measure]:
        """Yield the measure as it was frozen, and then today's if that still asks the same.

        Today's may have been mended to follow a publisher's new layout. Where none was frozen,
        each copy shows which of today's has the series.
        """
        frozen = self._rules.measures.get(self._source.name, [])
        asked = next((one for one in frozen if (one.name,) == rule.key[:1]), None)
        # A manifest may be a stranger's, so it can't choose which function is called.
        if asked and asked.function in ("", *(one.function for one in self._source.measures)):
            yield asked
        for measure in self._source.measures:
            if asked and all(getattr(measure, k) == getattr(asked, k) for k in _WHAT_IS_ASKED):
                if (mended := measure.model_copy(update={"lag_days": asked.lag_days})) != asked:
                    yield mended
            elif not asked and self._may_hold(measure, question):
                yield measure

    def _may_hold(self, measure: Measure, question: Question) -> bool:
        """Return whether a measure has the question's series, or can't be read to tell."""
        # A series' id begins with its measure's name, so the others need not be read.
        prefix = Series(self._source, measure, {}, [], {}).plain_id
        if measure.name.isascii() and not question.series.startswith(prefix):
            return False
        return isinstance(found := self._series(measure), str) or question.series in found

    def _look(self, question: Question, rule: SeriesRule, measure: Measure) -> Look:
        found = self._series(measure)
        if isinstance(found, str):
            return self._without_series(f"the source can't be read: {found}")
        if not (series := found.get(question.series)):
            return self._without_series("the source no longer has this series")
        due, end = self._rules.due(question), question.resolution_date
        assert due and end, "a question about a series has a period"
        day = min(series.copied_on or self._today, self._today)
        figures = _first_releases(series, due, day)
        value = figures.get(end) if day >= due else None
        fault = _changed_series(question, rule, series, figures)
        # An export may hold only the newest rows.
        known = dict(sorted(rule.figures.items())[-FIGURES_FROZEN:])
        written = dict(sorted((known | series.written).items()))

        def read_again(way: Measure, lengthened: bool = False) -> float | None:
            found = self._series(way, lengthened)
            same = None if isinstance(found, str) else found.get(question.series)
            return _first_releases(same, due, day).get(end) if same else None

        if value is not None and not fault:
            fault = _wrong_figure(question, rule, value, figures)
            is_far = is_far_out(question, value)
            if is_far and not fault:
                finer = measure.model_copy(update={"step": measure.step / max(_UNIT_FACTORS)})
                fault = _other_unit(question, read_again(finer) or value)
            if _is_carried_forward(end, written, measure.step):
                fault = fault or _REPEAT_CAUSE
            may_be_cut = series.is_unterminated and (is_far or not rule.is_unterminated)
            if may_be_cut and read_again(measure, lengthened=True) not in (None, value):
                fault = _CUT_CAUSE
        shown = series.written.get(end)
        # Stacked releases carry their own dates.
        newest = max(one.published for one in series.versions) if measure.release else day
        return Look(
            day=day,
            source=provenance(self._source, self._files),
            value=value,
            fault=fault,
            mark="" if shown is None else text_hash(f"{question.target} {shown:.12g}", 8),
            is_early=day <= end if self._files.downloaded else series.is_under_way(end, newest),
            is_low=shown is not None and _is_low(question, shown, written),
            is_closed=_is_closed(series, end, written),
            is_passed=max(figures, default=end) > end,
        )

    def _without_series(self, fault: str) -> Look:
        day = min(self._files.day or self._today, self._today)
        return Look(day=day, source=provenance(self._source, self._files), fault=fault)

    def _series(self, measure: Measure, lengthened: bool = False) -> dict[str, Series] | str:
        """Return the measure's series by the ids that were asked, or why it can't be read."""
        if (key := (measure.model_dump_json(), lengthened)) not in self._read:
            files = self._files.with_last_lines_extended() if lengthened else self._files
            try:
                every = list(read_series(self._source, measure, files))
                found = {id: one for one in every for id in self._ids_of(one)}
                self._read[key] = self._respelled(every) | found
            except UnreadableCopyError:
                raise  # To pass over a copy that can't be opened would give a later release.
            except Exception as error:  # An upstream file can change in any way at all.
                self._read[key] = cause_of(error)
        return self._read[key]

    def _ids_of(self, series: Series) -> list[str]:
        """Return the ids under which a series was asked about. Its labels decide, where frozen."""
        rules = self._rules.series
        ids = self._asked & {series.plain_id, series.exact_id}
        return [id for id in ids if id not in rules or rules[id].key in ((), series.key)]

    def _respelled(self, every: list[Series]) -> dict[str, Series]:
        """Return each series whose labels, in any letter case, match one asked series alone."""
        asked, found = defaultdict(list), defaultdict(list)
        for id, rule in self._rules.series.items():
            asked[tuple(map(str.casefold, rule.key))].append(id)
        for series in every:
            found[tuple(map(str.casefold, series.key))].append(series)
        return {
            ids[0]: found[key][0] for key, ids in asked.items() if len(ids) == len(found[key]) == 1
        }


def is_far_out(question: Question, value: float) -> bool:
    """Return whether a figure lies far outside the question's reference interval."""
    return _widths_outside(question, value) > _FAR_OUT


def readings_agree(question: Question, one: float, other: float) -> bool:
    """Return whether two readings of a figure differ by less than the reference's width."""
    first, second = smooth_log([one, other], question.log_floor).tolist()
    return bool(abs(first - second) <= reference_width(question))


def _is_closed(series: Series, end: date, written: dict[date, float]) -> bool:
    """Return whether a copy shows by itself that a period's figure is not one that was filling."""
    measure = series.measure
    if measure.release:
        return any(not series.is_under_way(end, one.published) for one in series.versions)
    following = next((day for day in written if day > end), None)
    is_filled = following and _is_carried_forward(following, written, measure.step)
    return measure.set_ahead or (series.last_row > end and not is_filled)


def _first_releases(series: Series, due: date, day: date) -> dict[date, float]:
    """Return each figure in a copy. Of stacked releases, the first from the due day on counts."""
    later = [one.published for one in series.versions if due <= one.published <= day]
    first = series.figures_on(min(later, default=day))
    missing = {one.end: one.value for one in reversed(series.versions) if one.published <= day}
    return missing | {figure.end: figure.value for figure in first}


def _changed_series(question: Question, rule: SeriesRule, series: Series, figures: _Figures) -> str:
    """Return how a series is no longer what the question asked about, or "" if it still is."""
    start, end = question.period_start, question.resolution_date
    assert end, "a question about a series has a period"
    if series.unit.split() != question.unit.split() and not rule.key:
        return f"the series is now declared in {series.unit!r}, not {question.unit!r}"
    revises, step = series.source.revises(series.measure), series.measure.step
    recent = dict(sorted(rule.figures.items())[-FIGURES_FROZEN:])
    least = _MAX_REVISION if revises else _MAX_SHIFT
    factor = _rescaling(rule.figures, figures, step, _MAX_SHIFT, least)
    if factor := factor or _rescaling(recent, figures, step, _MAX_REVISION, math.inf):
        return f"the figures that were known when it was asked are now {factor} times as large"
    has_shorter_periods = series.measure.period not in ("day", "irregular") and any(
        (start or end) <= other < end for other in figures
    )
    # A bulletin may name a year by another day than its last.
    frozen = rule.figures if rule.key or series.measure.period != "year" else {}
    spanned = [day for day in frozen if min(figures, default=end) <= day]
    has_longer_periods = sum(day not in figures for day in spanned) > len(spanned) / 2
    if start != series.measure.calendar.start(end) or has_shorter_periods or has_longer_periods:
        return "the series' periods are no longer those that were asked about"
    if end in series.part_periods:
        return "its row is dated unlike the others, so it may be one day's"
    return ""


def _wrong_figure(question: Question, rule: SeriesRule, value: float, figures: _Figures) -> str:
    """Return why a figure looks like a fault that reading it again would not reveal, or ""."""
    lower, end = question.reference_lower, question.resolution_date
    is_followed = any(later for day, later in figures.items() if end and day > end)
    if not value and (lower or 0) > 0 and 0 not in rule.figures.values() and not is_followed:
        return "it is zero and no later figure follows, so it may be a placeholder"
    is_well_outside = _widths_outside(question, value) > _NEAR
    if looks_like_a_code(value) and is_far_out(question, value):
        return "it is far outside the reference, and looks like a code for a gap"
    if is_well_outside and rule.figures and figures.keys().isdisjoint(rule.figures):
        return (
            "it is well outside the reference, and no known figure is there to check its scale by"
        )
    if is_well_outside and end and _is_beside_a_gap(end, rule, figures):
        return "it is well outside the reference and beside a gap, so it may cover a longer period"
    return ""


def _is_low(question: Question, value: float, figures: _Figures) -> bool:
    """Return whether a figure is well below the reference interval, or each of the last seven."""
    end, lower = question.resolution_date, question.reference_lower
    recent = [figure for day, figure in figures.items() if end and day < end][-7:]
    return 0 <= value < _LOW_SHARE * max(lower or 0, min(recent, default=0))


def _is_carried_forward(end: date, figures: _Figures, step: float) -> bool:
    """Return whether a period's figure repeats the one before, in a run that chance hardly gives.

    One repeat is put down to chance once the series moves on. Zeros have a rule of their own.
    """
    runs = [list(days) for _, days in groupby(sorted(figures), figures.get)]
    place = next((place for place, days in enumerate(runs) if end in days[1:]), 0)
    if place < 3 or not figures[end]:
        return False
    past, repeats = runs[max(0, place - _FIGURES_COMPARED) : place], len(runs[place]) - 1
    repeated = sum(len(days) > 1 for days in past)
    # With few figures, small moves or coarse rounding, a first repeat is only a matter of time.
    steps = [round(figures[days[0]] / step) for days in past]
    move = statistics.median(abs(b - a) for a, b in pairwise(steps)) / (math.gcd(*steps) or 1)
    if not repeated and len(past) + 4 * move > _ODDS_AGAINST_A_REPEAT:
        return repeats > 1 or place == len(runs) - 1
    return repeats >= 3 and max(repeated, 1) <= len(past) / 20


def _other_unit(question: Question, unrounded: float) -> str:
    """Return how a far-out figure would fit the reference in another unit, or "" if it wouldn't."""
    for factor in _UNIT_FACTORS if unrounded else ():
        if _widths_outside(question, unrounded * factor) < _NEAR:
            return f"it fits the reference only when multiplied by {format_number(factor)}"
    return ""


def _is_beside_a_gap(end: date, rule: SeriesRule, figures: _Figures) -> bool:
    """Return whether a period lies much further from a neighbour than the last known ones did."""
    usual = [later - day for day, later in pairwise(sorted(rule.figures)[-FIGURES_FROZEN:])]
    beside = [later - day for day, later in pairwise(sorted(figures)) if end in (day, later)]
    return bool(usual and beside) and max(beside) > 1.5 * max(usual)


def _widths_outside(question: Question, value: float) -> float:
    if question.reference_lower is None or question.reference_upper is None:
        return 0
    values = [question.reference_lower, question.reference_upper, value]
    lower, upper, figure = smooth_log(values, question.log_floor).tolist()
    return float(max(lower - figure, figure - upper, 0) / reference_width(question))


def _rescaling(
    known: _Figures, figures: _Figures, step: float, least_if_exact: float, least_if_even: float
) -> str | None:
    """Return the factor by which most known figures moved alike, if it is far enough from 1."""
    pairs = [(old, figures[end]) for end, old in known.items() if old and end in figures]
    moved = [(old, new) for old, new in pairs if abs(new - old) > 1.5 * step]
    if len(moved) <= len(pairs) / 2:
        return None
    factor = statistics.median(new / old for old, new in moved)
    unevenness = statistics.median(abs(new / old - factor) for old, new in moved)
    exact = sum(abs(new - old * factor) <= step for old, new in moved)
    least = least_if_exact if exact > len(pairs) / 2 else least_if_even
    return f"{factor:.3g}" if abs(factor - 1) > max(least, 4 * unevenness) else None
