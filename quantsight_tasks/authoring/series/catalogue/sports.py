import pandas as pd
import yaml

from quantsight_tasks.authoring.series.periods import MONTH
from quantsight_tasks.authoring.series.source import Files, Measure, Source, Upstream
from quantsight_tasks.authoring.series.tidying import (
    CALENDAR_MONTH,
    every_day,
    stack,
    totals,
)
from quantsight_tasks.questions.record import (
    SPORTS,
)

SPELLINGS = {"Mclaren": "McLaren", "Rb": "RB", "Nico Hulkenberg": "Nico Hülkenberg"}


def grand_prix_points(files: Files, competitor: str) -> pd.DataFrame:
    """Points scored in a month, since a running total has a floor that is known in advance."""
    rows, unfinished = [], set()
    for name in files.names("*/*/race.yml"):
        end = pd.Timestamp(
            yaml.load(files.open(name), yaml.CSafeLoader)["date"]
        ) + pd.offsets.MonthEnd(0)
        results = files.names(name.replace("race.yml", "race-results.yml"))
        if not results:
            unfinished.add(end)
            continue
        for result in yaml.load(files.open(results[0]), yaml.CSafeLoader):
            rows.append((end, result[competitor], result.get("points") or 0))
    table = pd.DataFrame(rows, columns=["end", "item", "value"])
    table["item"] = table["item"].str.replace("-", " ").str.title().replace(SPELLINGS)
    seasons = (
        season.pivot_table("value", "end", "item", aggfunc="sum")
        for _, season in table[~table["end"].isin(unfinished)].groupby(table["end"].dt.year)
    )
    # Whoever stops racing scores zero, so that being asked about says nothing of their future.
    return pd.concat(stack(months.fillna(0).where(months.ffill().notna())) for months in seasons)


def international_football(files: Files) -> pd.DataFrame:
    matches = files.csv("results.csv").dropna(subset=["home_score", "away_score"])
    home, away = matches["home_score"], matches["away_score"]
    counts = pd.DataFrame({"goals": home + away, "draws": home == away})
    return stack(totals(every_day(counts.groupby(matches["date"]).sum()), CALENDAR_MONTH))


def formula_1(name: str, competitor: str, who: str) -> Measure:
    return Measure(
        name,
        lambda files: grand_prix_points(files, competitor),
        MONTH,
        subject=f"monthly Formula 1 Grand Prix points for {who}",
        question=f"How many points will {who} score in the Formula 1 Grands Prix held {{when}}, "
        "sprints excluded, according to the F1DB results database?",
        unit="points",
        log_floor=1,
        about="The first ten cars score 25, 18, 15, 12, 10, 8, 6, 4, 2 and 1 points, and a team "
        "has two cars. The number of races differs from month to month.",
        rule="Only that month's races count, not the season's total. Not racing scores zero.",
    )


SOURCES = [
    Source(
        "formula-1",
        SPORTS,
        publisher="F1DB",
        licence="CC BY 4.0",
        upstream=Upstream(
            "f1db/f1db",
            matching=r"src/data/seasons/(202[4-9]|20[3-9]\d)/races/([\w-]+)/(race(?:-results)?\.yml)",
        ),
        lag_days=1,
        measures=[
            formula_1("driver", "driverId", "{item}"),
            formula_1("team", "constructorId", "the {item} team"),
        ],
    ),
    Source(
        "football-internationals",
        SPORTS,
        publisher="Mart Jürisoo's database of international results",
        licence="CC0",
        upstream=Upstream("martj42/international_results", ["results.csv"]),
        lag_days=7,
        measures=[
            Measure(
                "total",
                international_football,
                MONTH,
                subject="monthly {item} in men's international football",
                question="How many {item} will there be in all men's full international football "
                "matches played {when}, according to Mart Jürisoo's results database?",
                unit="{item}",
                log_floor=1,
                about="The database lists friendlies and competitive matches between senior "
                "national teams, some of them outside FIFA. Most are played in FIFA's "
                "international windows.",
                rule="Extra time counts; penalty shoot-outs don't.",
            )
        ],
    ),
]
