"""Plans the paper's experiments, estimates their cost, and runs them as one Inspect eval set."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from inspect_ai import Task, eval_set, task_with
from inspect_ai.log import EvalLog, list_eval_logs
from inspect_ai.model import GenerateConfig

from quantsight_tasks.agentic import agentic
from quantsight_tasks.analysis.logs import Log, LoggedSample, find_logs, read_runs
from quantsight_tasks.context import context
from quantsight_tasks.defaults import BASELINE, DEFAULT_EFFORT
from quantsight_tasks.errors import UserError
from quantsight_tasks.guards.effort import has_effort
from quantsight_tasks.guards.monitor import load_model, watching_disk
from quantsight_tasks.prices import CHARACTERS_PER_TOKEN, Prices, dollars_for, price_of, tokens_of
from quantsight_tasks.progress import say
from quantsight_tasks.prompts import SEARCHES_PER_ROUND, Setting, question_prompt
from quantsight_tasks.questions import QuestionSet, edition_text
from quantsight_tasks.records import Question, content_hash
from quantsight_tasks.retrieval.news_index import NEWS_OFF, uses_news
from quantsight_tasks.retrieval.set_index import open_index
from quantsight_tasks.solver import DEFAULT_ITERATIONS
from quantsight_tasks.task import TASK_VERSION
from quantsight_tasks.zero_shot import zero_shot

_TASK_FUNCTIONS: Mapping[str, Callable[..., Task]] = {
    "zero_shot": zero_shot,
    "context": context,
    "agentic": agentic,
}
# What each experiment changes from the main result.
EXPERIMENTS: Mapping[str, list[dict[str, Any]]] = {
    "main": [{}],
    "settings": [{"task": task} for task in _TASK_FUNCTIONS],
    "effort": [{"task": "context", "effort": effort} for effort in ("low", "medium", "high")],
    "confidence": [{"task": "context", "confidence": level} for level in (0.8, 0.9, 0.95)],
    "inherent": [{}, {"state_confidence": False}],
}
# These vary the level of the interval, of which quantiles give four at once.
INTERVAL_EXPERIMENTS = ("confidence", "inherent")
_RETRIES = 3


class Range(NamedTuple):
    low: float
    high: float


# What an estimate assumes until there is a trial.
_REPLY_TOKENS = Range(100, 600)
_REASONING_TOKENS_BY_EFFORT = {
    "minimal": Range(0, 300),
    "low": Range(100, 1_500),
    "medium": Range(300, 4_000),
    "high": Range(500, 8_000),
    "xhigh": Range(1_000, 16_000),
    None: Range(0, 4_000),
}
_SEARCH_ROUNDS = Range(1, DEFAULT_ITERATIONS - 1)
_SEARCHES_A_ROUND = Range(1, SEARCHES_PER_ROUND)
_TOKENS_A_SEARCH = Range(600, 1_600)
_TOOL_TOKENS = 150
_MIN_TRIAL_SAMPLES = 2


@dataclass(frozen=True)
class PlannedRun:
    """Describes a run of one model on one task."""

    model: str
    effort: str | None
    task: str = "agentic"
    confidence: float = 0.9
    state_confidence: bool = True
    quantiles: bool = False


@dataclass(frozen=True)
class CostEstimate:
    """Holds what a run will use, or all of a model's. `dollars` is None if the price is unknown."""

    model: str
    input_tokens: Range
    output_tokens: Range
    dollars: Range | None
    basis: str


@dataclass(frozen=True)
class Sweep:
    """Holds what the runs of a sweep share.

    `cutoff` and `index` are each in one spelling, since `eval_set` tells runs apart by them.

    Attributes:
        knowledge_cutoffs: Each of its models, with the end of its training data if that is given.
        contaminated: The models that are run although they are contaminated.
    """

    question_set: QuestionSet
    cutoff: str | None
    index: str | None
    log_dir: str
    max_tokens: int | None
    knowledge_cutoffs: Mapping[str, date | None]
    contaminated: Collection[str]

    @cached_property
    def earlier_logs(self) -> list[Log]:
        """Return the logs on this set that the folder held before the sweep."""
        return logs_on_set(find_logs(self.log_dir)[0], self.question_set)


