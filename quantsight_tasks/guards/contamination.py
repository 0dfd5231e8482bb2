"""Judges whether a model may know what happened after a question's cutoff.

A model that is known to is refused, with the command that would be clean. Every other has its
status recorded in each sample, before the first call and again after the last reply.
"""

import logging
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal, NamedTuple, Self

import click
from inspect_ai.model import get_model
from inspect_ai.solver import TaskState
from inspect_ai.tool import Tool, ToolDef

from quantsight_tasks.clock import utc_today
from quantsight_tasks.defaults import BASELINE, BASELINE_KNOWLEDGE_CUTOFF
from quantsight_tasks.errors import TaskError
from quantsight_tasks.guards.activity import (
    SUBMIT_TOOL,
    could_reach_the_web,
    models_that_replied,
    tools_called,
)
from quantsight_tasks.guards.arguments import TaskArguments
from quantsight_tasks.guards.training_cutoffs import (
    is_same_model,
    rerouted_to,
    searches_the_web,
    training_cutoff,
)
from quantsight_tasks.questions import QuestionSet, load_set, recommended_names
from quantsight_tasks.records import Question

ContaminationStatus = Literal["clean", "contaminated", "unknown"]
BUILD_COMMAND = "quantsight questions from-series"
LIVE_SET = "live-set"
LIVE_COMMAND = f"{BUILD_COMMAND} --open --due-within 14 --out {LIVE_SET}"
# A closed set needs some weeks of outcomes.
MIN_DAYS_SINCE_CUTOFF = 14

_WORST_FIRST = ("contaminated", "unknown", "clean")
# The options that belong to one set, as Inspect and our own commands spell them.
_OF_THE_SET = re.compile(r"(-T ?|--)(questions|index|cutoff)[= ]")
_TAKE_THE_NEXT_WORD = ("-T", "--questions", "--index", "--cutoff")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelKnowledge:
    """Says how far a model's knowledge reaches.

    `until` is the latest known cutoff, and `why_unknown` says why the true one may be later.
    """

    model: str
    until: date | None
    searches_web: bool = False
    why_unknown: str = ""

    @classmethod
    def of(
        cls, model: str, day: date, declared: date | None = None, served_by: Sequence[str] = ()
    ) -> Self:
        """Look up a model as it is served on a day, with the names that its replies carry.

        The latest of all their cutoffs counts. A declared one stands in for any that is unknown.
        """
        if model == BASELINE:
            declared = max(declared or BASELINE_KNOWLEDGE_CUTOFF, BASELINE_KNOWLEDGE_CUTOFF)
        asked = [model, *(name for name in served_by if not is_same_model(model, name))]
        routes = {name: rerouted_to(name, day) for name in asked}
        names = [model, *served_by, *filter(None, routes.values())]
        cutoffs = {name: training_cutoff(name) for name in names}
        until = max(filter(None, (declared, *cutoffs.values())), default=None)
        latest = next((name for name in names if until and cutoffs[name] == until), model)
        undated = [name for name in routes.values() if name and not cutoffs[name]]
        retired = [name for name, to in routes.items() if to != name and not cutoffs.get(to or "")]
        why_unknown = ""
        # A date that was declared for a retired name says nothing of the model that replaced it.
        if retired:
            why_unknown = (
                f"{retired[0]} is retired, and a newer model is reported to answer in its place, "
                "so its contamination is recorded as unknown. Ask for a current model by name."
            )
        elif undated and not declared:
            why_unknown = (
                f"The training cutoff of {_named(model, undated[0])} is not known, so its "
                "contamination is recorded as unknown. Declare it with -T knowledge_cutoff="
                f"YYYYMMDD, or in a sweep with --knowledge-cutoff {model}=YYYY-MM-DD."
            )
        return cls(_named(model, latest), until, any(map(searches_the_web, names)), why_unknown)

    def status(self, question: Question, today: date) -> ContaminationStatus:
        """Judge a forecast of this question that is made today."""
        if question.is_upcoming(today):
            return "clean"
        return self.status_of_past(question.cutoff, question.resolution_date)

    def status_of_past(
        self, cutoff: date | None, resolution_date: date | None
    ) -> ContaminationStatus:
        """Judge a forecast that is made after the measured period began."""
        if self.searches_web:
            return "contaminated"
        if self.until and cutoff:
            if self.until > cutoff:
                return "contaminated"
            return "unknown" if self.why_unknown else "clean"
        if self.until and resolution_date and resolution_date <= self.until:
            return "contaminated"
        return "unknown"


