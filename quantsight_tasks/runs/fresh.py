"""Finds or builds the set that is clean for a sweep's models, going by a test of their memory.

The choice is stored beside the logs, so that a later day's figures never move a sweep to other
questions, or change the arguments by which Inspect knows its runs.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from quantsight_tasks import upgrade
from quantsight_tasks.analysis.logs import Log, find_logs
from quantsight_tasks.clock import utc_today
from quantsight_tasks.defaults import BASELINE, BASELINE_KNOWLEDGE_CUTOFF, DEFAULT_SET
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_json
from quantsight_tasks.guards.arguments import read_day
from quantsight_tasks.guards.contamination import (
    LIVE_COMMAND,
    LIVE_SET,
    MIN_DAYS_SINCE_CUTOFF,
    ModelKnowledge,
    set_since,
)
from quantsight_tasks.guards.monitor import load_model
from quantsight_tasks.prices import Prices
from quantsight_tasks.progress import say
from quantsight_tasks.questions import QUESTIONS_FILE, QuestionSet, load_set, recommended_names
from quantsight_tasks.recall.building import QUANTITIES, refreshed_figures
from quantsight_tasks.recall.results import CAVEAT, RecallResult, first_cutoff
from quantsight_tasks.recall.resuming import finish_test, is_finished, result_so_far
from quantsight_tasks.recall.task import figure_to_sample, load_figures
from quantsight_tasks.runs.sweep import CostEstimate, estimate_calls, logs_on_set
from quantsight_tasks.scores import MIN_CLUSTERS
from quantsight_tasks.series.builder import build_set

CHOICE_FILE = "fresh.json"
MIN_QUESTIONS = 50

_ASK_LIVE = (
    f"Questions about the future are clean for any model. Build them with `{LIVE_COMMAND}`, and "
    f"give --questions {LIVE_SET} in place of --fresh."
)
_WAIT = f"Run this again once more figures are published; no reply is paid for twice. {_ASK_LIVE}"


class _StoredChoice(BaseModel):
    questions: str
    knowledge_cutoffs: dict[str, date | None]


@dataclass(frozen=True)
class SetChoice:
    """Holds the set of a sweep, or what a dry run can tell of it.

    Attributes:
        questions: The set or, until that `is_decided`, the one on which the sweep is costed.
        is_decided: Whether the set is chosen, and known to be clean for every model.
        note: The same in words.
        knowledge_cutoffs: What is declared for each model's runs.
        memory_calls: At most how many questions of its memory test each model has left.
    """

    questions: str
    is_decided: bool
    note: str
    knowledge_cutoffs: dict[str, date | None] = field(default_factory=dict)
    memory_calls: dict[str, int] = field(default_factory=dict)

    def memory_costs(self, prices: Prices) -> list[CostEstimate]:
        """Return the cost of what is left of each memory test."""
        prompt = str(figure_to_sample(load_figures()[0]).input)
        return [
            estimate_calls(model, calls, prompt, prices, f"{calls:,} calls left of the memory test")
            for model, calls in self.memory_calls.items()
        ]


class FreshSweep:
    """Chooses one set for the models, which are given with any cutoff that the user declared."""

    def __init__(self, models: dict[str, date | None], log_dir: str, data_dir: Path | None) -> None:
        """Read any earlier choice, and refuse a model that no test could clear."""
        if "://" in log_dir:
            raise UserError("--fresh keeps its set beside the logs. Give a local --log-dir.")
        self._given = {model: day for model, day in models.items() if model != BASELINE}
        self._folder, self._data_dir = Path(log_dir).resolve(), data_dir
        self._file = self._folder / CHOICE_FILE
        self._kept, self._declared = _read_choice(self._file)
        self._untested = [model for model in self._given if model not in self._declared]
        # The earliest date stands for the best that a test could show.
        self._at_best = [
            ModelKnowledge.of(model, utc_today(), day or date.min)
            for model, day in self._given.items()
        ]
        for one in self._at_best:
            if one.searches_web or one.why_unknown:
                cause = one.why_unknown or f"{one.model} can search the web."
                raise _no_clean_set(cause, _ASK_LIVE)
            cause = f"{one.model} has knowledge up to {one.until}."
            if self._kept and not _is_clean(one, first_cutoff(self._kept)):
                raise self._kept_set_error(self._kept, cause)
            if one.until and (utc_today() - one.until).days < MIN_DAYS_SINCE_CUTOFF:
                raise _no_clean_set(f"{cause} That leaves too few outcomes.", _ASK_LIVE)

    def settle(self, timeout: int, max_connections: int | None) -> SetChoice:
        """Test the models that are new here, find or build the set, and store the choice."""
        if self._kept and not self._untested:
            return self._decided(self._kept)
        # A missing key shows before any model is paid.
        names = {model: str(load_model(model)) for model in self._given}
        try:
            figures = refreshed_figures(self._data_dir, utc_today()) if self._untested else []
        except UserError as error:
            figures = load_figures()
            say(f"{error} The memory test ends in {figures[-1].month}, with the bundled figures.")
        limits = {"timeout": timeout, "max_connections": max_connections}
        tests = [
            finish_test(names[model], self._given[model], self._folder, figures, **limits)
            for model in self._untested
        ]
        say(CAVEAT)
        chosen = self._choose(tests)
        chosen = self._built(chosen) if isinstance(chosen, date) else chosen
        for model, test in zip(self._untested, tests, strict=True):
            self._declared[model] = self._to_declare(model, test, chosen)
        stored = {"questions": chosen.argument, "knowledge_cutoffs": self._declared}
        write_json(self._file, {upgrade.FORMAT_KEY: upgrade.FORMAT} | stored)
        return self._decided(chosen)

    def preview(self) -> SetChoice:
        """Say what is known so far, with no key, call, download or writing."""
        if self._kept and not self._untested:
            return self._decided(self._kept)
        figures = load_figures()
        tests = [result_so_far(m, self._given[m], self._folder, figures) for m in self._untested]
        possible = (
            one
            for one in _largest_first()
            if all(_is_clean(model, first_cutoff(one)) for model in self._at_best)
        )
        likely = self._kept or next(possible, None)
        hope = f"At best it clears {likely.name}." if likely else "A set will have to be built."
        note = f"The memory test will decide. {hope}"
        if all(map(is_finished, tests)):
            try:
                chosen = self._choose(tests)
                likely = None if isinstance(chosen, date) else chosen
                found = likely.name if likely else f"a set built with the cutoff {chosen}"
                note = f"The memory test so far points to {found}."
            except UserError as error:
                note = f"By the memory test so far: {error}"
        name = likely.argument if likely else DEFAULT_SET
        note += f" The cost is that of {name}{'' if likely else ', and no built set is larger'}."
        calls = {test.model: _calls_left(test) for test in tests}
        return SetChoice(name, False, note, memory_calls=calls)

    @cached_property
    def _logs(self) -> list[Log]:
        return find_logs(self._folder)[0]

    def _decided(self, chosen: QuestionSet) -> SetChoice:
        # A later date from the user counts, and is then noticed as a change to the runs.
        cutoffs = {
            model: max(filter(None, (day, self._declared[model])), default=None)
            for model, day in self._given.items()
        }
        cutoff = first_cutoff(chosen)
        note = (
            f"The set is {chosen.argument}: {len(chosen.questions):,} questions with the cutoff "
            f"{cutoff}. It is clean for each model, and {self._file} keeps this choice."
        )
        return SetChoice(chosen.argument, True, note, cutoffs)

    def _choose(self, tests: Sequence[RecallResult]) -> QuestionSet | date:
        """Return the set that is clean for all, or else the cutoff from which to build one."""
        for one in [self._kept] if self._kept else _largest_first():
            if not (faults := _faults(tests, first_cutoff(one))):
                return one
        if self._kept:
            raise self._kept_set_error(self._kept, faults)
        earliest = [BASELINE_KNOWLEDGE_CUTOFF]
        for test in tests:
            last_known, stated = test.last_known, _trusted_cutoff(test)
            if not (last_known or stated):
                raise _no_clean_set(
                    f"{test.model} showed no memory of any month, so the test can't tell where "
                    "its memory ends.",
                    f"If you know when its training ends, add --knowledge-cutoff {test.model}=DATE."
                    f" Without --fresh it runs, and is recorded as unknown. {_ASK_LIVE}",
                )
            if not (day := test.new_set.cutoff if test.new_set else stated):
                cause = f"{test.model} knows {last_known}, and no later month clears it."
                raise _no_clean_set(cause, _WAIT)
            earliest.append(day)
        if faults := _faults(tests, max(earliest)):
            raise _no_clean_set(f"The earliest cutoff would be {max(earliest)}. {faults}", _WAIT)
        return max(earliest)

    def _built(self, cutoff: date) -> QuestionSet:
        """Return the set with this cutoff. One that is there is replaced only if it is unused."""
        out = self._folder / set_since(cutoff)
        found = load_set(out) if (out / QUESTIONS_FILE).exists() else None
        if not (found and (_is_enough(found) or logs_on_set(self._logs, found))):
            say(f"No bundled set is clean, so one with the cutoff {cutoff} is built.")
            try:
                build_set(cutoff, utc_today(), out, data_dir=self._data_dir)
            except UserError as error:
                raise _no_clean_set(str(error), _WAIT) from error
            found = load_set(out)
        if not _is_enough(found):
            raise _no_clean_set(
                f"{out} has only {len(found.questions):,} questions, where {MIN_QUESTIONS} in "
                f"{MIN_CLUSTERS} clusters are needed.",
                f"If sources were left out, check the network or --data-dir. {_WAIT}",
            )
        return found

    def _to_declare(self, model: str, test: RecallResult, chosen: QuestionSet) -> date | None:
        """Return the cutoff to declare. A clean run that is here keeps its own, and so resumes."""
        cutoff = first_cutoff(chosen)
        for log in logs_on_set(self._logs, chosen):
            day = read_day("knowledge_cutoff", log.header.eval.task_args.get("knowledge_cutoff"))
            is_clean = _is_clean(ModelKnowledge.of(model, utc_today(), day), cutoff)
            if log.header.eval.model == test.model and is_clean and (day or _trusted_cutoff(test)):
                return day
        return test.knowledge_cutoff(test.verdict_on(cutoff)) or self._given[model]

    def _kept_set_error(self, kept: QuestionSet, cause: str) -> UserError:
        return UserError(
            f"This sweep is on {kept.name}, which is not clean for every model. {cause} Leave that "
            f"model out, or delete {self._file} to choose a set for all. The memory tests are "
            "kept, but every model is then asked the new set."
        )


def _read_choice(file: Path) -> tuple[QuestionSet | None, dict[str, date | None]]:
    if not file.exists():
        return None, {}
    try:
        upgrade.check_format(fields := json.loads(file.read_bytes()), file)
        stored = _StoredChoice.model_validate(fields)
        return load_set(stored.questions), stored.knowledge_cutoffs
    except ValueError as error:
        raise UserError(
            f"The set that {file} names can't be read. Put it back to resume, or use a new "
            f"--log-dir. The cause: {error}"
        ) from error


def _trusted_cutoff(test: RecallResult) -> date | None:
    """Return the published or declared cutoff, unless the model remembers a later month."""
    until = None if test.knowledge.why_unknown else test.knowledge.until
    return until if until and (test.last_known or "") <= f"{until:%Y-%m}" else None


def _faults(tests: Sequence[RecallResult], cutoff: date) -> str:
    """Say for which models questions with this cutoff are not clean, and why."""
    faults = []
    for test in tests:
        verdict = test.verdict_on(cutoff)
        end = test.knowledge_cutoff(verdict) or _trusted_cutoff(test)
        if verdict.status == "safe" and not end:
            faults.append(f"{test.model}: It showed no memory at all, and has no known cutoff.")
        elif verdict.status in ("not safe", "doubtful") or not end or end > cutoff:
            faults.append(f"{test.model}: {verdict.reason}")
    return " ".join(faults)


def _calls_left(test: RecallResult) -> int:
    """Count the figures with no reply, and every one that a download could add."""
    new_months = len(pd.period_range(test.months[-1].month, utc_today(), freq="M")[1:-1])
    return sum(month.errors for month in test.months) + new_months * len(QUANTITIES)


def _largest_first() -> list[QuestionSet]:
    return sorted(map(load_set, recommended_names()), key=lambda one: -len(one.questions))


def _is_clean(model: ModelKnowledge, cutoff: date) -> bool:
    return model.status_of_past(cutoff, None) == "clean"


def _is_enough(question_set: QuestionSet) -> bool:
    clusters = {question.cluster for question in question_set.questions}
    return len(question_set.questions) >= MIN_QUESTIONS and len(clusters) >= MIN_CLUSTERS


def _no_clean_set(cause: str, advice: str) -> UserError:
    return UserError(f"No clean set can be had, so no forecast was asked for. {cause}\n{advice}")
