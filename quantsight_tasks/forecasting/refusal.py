"""Refuses a model that is known to be contaminated, and gives the command that would be clean."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

import click
from inspect_ai.model import get_model

from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import TaskError
from quantsight_tasks.forecasting.baseline import BASELINE
from quantsight_tasks.forecasting.contamination import Knowledge, exposure, way_to_clean_set
from quantsight_tasks.questions.record import Question

# The options that belong to one set, as Inspect and our own commands spell them.
_OF_THE_SET = re.compile(r"(-T ?|--)(questions|index|cutoff)[= ]")
_TAKE_THE_NEXT_WORD = ("-T", "--questions", "--index", "--cutoff")


class Command(NamedTuple):
    """Holds a command without its set, the option that names one, and that which overrules us."""

    line: str
    set_option: str = "-T questions="
    allow_option: str = "-T allow_contaminated=true. In Python, the task takes both as arguments"


def contaminated(
    models: Mapping[str, date | None], questions: Sequence[Question]
) -> dict[str, Knowledge]:
    """Return the models that may know the outcomes, of those given with any declared cutoff.

    The baseline is never among them, since it costs nothing and is the yardstick.
    """
    today = utc_today()
    every = {
        name: Knowledge.of(name, today, day) for name, day in models.items() if name != BASELINE
    }
    return {name: one for name, one in every.items() if exposure(one, questions, today)}


def refuse_contaminated(
    models: Mapping[str, date | None], questions: Sequence[Question], command: Command
) -> None:
    """Raise a `TaskError` if any model is contaminated, with a set that suits the newest."""
    if not (found := contaminated(models, questions).values()):
        return
    today = utc_today()
    newest = max(found, key=lambda one: (one.searches_web, one.until or date.min))
    build, name = way_to_clean_set(newest, today)
    commands = filter(None, [build, f"{command.line} {command.set_option}{name}"])
    raise TaskError(
        f"{exposure(newest, questions, today)} So nothing was asked. For a clean score, run:\n"
        + "".join(f"  {line}\n" for line in commands)
        + f"To run it on these questions anyway, add {command.allow_option}."
    )


def eval_command(task: str, model: str, declared: date | None) -> Command:
    """Return the `inspect eval` that was typed, or else one that runs this task and model."""
    if _is_typed_eval():
        line = typed_command("inspect")
        # Such a file may name the old set's index, and -T overrides it.
        has_index = task == "agentic" and "--task-config" in line
        return Command(f"{line} -T index=null" if has_index else line)
    line = f"inspect eval quantsight_tasks/{task} --model {shlex.quote(model)}"
    return Command(f"{line} -T knowledge_cutoff={declared:%Y%m%d}" if declared else line)


def typed_models() -> list[str]:
    """Return the models for which `inspect eval` is making tasks. In Python they come later."""
    if not _is_typed_eval():
        return []
    named = click.get_current_context().params.get("model") or ""
    return [str(get_model()), *filter(None, map(str.strip, named.split(",")))]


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