def _contamination_warning(
    knowledge: ModelKnowledge, questions: Sequence[Question], today: date
) -> str | None:
    """Return what to tell the user before the first call, or None if every question is clean."""
    if cause := _exposure(knowledge, questions, today):
        build, name = way_to_clean_set(knowledge, today)
        remedy = f"build a set with `{build}`" if build else f"use -T questions={name}"
        return f"{cause} For a clean score, {remedy}."
    statuses = [knowledge.status(question, today) for question in questions]
    if "unknown" not in statuses:
        return None
    return knowledge.why_unknown or (
        f"{statuses.count('unknown'):,} questions have no cutoff, so their contamination is "
        "recorded as unknown. Add a cutoff column, or pass -T cutoff=YYYYMMDD."
    )


def _exposure(knowledge: ModelKnowledge, questions: Sequence[Question], today: date) -> str | None:
    """Say how a model may know the outcomes, or return None if no question is contaminated."""
    exposed = [one for one in questions if knowledge.status(one, today) == "contaminated"]
    if not exposed:
        return None
    share = f"{len(exposed):,} of the set's {len(questions):,} questions"
    if knowledge.searches_web:
        return f"{knowledge.model} searches the web, where it can look up {share}."
    if cutoffs := [question.cutoff for question in exposed if question.cutoff]:
        limit = f"the cutoff, {min(cutoffs)}"
    else:
        limit = f"the first outcome, {min(filter(None, (q.resolution_date for q in exposed)))}"
    return (
        f"{knowledge.model} has knowledge up to {knowledge.until}, which is after {limit}, "
        f"so it is contaminated on {share}."
    )


def way_to_clean_set(knowledge: ModelKnowledge, today: date) -> tuple[str | None, str]:
    """Return the command that builds a clean set, or None for a bundled one, and the set's name."""
    for one in map(load_set, recommended_names()):
        if all(knowledge.status(question, today) == "clean" for question in one.questions):
            return None, one.name
    until = None if knowledge.searches_web or knowledge.why_unknown else knowledge.until
    if not until or (today - until).days < MIN_DAYS_SINCE_CUTOFF:
        return LIVE_COMMAND, LIVE_SET
    return build_command(until), set_since(until)


def set_since(cutoff: date) -> str:
    """Return the folder that we suggest for a new set with this cutoff."""
    return f"since-{cutoff}"


def build_command(cutoff: date) -> str:
    return f"{BUILD_COMMAND} --cutoff {cutoff} --out {set_since(cutoff)}"


def _named(model: str, answering: str) -> str:
    return model if is_same_model(model, answering) else f"{model} (answered by {answering})"


def worst_status(statuses: Iterable[str]) -> str:
    """Return the status of a run whose forecasts have these."""
    return min(statuses, key=_WORST_FIRST.index)


