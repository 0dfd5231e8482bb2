"""Judges from a recall log which months a model clearly knows, and which sets are safe for it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Literal

import altair as alt
import vl_convert
from inspect_ai.log import EvalLog, EvalSampleSummary, read_eval_log, read_eval_log_sample_summaries
from scipy.stats import binom

from quantsight_tasks import upgrade
from quantsight_tasks.clock import utc_day, utc_today
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import month_end
from quantsight_tasks.files.writing import atomic_write
from quantsight_tasks.guards.contamination import (
    LIVE_COMMAND,
    LIVE_SET,
    MIN_DAYS_SINCE_CUTOFF,
    ModelKnowledge,
    build_command,
    eval_command,
    set_since,
)
from quantsight_tasks.questions import QuestionSet, bundled_names, load_set
from quantsight_tasks.recall.task import QUESTION_COUNTS, TASK_NAME, load_figures

# How often a forecaster with no memory of a month may be closer than the previous month's figure,
# and how often twice as close. `benchmarks/recall.py` checks both on the years before 2025.
CHANCE_CLOSER = 0.5
CHANCE_TWICE_AS_CLOSE = 0.25
# Some twenty months are tested, so one that stands alone needs strong evidence. Only the few that
# follow a known month can pass on less. Both limits are strict because markets move together.
P_VALUE_ALONE = 0.001
P_VALUE_AFTER_KNOWN = 0.005
FOLLOWING_MONTHS = 2

# A memory that fades is most likely to show in the first months after a set's cutoff. The
# first one, two and three are each tested together.
POOLED_MONTHS = 3
P_VALUE_POOLED = 0.02
# No month has this many, so a set is never called safe on one month's figures.
MIN_LATER_FIGURES = 16

CAVEAT = (
    "A negative result proves little: a model can remember a month's news without remembering "
    "these figures, and can decline to give a figure that it knows."
)
KNOWN, NOT_SHOWN = "Clearly known", "No clear memory"
COLOURS = ("#0072B2", "#BBBBBB")

SafetyStatus = Literal["safe", "doubtful", "untested", "not safe"]


@dataclass(frozen=True)
class MonthResult:
    """Counts a model's answers about one month.

    Attributes:
        asked: How many questions got a reply, be it a refusal.
        answered: How many replies held a figure.
        closer: How many figures were closer to the truth than the previous month's.
        twice_as_close: How many had at most half of the previous month's error.
        errors: How many questions got no reply, because of a provider's error or a stopped run.
    """

    month: str
    asked: int
    answered: int
    closer: int
    twice_as_close: int
    errors: int
    known: bool

    @property
    def share(self) -> float | None:
        """Return the share of replies that were closer than the previous month's figure."""
        return self.closer / self.asked if self.asked else None


@dataclass(frozen=True)
class SetSafety:
    """Says whether one bundled set is safe for a model, and why."""

    name: str
    cutoff: date
    status: SafetyStatus
    reason: str


@dataclass(frozen=True)
class RecallResult:
    """Holds the verdicts of one recall run, on each month, each bundled set and a new set."""

    model: str
    log: str
    months: list[MonthResult]
    sets: list[SetSafety]
    new_set: SetSafety | None
    knowledge: ModelKnowledge

    @property
    def last_known(self) -> str | None:
        return last_known_month(self.months)

    @property
    def headline(self) -> str:
        return f"Last month that {self.model} clearly knows: {self.last_known or 'none'}"

    @property
    def command(self) -> str:
        """Return the command that builds a set for the model."""
        return build_command(self.new_set.cutoff) if self.new_set else LIVE_COMMAND

    def verdict_on(self, cutoff: date) -> SetSafety:
        """Judge a set that would be built from this cutoff."""
        status, reason = judge_cutoff(self.knowledge, self.months, cutoff)
        return SetSafety(set_since(cutoff), cutoff, status, reason)

    def knowledge_cutoff(self, on: SetSafety | None) -> date | None:
        """Return the cutoff to declare for a run on a set, or on live questions.

        A declared cutoff gives `clean`, so there is one only where the test saw the model's memory
        and then saw it end.
        """
        sets = (on, self.new_set) if self.last_known else ()
        return min((one.cutoff for one in sets if one and one.status == "safe"), default=None)

    def eval_command(self, on: SetSafety | None) -> str:
        """Return the command that runs the model on a set, or on live questions."""
        command = eval_command("agentic", self.model, self.knowledge_cutoff(on))
        return f"{command.line} {command.set_option}{on.name if on else LIVE_SET}"

    def as_json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "last_known_month": self.last_known,
            "safe_sets": [one.name for one in self.sets if one.status == "safe"],
            "sets": [asdict(one) for one in self.sets],
            "new_set": self.new_set and asdict(self.new_set),
            "command": self.command,
            "eval_command": self.eval_command(self.new_set),
            "months": [asdict(month) | {"share": month.share} for month in self.months],
            "caveat": CAVEAT,
            "log": self.log,
        }