def plan_runs(
    models: Iterable[str], experiments: Iterable[str], effort: str | None, quantiles: bool = False
) -> dict[PlannedRun, list[str]]:
    """Return each run once, with the experiments that need it."""
    plan: dict[PlannedRun, list[str]] = {}
    for model, experiment in product(models, experiments):
        for changes in EXPERIMENTS[experiment]:
            run = replace(PlannedRun(model, effort, quantiles=quantiles), **changes)
            served = plan.setdefault(replace(run, effort=None) if model == BASELINE else run, [])
            if experiment not in served:
                served.append(experiment)
    return plan


def check_unchanged(sweep: Sweep, *, with_index: bool) -> None:
    """Raise a `UserError` if the folder's runs would be paid for again instead of resumed."""
    question_set, questions = sweep.question_set, sweep.question_set.argument
    logs = sweep.earlier_logs
    questions_hash = content_hash(question_set.questions)
    name, edition = question_set.name, question_set.edition
    if log := next((log for log in logs if log.edition != edition), None):
        raise UserError(
            f"{sweep.log_dir} holds a run on {name} ({edition_text(log.edition)}), {log.name}, "
            f"but this sweep is on {name} ({edition_text(edition)}). "
            "Runs on different editions are never ranked together. Use a new --log-dir."
        )
    index = open_index(question_set, sweep.index) if with_index else None
    # A folder may hold runs both with a set's news and without, and either may be added to. But
    # a model with only the other kind would be paid for again.
    now = index.manifest.content_hash if index and not sweep.index else None
    begun = {log.header.eval.model for log in logs if now and log.record.index_hash == now}
    for log in logs:
        spec, arguments = log.header.eval, log.header.eval.task_args
        if log.task not in _TASK_FUNCTIONS or arguments["cutoff"] != sweep.cutoff:
            continue
        if spec.task_version != TASK_VERSION:
            raise _changed("The task version", log)
        if log.record.questions_hash != questions_hash:
            raise _changed(questions, log)
        is_same_place = log.task == "agentic" and arguments.get("index") == sweep.index
        searched = log.record.index_hash if is_same_place else None
        is_swept = spec.model in sweep.knowledge_cutoffs
        is_settled = log.header.status == "success" and (spec.model in begun if is_swept else begun)
        if index and searched and searched != index.manifest.content_hash and not is_settled:
            has_news = not sweep.index and uses_news(question_set)
            way_back = f" If it was run without the fetched news, set {NEWS_OFF} to go on with it."
            what = f"The index {sweep.index or 'of ' + questions}"
            raise _changed(what, log, way_back if has_news else "")
        declared = sweep.knowledge_cutoffs.get(spec.model)
        if is_swept and arguments["knowledge_cutoff"] != (declared and str(declared)):
            raise _changed(f"The knowledge cutoff of {spec.model}", log)


def run_sweep(
    sweep: Sweep,
    runs: Iterable[PlannedRun],
    limit: int | None,
    timeout: int,
    max_connections: int | None,
) -> list[EvalLog]:
    """Make or finish every run, and return the header of each one's log.

    `timeout` is in seconds, for a request with its retries.
    """
    tasks = {run: _task(sweep, run) for run in _distinct(runs)}
    _warn_of_other_token_limits(sweep, tasks)
    # Inspect would take a log for an earlier attempt at its rescored copy, and delete it.
    has_copies = any("-scored" in file.name for file in list_eval_logs(sweep.log_dir))
    with watching_disk(sweep.log_dir):
        _, logs = eval_set(
            list(tasks.values()),
            sweep.log_dir,
            model=None,
            limit=limit,
            retry_attempts=_RETRIES,
            retry_cleanup=not has_copies,
            log_dir_allow_dirty=True,
            max_connections=max_connections,
            timeout=timeout,
            attempt_timeout=timeout,
        )
    return logs


def make_task(run: PlannedRun, questions: str, max_tokens: int | None, **arguments: Any) -> Task:
    """Return a run's task with its model, and with any further arguments of that task."""
    task = _TASK_FUNCTIONS[run.task](
        questions=questions,
        confidence=run.confidence,
        state_confidence=run.state_confidence,
        quantiles=run.quantiles,
        effort=run.effort or "default",
        **arguments,
    )
    limit = None if run.model == BASELINE else max_tokens
    return task_with(task, model=load_model(run.model), config=GenerateConfig(max_tokens=limit))