class ContaminationCheck:
    """Judges the models and the samples of one task, and gives each warning once.

    A sample that calls any tool but the `safe_tools` can't be known to be clean.
    """

    def __init__(
        self,
        task: str,
        arguments: TaskArguments,
        question_set: QuestionSet,
        safe_tools: Iterable[Tool],
    ) -> None:
        self._task, self._is_allowed = task, arguments.allow_contaminated
        self._declared, self._is_revised = arguments.knowledge_cutoff, question_set.history_revised
        self._questions = {question.id: question for question in question_set.questions}
        # With their descriptions, since anyone's search may take our name.
        self._safe = {(tool.name, tool.description) for tool in map(ToolDef, safe_tools)}
        self._judged: set[ModelKnowledge] = set()
        self._warnings: set[str | None] = {None}

    def refuse(self, *models: str) -> None:
        """Raise a `TaskError` if any of these is contaminated, unless the task allows that."""
        if models and not self._is_allowed:
            command = eval_command(self._task, models[0], self._declared)
            declared = dict.fromkeys(models, self._declared)
            refuse_contaminated(declared, list(self._questions.values()), command)

    def refuse_command_line_models(self) -> None:
        """Check the models that `inspect eval` names, before an index is built for them.

        In Python they are known only once the run starts, when the monitor calls `refuse`.
        """
        if _is_typed_eval():
            named = click.get_current_context().params.get("model") or ""
            self.refuse(str(get_model()), *filter(None, map(str.strip, named.split(","))))

    def record(self, state: TaskState) -> None:
        """Write a sample's contamination into its metadata, going by its replies so far."""
        model, today = str(state.model), utc_today()
        served_by = models_that_replied(model)
        knowledge = ModelKnowledge.of(model, today, self._declared, served_by)
        if could_reach_the_web():
            knowledge = replace(knowledge, searches_web=True)
        elif why_unknown := self._why_unknown(model):
            knowledge = replace(knowledge, why_unknown=knowledge.why_unknown or why_unknown)
        if knowledge not in self._judged:
            self._judged.add(knowledge)
            warning = _contamination_warning(knowledge, list(self._questions.values()), today)
            if warning not in self._warnings:
                self._warnings.add(warning)
                logger.warning(warning)
        until = None if knowledge.why_unknown else knowledge.until
        state.metadata["knowledge_cutoff"] = str(until) if until else None
        state.metadata["served_by"] = served_by
        if question := self._questions.get(str(state.sample_id)):
            state.metadata["contamination"] = knowledge.status(question, today)

    def _why_unknown(self, model: str) -> str:
        """Return why the current sample can't be clean, whatever its model's training."""
        if self._is_revised:
            return (
                "This set shows figures that may have been revised after its cutoff, so its "
                "contamination is recorded as unknown. Build it again without --allow-revised."
            )
        for tool in tools_called():
            if tool.name != SUBMIT_TOOL and (tool.name, tool.description) not in self._safe:
                return (
                    f"{model} called the tool {tool.name}, which may reach the web, so the "
                    "contamination of those samples is recorded as unknown."
                )
        return ""


class CommandLine(NamedTuple):
    """Holds a command without its set, the option that names one, and that which overrules us."""

    line: str
    set_option: str = "-T questions="
    allow_option: str = "-T allow_contaminated=true. In Python, the task takes both as arguments"


def contaminated(
    models: Mapping[str, date | None], questions: Sequence[Question]
) -> dict[str, ModelKnowledge]:
    """Return the models that may know the outcomes, of those given with any declared cutoff.

    The baseline is never among them, since it costs nothing and is the yardstick.
    """
    today, names = utc_today(), [name for name in models if name != BASELINE]
    every = {name: ModelKnowledge.of(name, today, models[name]) for name in names}
    return {name: one for name, one in every.items() if _exposure(one, questions, today)}


def refuse_contaminated(
    models: Mapping[str, date | None], questions: Sequence[Question], command: CommandLine
) -> None:
    """Raise a `TaskError` if any model is contaminated, with a set that suits the newest."""
    if not (found := contaminated(models, questions).values()):
        return
    today = utc_today()
    newest = max(found, key=lambda one: (one.searches_web, one.until or date.min))
    build, name = way_to_clean_set(newest, today)
    commands = filter(None, [build, f"{command.line} {command.set_option}{name}"])
    raise TaskError(
        f"{_exposure(newest, questions, today)} So nothing was asked. For a clean score, run:\n"
        + "".join(f"  {line}\n" for line in commands)
        + f"To run it on these questions anyway, add {command.allow_option}."
    )


def eval_command(task: str, model: str, declared: date | None) -> CommandLine:
    """Return the `inspect eval` that was typed, or else one that runs this task and model."""
    if _is_typed_eval():
        line = typed_command("inspect")
        # Such a file may name the old set's index, and -T overrides it.
        has_index = task == "agentic" and "--task-config" in line
        return CommandLine(f"{line} -T index=null" if has_index else line)
    line = f"inspect eval quantsight_tasks/{task} --model {shlex.quote(model)}"
    return CommandLine(f"{line} -T knowledge_cutoff={declared:%Y%m%d}" if declared else line)


def typed_command(program: str) -> str:
    """Return the command line of this process, without the options that belong to its set."""
    words, options = iter(map(shlex.quote, sys.argv[1:])), [program]
    for word in words:
        option = f"{word} {next(words, '')}" if word in _TAKE_THE_NEXT_WORD else word
        if not _OF_THE_SET.match(option.replace("'", "")):
            options.append(option)
    return " ".join(options)


def _is_typed_eval() -> bool:
    context = click.get_current_context(silent=True)
    if not context or context.find_root().command.name != "inspect":
        return False
    return context.command.name in ("eval", "eval-set")