def read_recall_log(location: str) -> RecallResult:
    """Judge the months and the bundled sets from a finished log, with no model call."""
    header, replies = read_replies(location)
    if header.status != "success":
        cause = header.error.message[:300] if header.error else header.status
        raise UserError(f"The run did not finish: {cause}\n{how_to_finish(location)}")
    # A log that doesn't give its counts is of the bundled figures.
    counts = (header.eval.metadata or {}).get(QUESTION_COUNTS) or [f.month for f in load_figures()]
    day = utc_day(header.eval.created)
    return judge_replies(header.eval.model, location, replies, Counter(counts), day)


def read_replies(location: str) -> tuple[EvalLog, list[EvalSampleSummary]]:
    """Return a recall log's header, and the samples that got a reply."""
    try:
        header = read_eval_log(location, header_only=True)
        samples = read_eval_log_sample_summaries(location)
    except Exception as error:  # A damaged file fails in any of several libraries.
        raise UserError(f"{location} can't be read as an Inspect log: {error}") from error
    if header.eval.task != TASK_NAME:
        raise UserError(f"{location} is a log of {header.eval.task}, not of {TASK_NAME}.")
    upgrade.check_format(header.eval.metadata, location)
    # Further epochs repeat a question, so they are not further evidence.
    return header, [sample for sample in samples if sample.scores and sample.epoch == 1]


def judge_replies(
    model: str,
    log: str,
    replies: Iterable[EvalSampleSummary],
    counts: Counter[str],
    day: date,
    declared: date | None = None,
) -> RecallResult:
    """Judge the replies that a model gave by a day. `counts` has each month's questions."""
    relative_errors = defaultdict(list)
    served_by = set()
    for sample in replies:
        *_, score = (sample.scores or {}).values()
        stored = score.metadata or {}
        relative_errors[sample.metadata["month"]].append(stored.get("relative_error"))
        served_by.add(stored.get("served_by", ""))
    logged = Counter({month: len(errors) for month, errors in relative_errors.items()})
    months = judge_months(relative_errors, counts | logged)
    knowledge = ModelKnowledge.of(model, day, declared, sorted(served_by - {""}))
    cutoffs = {name: first_cutoff(load_set(name)) for name in bundled_names()}
    sets = [
        SetSafety(name, cutoff, *judge_cutoff(knowledge, months, cutoff))
        for name, cutoff in cutoffs.items()
    ]
    new_set = cutoff_for_new_set(knowledge, months, utc_today())
    return RecallResult(model, log, months, sets, new_set, knowledge)


def how_to_finish(location: str) -> str:
    return (
        f"To ask only what is missing, run `inspect eval-retry {location}`, "
        "and give the log that it writes to `quantsight recall --log`."
    )


def judge_months(
    relative_errors: Mapping[str, Sequence[float | None]], question_counts: Mapping[str, int]
) -> list[MonthResult]:
    """Return each month's counts and verdict, oldest first.

    A relative error is a reply's divided by the previous month's, or None where it held no figure.

    >>> judge_months({"2025-01": [0.1] * 11 + [None]}, {"2025-01": 12})[0].known
    True
    """
    months: list[MonthResult] = []
    for name, count in sorted(question_counts.items()):
        replies = relative_errors.get(name, [])
        figures = [error for error in replies if error is not None]
        closer = sum(error < 1 for error in figures)
        twice_as_close = sum(error <= 0.5 for error in figures)
        follows_known = any(month.known for month in months[-FOLLOWING_MONTHS:])
        needed = P_VALUE_AFTER_KNOWN if follows_known else P_VALUE_ALONE
        asked = len(replies)
        known = _p_value(asked, closer, twice_as_close) <= needed
        counts = asked, len(figures), closer, twice_as_close
        months.append(MonthResult(name, *counts, errors=count - asked, known=known))
    return months


def last_known_month(months: Sequence[MonthResult]) -> str | None:
    """Return the latest month that the model clearly knows, or None if it knows none."""
    return max((month.month for month in months if month.known), default=None)


