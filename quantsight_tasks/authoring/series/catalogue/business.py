import pandas as pd

from quantsight_tasks.authoring.series.catalogue.us_places import US_PLACES
from quantsight_tasks.authoring.series.periods import DAY, MONTH
from quantsight_tasks.authoring.series.source import Files, Measure, Source, Upstream
from quantsight_tasks.authoring.series.tidying import (
    month_end,
    wednesdays,
)
from quantsight_tasks.questions.record import (
    BUSINESS,
)

# Hong Kong is pegged, Venezuela's rate is explosive, and the euro replaced eleven more.
CURRENCIES = {
    "Australia": "Australian dollars",
    "Brazil": "Brazilian reais",
    "Canada": "Canadian dollars",
    "China": "Chinese yuan",
    "Denmark": "Danish kroner",
    "Euro": "euros",
    "India": "Indian rupees",
    "Japan": "Japanese yen",
    "Malaysia": "Malaysian ringgit",
    "Mexico": "Mexican pesos",
    "New Zealand": "New Zealand dollars",
    "Norway": "Norwegian kroner",
    "Singapore": "Singapore dollars",
    "South Africa": "South African rand",
    "South Korea": "South Korean won",
    "Sri Lanka": "Sri Lankan rupees",
    "Sweden": "Swedish kronor",
    "Switzerland": "Swiss francs",
    "Taiwan": "New Taiwan dollars",
    "Thailand": "Thai baht",
    "United Kingdom": "British pounds",
}
INDEED_AREAS = {
    "AU": "Australia",
    "CA": "Canada",
    "DE": "Germany",
    "EA": "the euro area",
    "ES": "Spain",
    "FR": "France",
    "GB": "the United Kingdom",
    "IE": "Ireland",
    "IT": "Italy",
    "NL": "the Netherlands",
    "US": "the United States",
}


def daily_price(files: Files, name: str) -> pd.DataFrame:
    return wednesdays(files.csv(name).rename(columns={"Date": "end", "Price": "value"}))


def monthly_figure(files: Files) -> pd.DataFrame:
    table = files.csv("monthly.csv")
    return pd.DataFrame({"end": month_end(table["Date"]), "value": table.iloc[:, -1]})


def exchange_rates(files: Files) -> pd.DataFrame:
    return monthly_figure(files).assign(item=files.csv("monthly.csv")["Country"].map(CURRENCIES))


def job_postings(files: Files) -> pd.DataFrame:
    areas = pd.concat(files.csv(f"aggregate_job_postings_{code}.csv") for code in INDEED_AREAS)
    areas = areas[areas["variable"] == "total postings"]
    states = files.csv("state_job_postings_us.csv")
    parts = [
        (areas, areas["jobcountry"].map(INDEED_AREAS), "indeed_job_postings_index_SA"),
        (states, states["state"].str.upper().map(US_PLACES), "indeed_job_postings_index"),
    ]
    return pd.concat(
        wednesdays(pd.DataFrame({"end": table["date"], "item": place, "value": table[column]}))
        for table, place, column in parts
    )


SOURCES = [
    Source(
        "oil-prices",
        BUSINESS,
        publisher="US Energy Information Administration",
        licence="Public domain",
        upstream=Upstream("datasets/oil-prices", ["data/brent-daily.csv"]),
        lag_days=7,
        measures=[
            # WTI is left out: its price has been negative.
            Measure(
                "brent",
                lambda files: daily_price(files, "brent-daily.csv"),
                DAY,
                subject="the spot price of Brent crude oil",
                question="What will the spot price of Brent crude oil be {when}, in US dollars "
                "per barrel, according to the US Energy Information Administration?",
                unit="US dollars per barrel",
                log_floor=0.01,
                about="Brent is the North Sea crude against which most traded oil is priced.",
                rule="The Europe Brent spot price counts, not a futures price.",
            )
        ],
    ),
    Source(
        "natural-gas",
        BUSINESS,
        publisher="US Energy Information Administration",
        licence="Public domain",
        upstream=Upstream("datasets/natural-gas", ["data/daily.csv"]),
        lag_days=7,
        measures=[
            Measure(
                "henry-hub",
                lambda files: daily_price(files, "daily.csv"),
                DAY,
                subject="the Henry Hub spot price of natural gas",
                question="What will the Henry Hub spot price of natural gas be {when}, in US "
                "dollars per million Btu, according to the US Energy Information Administration?",
                unit="US dollars per million Btu",
                log_floor=0.01,
                about="Henry Hub, in Louisiana, sets the US benchmark price for natural gas.",
                rule="The spot price counts, not a futures price.",
            )
        ],
    ),
    Source(
        "exchange-rates",
        BUSINESS,
        publisher="US Federal Reserve",
        licence="PDDL",
        upstream=Upstream("datasets/exchange-rates", ["data/monthly.csv"]),
        lag_days=7,
        measures=[
            Measure(
                "per-dollar",
                exchange_rates,
                MONTH,
                subject="the average exchange rate in {item} per US dollar",
                question="How many {item} will one US dollar buy, on average, {when}, according "
                "to the US Federal Reserve?",
                unit="{item} per US dollar",
                log_floor=0.0001,
                about="The Federal Reserve averages its daily noon rates over each month.",
                rule="The rate is the price of one US dollar, even where markets quote the "
                "inverse.",
            )
        ],
    ),
    Source(
        "gold",
        BUSINESS,
        publisher="World Bank",
        licence="PDDL",
        upstream=Upstream("datasets/gold-prices", ["data/monthly.csv"]),
        lag_days=7,
        measures=[
            Measure(
                "price",
                monthly_figure,
                MONTH,
                subject="the monthly average price of gold",
                question="What will the average price of gold be {when}, in US dollars per troy "
                "ounce, according to the World Bank?",
                unit="US dollars per troy ounce",
                log_floor=1,
                about="The World Bank's commodity price data average each month's daily prices.",
            )
        ],
    ),
    Source(
        "us-10y-yield",
        BUSINESS,
        publisher="US Federal Reserve",
        licence="PDDL",
        upstream=Upstream("datasets/bond-yields-us-10y", ["data/monthly.csv"]),
        lag_days=30,
        measures=[
            Measure(
                "yield",
                monthly_figure,
                MONTH,
                subject="the monthly average yield on 10-year US Treasury notes",
                question="What will the average yield on 10-year US Treasury notes be {when}, in "
                "percent, according to the US Federal Reserve?",
                unit="percent",
                log_floor=0.01,
                about="The constant-maturity yield is the benchmark for long-term US borrowing.",
            )
        ],
    ),
    Source(
        "indeed-postings",
        BUSINESS,
        publisher="Indeed Hiring Lab",
        licence="CC BY 4.0",
        upstream=Upstream(
            "hiring-lab/job_postings_tracker",
            [f"{code}/aggregate_job_postings_{code}.csv" for code in INDEED_AREAS]
            + ["US/state_job_postings_us.csv"],
        ),
        lag_days=7,
        revised=True,
        measures=[
            Measure(
                "index",
                job_postings,
                DAY,
                subject="the Indeed Job Postings Index for {item}",
                question="Where will Indeed's seasonally adjusted Job Postings Index for {item} "
                "stand {when}, in index points (February 2020 = 100)?",
                unit="index points",
                log_floor=0.01,
                about="The index is a seven-day average of all job postings on Indeed, set to 100 "
                "on 1 February 2020. Its past values are often revised.",
                rule="The seasonally adjusted index of total postings counts, not new postings.",
            )
        ],
    ),
]