def estimate_cost(
    runs: Sequence[PlannedRun], questions: Sequence[Question], log_dir: str, prices: Prices
) -> tuple[list[CostEstimate], str | None]:
    """Return each model's estimate, and what is assumed of runs with no trial in `log_dir`."""
    trials, by_model, guessed = _trials(log_dir), defaultdict(list), []
    for run in runs:
        trial = trials.get((run.model, run.task, run.effort or "default", run.quantiles), [])
        by_model[run.model].append(estimate := _estimate(run, questions, trial, prices))
        if estimate.basis == "assumptions":
            guessed.append(run)
    return list(map(_total, by_model.values())), _assumptions(guessed) if guessed else None


def estimate_calls(model: str, calls: int, prompt: str, prices: Prices, basis: str) -> CostEstimate:
    """Return the cost of single calls with prompts like this one, at the provider's own effort."""
    read = round(calls * len(prompt) / CHARACTERS_PER_TOKEN)
    each = _sum([_REPLY_TOKENS, _REASONING_TOKENS_BY_EFFORT[None]])
    written = Range(calls * each.low, calls * each.high)
    price = price_of(model, prices)
    dollars = Range(*(dollars_for(price, read, end) for end in written)) if price else None
    return CostEstimate(model, Range(read, read), written, dollars, basis)


def logs_on_set(logs: Iterable[Log], question_set: QuestionSet) -> list[Log]:
    """Return those of our logs that were run on this set."""
    ours, questions = (log for log in logs if log.is_ours), question_set.argument
    return [log for log in ours if log.header.eval.task_args.get("questions") == questions]


def _changed(what: str, log: Log, advice: str = "") -> UserError:
    return UserError(f"{what} has changed since {log.name} was run. Use a new --log-dir.{advice}")


def _distinct(runs: Iterable[PlannedRun]) -> list[PlannedRun]:
    """Return the runs, with one in place of those that differ in an effort their model lacks."""
    distinct = []
    for run in runs:
        if run.effort not in (None, DEFAULT_EFFORT) and not has_effort(load_model(run.model)):
            say(f"{run.model} has no reasoning effort, so none of its runs is at {run.effort}.")
            run = replace(run, effort=DEFAULT_EFFORT)
        distinct.append(run)
    return list(dict.fromkeys(distinct))


def _task(sweep: Sweep, run: PlannedRun) -> Task:
    arguments: dict[str, Any] = {"index": sweep.index} if run.task == "agentic" else {}
    if declared := sweep.knowledge_cutoffs[run.model]:
        arguments["knowledge_cutoff"] = str(declared)
    # An argument changes a run's identity, so a clean model is not asked again for this option.
    if run.model in sweep.contaminated:
        arguments["allow_contaminated"] = True
    questions = sweep.question_set.argument
    return make_task(run, questions, sweep.max_tokens, cutoff=sweep.cutoff, **arguments)


def _warn_of_other_token_limits(sweep: Sweep, tasks: Mapping[PlannedRun, Task]) -> None:
    """Say which runs are paid for again, as Inspect resumes only a log of the same `max_tokens`."""
    limits: dict[PlannedRun, set[int | None]] = defaultdict(set)
    for log in sweep.earlier_logs:
        if log.task in _TASK_FUNCTIONS:
            model, arguments = log.header.eval.model, log.header.eval.task_args
            effort = None if arguments.get("effort") == "default" else arguments.get("effort")
            level = arguments["confidence"], arguments["state_confidence"]
            run = PlannedRun(model, effort, log.task, *level, arguments.get("quantiles", False))
            limits[run].add(log.header.plan.config.max_tokens)
    for run, task in tasks.items():
        if run in limits and task.config.max_tokens not in limits[run]:
            say(
                f"{run.model} on {run.task} was run here with another --max-tokens, so this is a "
                "new run, and every question is asked again."
            )


def _trials(log_dir: str) -> dict[tuple[str, str, str, bool], list[LoggedSample]]:
    """Return the paid samples in a folder, by model, task, effort and kind of forecast."""
    trials: dict[tuple[str, str, str, bool], list[LoggedSample]] = defaultdict(list)
    # A log that can't be ranked is no guide either.
    for run in read_runs(find_logs(log_dir)[0], count_errors=True)[0]:
        if not (spec := run.log.header.eval).solver:
            quantiles = run.samples[0].record.asks_quantiles
            # As it was asked for, since a model without the setting was sent none.
            effort = run.config.reasoning_effort or spec.task_args.get("effort", "default")
            paid = (one for one in run.samples if one.model_usage and not one.error)
            trials[spec.model, run.log.task, effort, quantiles] += paid
    return trials