def judge_cutoff(
    model: ModelKnowledge, months: Sequence[MonthResult], cutoff: date
) -> tuple[SafetyStatus, str]:
    """Return whether questions with this cutoff are safe for the model, and why."""
    first_month = f"{cutoff + timedelta(days=1):%Y-%m}"
    later = [month for month in months if month.month >= first_month]
    if last_known := last_known_month(later):
        return "not safe", f"It knows {last_known}."
    if model.searches_web:
        return "not safe", "It can search the web."
    if model.until and model.until > cutoff:
        return "not safe", f"No memory showed, but its training data runs to {model.until}."
    if any(_beats_chance(later[: last + 1]) for last in range(POOLED_MONTHS)):
        return "doubtful", "It does better than chance just after the cutoff, though not clearly."
    if not later:
        return "untested", "There are no figures from after the cutoff."
    if errors := sum(month.errors for month in later):
        return "untested", f"{errors} of the questions from after the cutoff got no reply."
    without_figure = sum(month.asked - month.answered for month in months)
    if not last_known_month(months) and without_figure > sum(month.answered for month in months):
        return "untested", "Most of its replies held no figure."
    answered, asked = sum(month.answered for month in later), sum(month.asked for month in later)
    if asked < MIN_LATER_FIGURES:
        return "untested", f"Only {asked} figures are from after the cutoff, which is too few."
    return "safe", f"No memory showed. It gave a figure for {answered} of {asked} later questions."


def cutoff_for_new_set(
    model: ModelKnowledge, months: Sequence[MonthResult], today: date
) -> SetSafety | None:
    """Return the earliest cutoff from which to build a set for the model, if the test found one.

    The test leans toward naming too early a month, so this is the last day of a later month, and
    not before the published cutoff. It is `untested` where the figures after it are too few.
    """
    last_known = last_known_month(months) or ""
    if not last_known and (not model.until or model.why_unknown):
        return None
    later = [month for month in months if month.month > last_known]
    for place, month in enumerate(later):
        cutoff = month_end(*map(int, month.month.split("-")))
        status, reason = judge_cutoff(model, months, cutoff)
        is_usable = status == "safe" or (status == "untested" and _shows_no_memory(later[place:]))
        if is_usable and (today - cutoff).days >= MIN_DAYS_SINCE_CUTOFF:
            return SetSafety(set_since(cutoff), cutoff, status, reason)
    return None


def write_chart(result: RecallResult, path: Path) -> None:
    """Write an SVG file with a bar for each month, and a line at what guessing can reach."""
    rows = [
        {"month": month.month, "share": month.share, "verdict": KNOWN if month.known else NOT_SHOWN}
        for month in result.months
    ]
    months = alt.X("month:O", title=None).scale(domain=[month.month for month in result.months])
    share = alt.Y("share:Q", title="Answers closer than the previous month's figure")
    share = share.scale(domain=[0, 1]).axis(format="%")
    colour = alt.Color("verdict:N", title=None).scale(domain=[KNOWN, NOT_SHOWN], range=COLOURS)
    bars = alt.Chart(alt.InlineData(rows)).mark_bar()
    bars = bars.encode(months.axis(labelAngle=-45), share, colour)
    chance = alt.Chart(alt.InlineData([{"share": CHANCE_CLOSER}])).mark_rule(strokeDash=[4, 4])
    title = alt.Title(
        result.headline, subtitle="Guessing reaches the dashed line. A low bar proves little."
    )
    chart = (bars + chance.encode(share)).properties(title=title, width=560, height=280)
    with atomic_write(path) as temporary:
        temporary.write_text(vl_convert.vegalite_to_svg(chart.to_dict()), encoding="utf-8")


def first_cutoff(question_set: QuestionSet) -> date:
    """Return the cutoff at which a set is judged."""
    return min(question.cutoff for question in question_set.questions if question.cutoff)


def _shows_no_memory(months: Sequence[MonthResult]) -> bool:
    is_whole = not any(month.errors for month in months)
    asked = sum(month.asked for month in months)
    return is_whole and asked >= MIN_LATER_FIGURES / 2 and not _beats_chance(months)


def _beats_chance(months: Sequence[MonthResult]) -> bool:
    asked = sum(month.asked for month in months)
    closer = sum(month.closer for month in months)
    twice_as_close = sum(month.twice_as_close for month in months)
    return _p_value(asked, closer, twice_as_close) <= P_VALUE_POOLED


def _p_value(asked: int, closer: int, twice_as_close: int) -> float:
    """Return the chance of doing this well with no memory, on the more striking of two counts."""
    chance_closer = binom.sf(closer - 1, asked, CHANCE_CLOSER)
    return float(min(chance_closer, binom.sf(twice_as_close - 1, asked, CHANCE_TWICE_AS_CLOSE)))
