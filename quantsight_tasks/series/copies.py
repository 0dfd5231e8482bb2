"""Looks questions up in one dated copy of a source, by the rules as they were when asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

from quantsight_tasks.errors import UnreadableCopyError
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.records import Question
from quantsight_tasks.series.declaration import Measure, Source
from quantsight_tasks.series.history import cause_of, read_series
from quantsight_tasks.series.looks import Sighting
from quantsight_tasks.series.origins import provenance
from quantsight_tasks.series.rules import FIGURES_FROZEN, Rules, SeriesRule
from quantsight_tasks.series.series import Series
from quantsight_tasks.series.snapshot import Snapshot
from quantsight_tasks.series.soundness import (
    UNIT_FACTORS,
    changed_series,
    is_carried_forward,
    is_far_out,
    is_low,
    other_unit,
    wrong_figure,
)

CUT_CAUSE = "its file ends in this number with no line break, so it may have been cut short"
REPEAT_CAUSE = "it repeats the figure before, unlike the series' past, so it may be carried forward"
_WHAT_IS_ASKED = ("name", "subject", "unit", "step", "period", "aggregate", "change")


class Copy:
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

    def look_up(self, question: Question) -> Sighting:
        """Return the first sound figure, or else a faulty one, or else why there is none."""
        rule = self._rules.series.get(question.series, SeriesRule())
        best = None

        def flaws(seen: Sighting) -> tuple[bool, bool]:
            return seen.value is None, bool(seen.fault)

        for measure in self._measures(question, rule):
            seen = self._sighting(question, rule, measure)
            best = min(best or seen, seen, key=flaws)
            if not any(flaws(best)):
                break
        return best or self._without_series("no declared measure has this series any more")

    def _measures(self, question: Question, rule: SeriesRule) -> Iterator[Measure]:
        """Yield the measure as it was frozen, and then today's if that still asks the same.

        Today's may have been mended to follow a publisher's new layout.
        """
        frozen = self._rules.measures.get(self._source.name, [])
        asked = next((one for one in frozen if (one.name,) == rule.key[:1]), None)
        # A manifest may be a stranger's, so it can't choose which function is called.
        if asked and asked.function in ("", *(one.function for one in self._source.measures)):
            yield asked
        for measure in self._source.measures:
            if asked and _asks_the_same(measure, asked):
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

    def _sighting(self, question: Question, rule: SeriesRule, measure: Measure) -> Sighting:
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
        fault = changed_series(question, rule, series, figures)
        # An export may hold only the newest rows.
        known = dict(sorted(rule.figures.items())[-FIGURES_FROZEN:])
        written = dict(sorted((known | series.written).items()))

        def read_again(way: Measure, lengthened: bool = False) -> float | None:
            found = self._series(way, lengthened)
            same = None if isinstance(found, str) else found.get(question.series)
            return _first_releases(same, due, day).get(end) if same else None

        if value is not None and not fault:
            fault = wrong_figure(question, rule, value, figures)
            is_far = is_far_out(question, value)
            if is_far and not fault:
                finer = measure.model_copy(update={"step": measure.step / max(UNIT_FACTORS)})
                fault = other_unit(question, read_again(finer) or value)
            if is_carried_forward(end, written, measure.step):
                fault = fault or REPEAT_CAUSE
            may_be_cut = series.is_unterminated and (is_far or not rule.is_unterminated)
            if may_be_cut and read_again(measure, lengthened=True) not in (None, value):
                fault = CUT_CAUSE
        shown = series.written.get(end)
        # Stacked releases carry their own dates.
        newest = max(one.published for one in series.versions) if measure.release else day
        return Sighting(
            day=day,
            source=provenance(self._source, self._files),
            value=value,
            fault=fault,
            mark="" if shown is None else text_hash(f"{question.target} {shown:.12g}", 8),
            is_early=day <= end if self._files.downloaded else series.is_under_way(end, newest),
            is_low=shown is not None and is_low(question, shown, written),
            is_closed=_is_closed(series, end, written),
            is_passed=max(figures, default=end) > end,
        )

    def _without_series(self, fault: str) -> Sighting:
        day = min(self._files.day or self._today, self._today)
        return Sighting(day=day, source=provenance(self._source, self._files), fault=fault)

    def _series(self, measure: Measure, lengthened: bool = False) -> dict[str, Series] | str:
        """Return the measure's series by the ids that were asked, or why it can't be read."""
        if (key := (measure.model_dump_json(), lengthened)) not in self._read:
            files = self._files.with_one_more_digit() if lengthened else self._files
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


def _asks_the_same(one: Measure, other: Measure) -> bool:
    return all(getattr(one, key) == getattr(other, key) for key in _WHAT_IS_ASKED)


def _is_closed(series: Series, end: date, written: dict[date, float]) -> bool:
    """Return whether a copy shows by itself that a period's figure is not one that was filling."""
    measure = series.measure
    if measure.release:
        return any(not series.is_under_way(end, one.published) for one in series.versions)
    following = next((day for day in written if day > end), None)
    is_filled = following and is_carried_forward(following, written, measure.step)
    return measure.set_ahead or (series.last_row > end and not is_filled)


def _first_releases(series: Series, due: date, day: date) -> dict[date, float]:
    """Return each figure in a copy. Of stacked releases, the first from the due day on counts."""
    later = [one.published for one in series.versions if due <= one.published <= day]
    first = series.figures_on(min(later, default=day))
    missing = {one.end: one.value for one in reversed(series.versions) if one.published <= day}
    return missing | {figure.end: figure.value for figure in first}
