"""Asks a model a round's questions, and pays for no call twice."""

import math
from datetime import UTC, datetime
from pathlib import Path

from inspect_ai import eval_set, task_with
from inspect_ai.model import CachePolicy

from quantsight_tasks.analysis.forecasts import read_forecasts
from quantsight_tasks.analysis.logs import Log
from quantsight_tasks.authoring.series.history import cause_of
from quantsight_tasks.errors import UserError
from quantsight_tasks.forecasting.baseline import BASELINE
from quantsight_tasks.forecasting.contamination import worst_status
from quantsight_tasks.forecasting.disk import watching_disk
from quantsight_tasks.forecasting.inputs import TASK_VERSION
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.league.settings import Entrant, Settings
from quantsight_tasks.league.spending import CAP_REACHED, Purse
from quantsight_tasks.prices import Price, price_of
from quantsight_tasks.progress import say
from quantsight_tasks.questions.record import content_hash
from quantsight_tasks.questions.rounds import Entry, Round, entrants_of, read_rounds
from quantsight_tasks.running.estimate import estimate_runs
from quantsight_tasks.running.sweep import Run, make_task
from quantsight_tasks.scoring.quantiles import nine_values

# A provider that is down holds up the other entrants, and the next run tries it again anyway.
_PATIENCE = {"max_retries": 3, "retry_attempts": 2, "timeout": 1800}
_FREE = Price(0, 0, 0, 0)


def ask_all(league: Path, round: Round, settings: Settings) -> list[str]:
    """Enter each model that an open round lacks, and return what failed."""
    entered, known, failures = round.entries(), entrants_of(read_rounds(league)), []
    for entrant in settings.entrants:
        earlier, stored = known.get(entrant.name.casefold()), entered.get(entrant.name)
        try:
            if earlier and (earlier.name, earlier.kind) != (entrant.name, "model"):
                raise UserError(f"the name is taken by {earlier.name}; give it another")
            # An entry that counts its errors gets another try at those questions.
            if not stored or (
                entrant.count_errors and len(stored.quantiles) < len(round.questions)
            ):
                _check_open(round, datetime.now(UTC))
                entry = _ask(round, entrant, league.resolve() / "logs", settings.dollars_a_round)
                _check_open(round, entry.made_at)
                if not stored or len(entry.quantiles) > len(stored.quantiles):
                    round.enter(entry)
        except Exception as error:  # A provider's client can fail in any way at all.
            failures.append(f"Entrant {entrant.name}: {cause_of(error)}")
    return failures


def _check_open(round: Round, now: datetime) -> None:
    if not round.is_open(now):
        raise UserError("the deadline passed before it had finished")


def _ask(round: Round, entrant: Entrant, log_root: Path, cap: float) -> Entry:
    """Return a model's entry, or raise a `UserError` that says why it has none yet."""
    if entrant.web_search and round.terms.timing == "replay":
        raise UserError("a web search could find the outcomes of a replayed round")
    purse = Purse(log_root / round.folder.name / "spent.txt", cap)
    log_dir = str(log_root / round.folder.name / text_hash(entrant.name, 8))
    effort = None if entrant.effort == "default" or entrant.model == BASELINE else entrant.effort
    run = Run(entrant.model, effort, entrant.task, quantiles=True)
    price = price_of(entrant.model, entrant.prices)
    if cap < math.inf:
        (estimate,) = estimate_runs([run], round.questions, log_dir, entrant.prices)
        if not estimate.dollars:
            raise UserError("the cap needs its price; add price = [IN, OUT] in league.toml")
        needed = estimate.dollars.low - sum(purse.paid[entrant.name].values())
        if needed > purse.left():
            raise UserError(f"it would cost at least ${needed:,.2f}, so {CAP_REACHED}")
    web = {"web_search": True} if entrant.web_search else {}
    task = make_task(
        run,
        str(round.folder),
        entrant.max_tokens,
        label=entrant.name,
        allow_contaminated=round.terms.timing == "replay",
        **web,
    )
    paying = purse.paying_for(entrant.name, price or _FREE, len(round.questions), task.solver)
    scopes = {"entrant": entrant.name, "round": content_hash(round.questions)}
    with watching_disk(log_dir):
        _, (log,) = eval_set(
            task_with(task, solver=paying),
            log_dir,
            model=None,
            log_dir_allow_dirty=True,
            # A log keeps whole samples, and the cache keeps the calls of those that were cut off.
            cache=CachePolicy(expiry="2W", scopes=scopes),
            **_PATIENCE,  # type: ignore[arg-type]
        )
    if log.error:
        raise UserError(log.error.message[:1000])
    forecasts = read_forecasts(Log(log.location, log, 0), count_errors=True)
    errors = [one.sample.error for one in forecasts if one.sample.error]
    if any(CAP_REACHED in error for error in errors):
        raise UserError(CAP_REACHED)
    if errors:
        cause = f"{len(errors):,} of its questions ended in an error: {errors[0][:300]}"
        if not entrant.count_errors or len(errors) == len(forecasts):
            raise UserError(cause)
        say(f"{entrant.name} is entered, although {cause}")
    sent = next((one.record.reasoning_effort for one in forecasts if not one.sample.error), None)
    settings = [run.model, run.task, sent and f"{sent} effort", web and "web search"]
    return Entry(
        name=entrant.name,
        kind="model",
        note=", ".join([*(str(one) for one in settings if one), f"task version {TASK_VERSION}"]),
        made_at=datetime.now(UTC),
        contamination=worst_status(one.record.contamination for one in forecasts),
        quantiles={f.question.id: nine_values(f.quantiles) for f in forecasts if f.quantiles},
        dollars=purse.paid[entrant.name] if price else {},
    )
