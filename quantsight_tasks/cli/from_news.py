"""Defines `quantsight questions from-news`, which has models write questions from articles."""

from pathlib import Path
from typing import Annotated, Any

import typer

from quantsight_tasks.cli import options
from quantsight_tasks.cli.printing import print_facts, reserve_stdout_for_json
from quantsight_tasks.errors import UserError
from quantsight_tasks.prices import parse_prices
from quantsight_tasks.progress import say


def from_news(
    articles: Annotated[list[Path], typer.Argument(help="Files or folders of articles.")],
    cutoff: options.Cutoff,
    until: options.Until,
    model: Annotated[str, typer.Option(help="The model that drafts, as Inspect names it.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON Lines file to write.")],
    reviewer: Annotated[
        str | None, typer.Option(help="The model that reviews. By default, the same.")
    ] = None,
    index: Annotated[
        str | None, typer.Option(help="Drop questions that this index answers by the cutoff.")
    ] = None,
    count: options.Count = 1000,
    seed: options.Seed = 0,
    log_dir: Annotated[str, typer.Option(help="Where Inspect's logs go.")] = "logs/from-news",
    field: options.Fields = None,
    date_order: options.DateOrderOption = None,
    ignore_date: options.IgnoredDates = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate the tokens and dollars, and call no model.")
    ] = False,
    max_cost: Annotated[
        float | None, typer.Option(min=0, metavar="DOLLARS", help="The most that this run spends.")
    ] = None,
    price: options.PriceOptions = None,
    as_json: options.Json = False,
) -> None:
    """Have models draft and review questions from articles published after the cutoff.

    Example: quantsight questions from-news news/ --cutoff 2025-08-31 --until 2026-01-31
    --model openai/gpt-5.4 --max-cost 20 --out my.jsonl
    """
    from quantsight_tasks.news.costs import ASSUMPTIONS, PaidModels, estimate_cost
    from quantsight_tasks.news.drafting import NewsSettings
    from quantsight_tasks.news.pipeline import REJECTED, Pipeline, candidate_articles

    options.check_window(cutoff, until, "--cutoff", "--until")
    settings = NewsSettings(cutoff, until, model, reviewer or model, index)
    models = PaidModels(settings.model, settings.reviewer, max_cost, parse_prices(price))
    reader = options.article_reader(field, date_order, pick_date=min, ignore_date=ignore_date)
    if dry_run:
        with candidate_articles(articles, reader, settings, seed) as candidates:
            estimate = estimate_cost(candidates.articles, count, settings.passages, models)
        _print(candidates.counts | estimate, as_json)
        say(ASSUMPTIONS)
        return
    pipeline = Pipeline(settings, models, count, seed, log_dir)
    with reserve_stdout_for_json(as_json):
        pipeline.prepare(out)
        with candidate_articles(articles, reader, settings, seed) as candidates:
            pipeline.run(candidates)
    _print(pipeline.write(out, candidates.counts), as_json)
    written = len(pipeline.kept)
    if pipeline.outage and written < pipeline.count:
        raise UserError(
            f"A provider failed, with {written:,} questions written: "
            f"{pipeline.outage[-300:]} Mend that and run this again; no reply is paid for twice."
        )
    if pipeline.models.is_stopped:
        message = (
            f"Another article could have passed --max-cost, so the run stopped at {written:,} "
            "questions. Run this again to go on, with a higher cap if no article was sent; no "
            "reply is paid for twice."
        )
        if not written:
            raise UserError(message)
        say(message)
    if pipeline.provider_errors:
        say("Some articles met a provider error. Run this again to retry only those.")
    if pipeline.failed_groupings:
        say("The reviewer's grouping by story is missing, so one story may be several clusters.")
    if not written:
        raise UserError(f"No question passed. The reasons are in {out.with_suffix(REJECTED)}.")


def _print(facts: dict[str, Any], as_json: bool) -> None:
    shown = {name: "unknown" if value is None else value for name, value in facts.items()}
    print_facts(facts if as_json else shown, as_json)