def _estimate(
    run: PlannedRun, questions: Sequence[Question], trial: Sequence[LoggedSample], prices: Prices
) -> CostEstimate:
    has_trial = len(trial) >= _MIN_TRIAL_SAMPLES
    if run.model == BASELINE:
        basis, each = "free", [Range(0, 0), Range(0, 0)]
    elif has_trial:
        used = zip(*(tokens_of(one.usage) for one in trial), strict=True)
        basis, each = f"a trial of {len(trial):,} samples", list(map(_mean_range, used))
    else:
        basis, each = "assumptions", _assumed_tokens(run, questions)
    inputs, outputs = (Range(*(round(n * len(questions)) for n in one)) for one in each)
    price, dollars = price_of(run.model, prices), None
    if price and has_trial:
        costs = _mean_range([one.cost(prices, date.today()) for one in trial])
        dollars = Range(*(cost * len(questions) for cost in costs))
    elif price:
        dollars = Range(*(dollars_for(price, *end) for end in zip(inputs, outputs, strict=True)))
    return CostEstimate(run.model, inputs, outputs, dollars, basis)


def _total(own: Sequence[CostEstimate]) -> CostEstimate:
    """Add up the estimates of one model's runs."""
    return CostEstimate(
        model=own[0].model,
        input_tokens=_sum(one.input_tokens for one in own),
        output_tokens=_sum(one.output_tokens for one in own),
        dollars=own[0].dollars and _sum(one.dollars for one in own if one.dollars),
        basis=", ".join(dict.fromkeys(one.basis for one in own)),
    )


def _assumed_tokens(run: PlannedRun, questions: Sequence[Question]) -> list[Range]:
    """Return one sample's input and output tokens."""
    searches = run.task == "agentic"
    level = run.confidence, run.state_confidence
    setting = Setting(*level, run.task != "zero_shot", int(searches), quantiles=run.quantiles)
    characters = statistics.fmean(len(question_prompt(q, setting)) for q in questions)
    prompt = characters / CHARACTERS_PER_TOKEN + (_TOOL_TOKENS if searches else 0)
    written = _sum([_REPLY_TOKENS, _REASONING_TOKENS_BY_EFFORT[run.effort]])
    inputs, outputs = [], []
    for end in (0, 1):
        rounds = _SEARCH_ROUNDS[end] if searches else 0
        added_by_a_round = _SEARCHES_A_ROUND[end] * _TOKENS_A_SEARCH[end] + _REPLY_TOKENS[end]
        # Every call sends the earlier rounds again.
        inputs.append((rounds + 1) * (prompt + added_by_a_round * rounds / 2))
        outputs.append((rounds + 1) * written[end])
    return [Range(*inputs), Range(*outputs)]


def _mean_range(values: Sequence[float]) -> Range:
    """Return the 95% interval of the mean."""
    from scipy.special import stdtrit

    error = statistics.stdev(values) / math.sqrt(len(values))
    mean, margin = statistics.fmean(values), float(stdtrit(len(values) - 1, 0.975)) * error
    return Range(max(mean - margin, 0), mean + margin)


def _assumptions(runs: Sequence[PlannedRun]) -> str:
    efforts = dict.fromkeys(run.effort for run in runs)
    reasoning = ", ".join(
        f"{_span(_REASONING_TOKENS_BY_EFFORT[effort])} at {effort or 'the default'} effort"
        for effort in efforts
    )
    return (
        f"A token is {CHARACTERS_PER_TOKEN} characters. A call writes {_span(_REPLY_TOKENS)} "
        f"tokens and reasons for {reasoning}. An agentic sample makes {_span(_SEARCH_ROUNDS)} "
        f"rounds of {_span(_SEARCHES_A_ROUND)} searches, each returning {_span(_TOKENS_A_SEARCH)} "
        "tokens. A trial with --limit 20 in the same --log-dir replaces these guesses."
    )


def _sum(ranges: Iterable[Range]) -> Range:
    return Range(*map(sum, zip(*ranges, strict=True)))


def _span(values: Range) -> str:
    return f"{values.low:,.0f} to {values.high:,.0f}"
