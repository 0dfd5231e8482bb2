"""Makes the recall task's questions from the catalogue's series.

`python -m quantsight_tasks.recall.building DATA_DIR` rewrites the bundled ones.

The quantities are ones that move unpredictably from month to month. With a smooth or seasonal one,
such as a price index, anybody could beat the previous month's figure without remembering anything.
"""

import sys
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from quantsight_tasks.clock import utc_today
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.dates import MONTH_NAMES
from quantsight_tasks.recall.task import FIGURES_FILE, MonthlyFigure, load_figures, save_figures
from quantsight_tasks.series.figures import Series, rounded
from quantsight_tasks.series.history import History
from quantsight_tasks.series.manifest import Origin, provenance

FIRST_MONTH = "2025-01"
# A mean of daily prices needs this many trading days.
MIN_DAYS = 15


class Quantity(NamedTuple):
    """Names a series of the catalogue, and words the question about one of its months."""

    name: str
    series: str
    question: str
    unit: str


class MonthlyTable(NamedTuple):
    """Holds the quantities' histories, a row a month, and the copy that each was read from."""

    figures: pd.DataFrame
    sources: dict[str, str]


QUANTITIES = (
    Quantity(
        "sp500",
        "sp500.average",
        "What was the average daily close of the S&P 500 index in {month}?",
        "index points",
    ),
    Quantity(
        "gold",
        "gold.price",
        "What was the average price of gold in {month}, according to the World Bank?",
        "US dollars per troy ounce",
    ),
    Quantity(
        "brent",
        "oil-prices.brent",
        "What was the average spot price of Brent crude oil in {month}, according to the US "
        "Energy Information Administration?",
        "US dollars per barrel",
    ),
    Quantity(
        "natural-gas",
        "natural-gas.henry-hub",
        "What was the average Henry Hub spot price of natural gas in {month}, according to the US "
        "Energy Information Administration?",
        "US dollars per million Btu",
    ),
    Quantity(
        "treasury-yield",
        "us-10y-yield.yield",
        "What was the average yield of the 10-year US Treasury note in {month}?",
        "percent",
    ),
    Quantity(
        "yen",
        "exchange-rates.per-dollar-japanese-yen",
        "What was the average exchange rate of the Japanese yen to the US dollar in {month}?",
        "yen per US dollar",
    ),
    Quantity(
        "eggs",
        "us-consumer-prices.price-a-dozen-large-eggs",
        "What was the average price of a dozen large Grade A eggs in US cities in {month}, "
        "according to the Bureau of Labor Statistics?",
        "US dollars",
    ),
    Quantity(
        "coffee",
        "us-consumer-prices.price-a-pound-of-ground-coffee",
        "What was the average price of a pound of ground roast coffee in US cities in {month}, "
        "according to the Bureau of Labor Statistics?",
        "US dollars",
    ),
    Quantity(
        "unemployment",
        "us-jobs.unemployment",
        "What was the seasonally adjusted US unemployment rate in {month}?",
        "percent",
    ),
    Quantity(
        "border-encounters",
        "us-border-encounters.south-west",
        "How many encounters did US Customs and Border Protection record at the southwest land "
        "border in {month}, at and between ports of entry?",
        "encounters",
    ),
    Quantity(
        "small-boats",
        "uk-small-boats.arrivals-people",
        "How many people reached the United Kingdom in small boats in {month}, according to the "
        "Home Office?",
        "people",
    ),
    Quantity(
        "global-temperature",
        "global-temperature.anomaly-land-and-ocean",
        "How far above its 20th-century average was the global surface temperature in {month}, "
        "according to NOAA?",
        "degrees Celsius",
    ),
)


def refreshed_figures(data_dir: Path | None, today: date) -> list[MonthlyFigure]:
    """Return the questions up to last month. The bundled ones fill in for a source that fails."""
    every = [*load_figures(), *build_figures(monthly_table(data_dir, today))]
    newest = {(figure.month, figure.series): figure for figure in every}
    return sorted(newest.values(), key=lambda figure: figure.month)


def monthly_table(data_dir: Path | None, today: date) -> MonthlyTable:
    """Read each quantity's finished months, with NaN for a missing figure."""
    names = {quantity.series: quantity.name for quantity in QUANTITIES}

    def read(history: History) -> list[tuple[str, "pd.Series[float]", str]]:
        own = [series for series in history.series if series.id in names]
        source = provenance(history.source, history.latest)
        return [(names[series.id], _by_month(series, today), source) for series in own]

    origin = Origin(only=sorted({series.partition(".")[0] for series in names}))
    by_source, _ = origin.read(data_dir, today, read, vintages=lambda _: False)
    if not (found := [one for own in by_source for one in own]):
        raise UserError("None of the figures could be read. Check the network or --data-dir.")
    table = pd.DataFrame({name: months for name, months, _ in found})
    sources = {name: source for name, _, source in found}
    return MonthlyTable(table.sort_index().resample("M").asfreq(), sources)


def build_figures(table: MonthlyTable) -> Iterator[MonthlyFigure]:
    """Yield a question for each figure from `FIRST_MONTH` on that differs from the one before.

    Where a figure did not move, no answer could be closer than the previous month's.
    """
    figures, previous = table.figures, table.figures.shift()
    for month in figures.index[figures.index >= FIRST_MONTH]:
        in_words = f"{MONTH_NAMES[month.month - 1]} {month.year}"
        for quantity in (one for one in QUANTITIES if one.name in figures):
            answer, before = figures[quantity.name][month], previous[quantity.name][month]
            if pd.notna(answer) and pd.notna(before) and answer != before:
                yield MonthlyFigure(
                    series=quantity.name,
                    month=str(month),
                    question=quantity.question.format(month=in_words),
                    unit=quantity.unit,
                    answer=answer,
                    previous=before,
                    source=table.sources[quantity.name],
                )


def _by_month(series: Series, today: date) -> "pd.Series[float]":
    """Return the figure of each month before this one, or the mean of a whole month's days."""
    months = pd.to_datetime(list(series.outcomes)).to_period("M")
    figures = pd.Series(list(series.outcomes.values()), months, float)
    if series.measure.period == "day":
        days = figures.groupby(level=0)
        # A month is whole once a later day has a figure.
        figures = rounded(days.mean(), series.measure.step).where(days.size() >= MIN_DAYS).iloc[:-1]
    return figures[figures.index < f"{today:%Y-%m}"]


if __name__ == "__main__":
    save_figures(FIGURES_FILE, build_figures(monthly_table(Path(sys.argv[1]), utc_today())))
