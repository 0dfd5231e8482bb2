from collections.abc import Callable

import pandas as pd

from quantsight_tasks.authoring.series.periods import FILM_YEAR, MONTH, WEEK, Period
from quantsight_tasks.authoring.series.source import Files, Measure, Source, Upstream
from quantsight_tasks.authoring.series.tidying import (
    WEEK_TO_SUNDAY,
    month_end,
    stack,
    totals,
)
from quantsight_tasks.questions.record import (
    CULTURE,
)


def game_views(files: Files) -> pd.DataFrame:
    daily = files.csv("wikipedia_pageviews.csv", index_col="date")
    return stack(totals(daily, WEEK_TO_SUNDAY), {"pageviews": "Grand Theft Auto VI"})


def trend_views(files: Files) -> pd.DataFrame:
    table = pd.concat(files.csv(f"{name}_pageviews.csv") for name in ("wikipedia", "combined"))
    table = table.drop_duplicates(["date", "article"])
    return pd.DataFrame(
        {"end": month_end(table["date"]), "item": table["article"], "value": table["views"]}
    )


def oscar_nominations(files: Files) -> pd.DataFrame:
    """Counts only: naming a film would give away that it was nominated."""
    table = files.csv("oscars.csv", sep="\t", dtype={"Year": str})
    table = table[~table["Class"].isin(["SciTech", "Special"]) & (table["Year"] >= "2009")]
    table = table.assign(FilmId=table["FilmId"].str.split("|")).explode("FilmId")
    per_film = table.groupby(["Year", "FilmId"]).size()
    acting = table[table["Class"] == "Acting"].groupby("Year")["FilmId"]
    counts = pd.DataFrame(
        {
            "nominations for the most-nominated film": per_film.groupby("Year").max(),
            "films, shorts included, with a nomination": per_film.groupby("Year").size(),
            "films with five or more nominations": (per_film >= 5).groupby("Year").sum(),
            "films with an acting nomination": acting.nunique(),
        }
    )
    return stack(counts.rename(index="{}-12-31".format))


def page_views(tidy: Callable[[Files], pd.DataFrame], period: Period, rule: str = "") -> Measure:
    return Measure(
        "views",
        tidy,
        period,
        subject='views of the English Wikipedia page "{item}"',
        question="How many times in total will the English Wikipedia page with the exact title "
        '"{item}" be viewed {when}, according to Wikimedia\'s pageview statistics?',
        unit="views",
        log_floor=1,
        about="Views follow public interest, and can jump when the subject is in the news.",
        rule="The page may be a redirect; views of the page it leads to don't count." + rule,
    )


SOURCES = [
    Source(
        "wikipedia-views-gta6",
        CULTURE,
        publisher="Wikimedia",
        licence="None stated; believed CC0 at source",
        upstream=Upstream("EdenK28/gta6-marketing-teardown", ["data/wikipedia_pageviews.csv"]),
        lag_days=1,
        measures=[
            page_views(
                game_views,
                WEEK,
                " Views by people on all platforms count, from Monday to Sunday in UTC.",
            )
        ],
    ),
    Source(
        "wikipedia-views-trends",
        CULTURE,
        publisher="Wikimedia",
        licence="MIT",
        upstream=Upstream(
            "seryuiroke/want-tracked",
            ["data/raw/wikipedia_pageviews.csv", "data/raw/combined_pageviews.csv"],
        ),
        lag_days=3,
        renewable=False,
        measures=[page_views(trend_views, MONTH)],
    ),
    Source(
        "oscars",
        CULTURE,
        publisher="The Academy, compiled by David Lu",
        licence="BSD-2-Clause",
        upstream=Upstream("DLu/oscar_data", ["oscars.csv"]),
        lag_days=90,
        measures=[
            Measure(
                "count",
                oscar_nominations,
                FILM_YEAR,
                subject="the number of {item} at the Oscars",
                question="When the Academy announces the Oscar nominations {when}, how many "
                "{item} will there be?",
                unit="count",
                log_floor=1,
                about="Nominations are announced early in the year after the films' release.",
                rule="Honorary, scientific and technical awards don't count.",
            )
        ],
    ),
]
