"""Defines `quantsight questions show`, which prints one question as a model is asked it."""

from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from quantsight_tasks.cli.options import DefaultCutoff, Json, SetArgument
from quantsight_tasks.cli.printing import print_facts, print_json, print_text
from quantsight_tasks.defaults import DEFAULT_CONFIDENCE
from quantsight_tasks.errors import UserError
from quantsight_tasks.replies.numbers import format_number

if TYPE_CHECKING:
    from quantsight_tasks.prompts import Setting
    from quantsight_tasks.questions import QuestionSet
    from quantsight_tasks.records import Question

IDS_SUGGESTED = 5
TaskName = Literal["zero_shot", "context", "agentic"]


def show(
    name_or_file: SetArgument,
    id: Annotated[str, typer.Argument(help="The question's id: its sample's id in a log.")],
    setting: Annotated[TaskName, typer.Option(help="The task that asks.")] = "agentic",
    cutoff: DefaultCutoff = None,
    confidence: Annotated[float, typer.Option(help="The interval's level.")] = DEFAULT_CONFIDENCE,
    state_confidence: Annotated[
        bool, typer.Option(help="Whether the prompt names that level.")
    ] = True,
    quantiles: Annotated[
        bool, typer.Option("--quantiles", help="Ask for nine quantiles in place of an interval.")
    ] = False,
    max_iterations: Annotated[
        int | None, typer.Option(min=1, help="For agentic: rounds of search, plus the answer.")
    ] = None,
    web_search: Annotated[
        bool, typer.Option("--web-search", help="For agentic: also offer a web search.")
    ] = False,
    index: Annotated[
        str | None, typer.Option(help="For agentic: the run's index. It is not opened.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print what a model is given for one question, and apart from that, how it came out.

    The options are the task's arguments of the same names, with the same defaults.

    Example: quantsight questions show world-2026 us-federal-debt.debt.2026-07-29 --setting context
    """
    from quantsight_tasks.guards.arguments import check_quantile_setting
    from quantsight_tasks.guards.web import check_all_upcoming
    from quantsight_tasks.prompts import Setting, question_prompt
    from quantsight_tasks.questions import load_set
    from quantsight_tasks.retrieval.set_index import has_corpus
    from quantsight_tasks.solver import DEFAULT_ITERATIONS

    searches = setting == "agentic"
    if not searches and (max_iterations or web_search or index):
        raise UserError("--max-iterations, --web-search and --index need --setting agentic.")
    if not 0 < confidence < 1:
        raise UserError(f"--confidence is {confidence:g}. Give a number between 0 and 1, as 0.9.")
    if quantiles:
        check_quantile_setting(confidence, state_confidence)
    question_set = load_set(name_or_file, cutoff)
    question = _find(question_set, id)
    if web_search:
        check_all_upcoming([question])
    asked = Setting(
        confidence=confidence,
        state_confidence=state_confidence,
        with_background=setting != "zero_shot",
        search_rounds=(max_iterations or DEFAULT_ITERATIONS) - 1 if searches else 0,
        has_articles=searches and (bool(index) or not web_search or has_corpus(question_set)),
        has_web=web_search,
        quantiles=quantiles,
    )
    if asked.has_articles and not question.cutoff:
        raise UserError("A search needs the question's cutoff. Pass --cutoff or --setting context.")
    prompt, tools = question_prompt(question, asked), _tools(asked)
    outcome = _outcome(question_set, question)
    if as_json:
        print_json({"id": id, "prompt": prompt, "tools": tools, "outcome": outcome})
        return
    print_text(f"--- The prompt, in the {setting} setting ---\n{prompt}\n")
    for tool in tools:
        print_text(f"--- The tool {tool['name']} ---\n{tool['description']}")
        print_text("".join(f"  {name}: {text}\n" for name, text in tool["parameters"].items()))
    print_text("--- The outcome, which the model is never shown ---")
    facts = {name: fact for name, fact in outcome.items() if fact not in (None, "")}
    numbers = {name: format_number(fact) for name, fact in facts.items() if isinstance(fact, float)}
    print_facts(facts | numbers)


def _find(question_set: "QuestionSet", id: str) -> "Question":
    by_id = {question.id: question for question in question_set.questions}
    if id in by_id:
        return by_id[id]
    if id in question_set.dropped:
        raise UserError(f"Only an earlier edition of {question_set.name} has the question {id}.")
    alike = [one for one in by_id if id.casefold() in f"{one} {by_id[one].question}".casefold()]
    alike = alike[:IDS_SUGGESTED] or get_close_matches(id, by_id, IDS_SUGGESTED)
    hint = f"The nearest are {', '.join(alike)}" if alike else f"Its first is {next(iter(by_id))}"
    raise UserError(
        f"{question_set.name} has no question with the id {id!r}. {hint}. "
        "`quantsight questions export` lists them all."
    )


def _tools(setting: "Setting") -> list[dict[str, Any]]:
    """Return the tools on offer, as they are described to a model."""
    from inspect_ai.tool import ToolDef

    from quantsight_tasks.search_tool import search_articles

    tools: list[dict[str, Any]] = []
    if setting.search_rounds and setting.has_articles:
        tool = ToolDef(search_articles())
        parameters = {name: one.description for name, one in tool.parameters.properties.items()}
        tools.append({"name": tool.name, "description": tool.description, "parameters": parameters})
    if setting.search_rounds and setting.has_web:
        description = "(Its wording depends on the model's provider.)"
        tools.append({"name": "web_search", "description": description, "parameters": {}})
    return tools


def _outcome(question_set: "QuestionSet", question: "Question") -> dict[str, Any]:
    """Return the outcome that is scored: a stored one, or else the question's own answer."""
    from quantsight_tasks.analysis.outcomes import outcomes_beside

    outcomes = outcomes_beside(question_set.file)
    stored, held = outcomes.stored.of(question), outcomes.held.of(question)
    answer, source = (stored or question).answer, (stored or question).source
    status = "resolved" if answer is not None else "void" if stored else "pending"
    return {
        "status": status,
        "answer": answer,
        "unit": question.unit,
        "source": source,
        "resolution_date": question.resolution_date,
        "due": outcomes.schedule.due(question) if status == "pending" else None,
        "held": held.held if held and status == "pending" else "",
        "reference_lower": question.reference_lower,
        "reference_upper": question.reference_upper,
    }
