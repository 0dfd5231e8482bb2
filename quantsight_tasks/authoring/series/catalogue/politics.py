import pandas as pd

from quantsight_tasks.authoring.series.periods import MONTH
from quantsight_tasks.authoring.series.source import Files, Measure, Source, Upstream
from quantsight_tasks.authoring.series.tidying import (
    CALENDAR_MONTH,
    every_day,
    month_end,
    stack,
    totals,
)
from quantsight_tasks.questions.record import (
    POLITICS,
)

PARTIES = {
    "S": "the Social Democrats",
    "M": "the Moderates",
    "SD": "the Sweden Democrats",
    "V": "the Left Party",
    "C": "the Centre Party",
    "KD": "the Christian Democrats",
    "MP": "the Green Party",
    "L": "the Liberals",
}
POLLSTERS = {
    "Demoskop": "Demoskop",
    "Indikator": "Indikator Opinion",
    "Ipsos": "Ipsos",
    "Novus": "Novus",
    "Sentio": "Sentio",
    "Sifo": "Verian (Sifo)",
}
CLAIMED_LOSSES = {
    "personnel": "troops",
    "tank": "tanks",
    "APC": "armoured fighting vehicles",
    "field artillery": "artillery systems",
    "MRL": "multiple rocket launchers",
    "drone": "aerial drones",
    "cruise missiles": "cruise missiles",
    "vehicles and fuel tanks": "motor vehicles and fuel tankers",
}


def swedish_polls(files: Files) -> pd.DataFrame:
    polls = files.csv("Polls.csv").dropna(subset=["PublDate", "collectPeriodTo"])
    polls = polls.sort_values(["collectPeriodTo", "PublDate"]).assign(
        end=lambda table: month_end(table["collectPeriodTo"]),
        pollster=lambda table: table["house"].map(POLLSTERS),
        published=lambda table: table["PublDate"],
    )
    first = polls.drop_duplicates(["pollster", "end"]).rename(columns=PARTIES)
    return first.melt(["end", "pollster", "published"], list(PARTIES.values()), var_name="item")


def small_boats(files: Files) -> pd.DataFrame:
    daily = every_day(files.csv("long_uk_small_boats_daily.csv", index_col="full_date"))
    items = {"migrants_arrived": "people", "boats_arrived": "boats"}
    return stack(totals(daily[list(items)], CALENDAR_MONTH), items)


def federal_rules(files: Files) -> pd.DataFrame:
    table = files.csv("monthly_significant_rules_by_admin.csv")
    end = month_end(table["Year"].astype(str) + table["Month"], "%Y%b")
    items = {"Significant": "significant", "Economically Significant": "economically significant"}
    # The January of an inauguration has a row for each president.
    return stack(table[list(items)].groupby(end).sum(min_count=1), items)


def claimed_losses(files: Files) -> pd.DataFrame:
    equipment, personnel, corrections = (
        pd.DataFrame(files.json(f"russia_losses_{name}.json")).set_index("date")
        for name in ("equipment", "personnel", "equipment_correction")
    )
    running = equipment.join(personnel["personnel"])[list(CLAIMED_LOSSES)].sort_index()
    daily = running.diff() - corrections.reindex_like(running).fillna(0)
    return stack(totals(daily.clip(lower=0), CALENDAR_MONTH), CLAIMED_LOSSES)


SOURCES = [
    Source(
        "swedish-polls",
        POLITICS,
        publisher="Swedish pollsters, compiled by Måns Magnusson",
        licence="CC0",
        upstream=Upstream("MansMeg/SwedishPolls", ["Data/Polls.csv"]),
        lag_days=0,
        measures=[
            Measure(
                "support",
                swedish_polls,
                MONTH,
                subject="support for {item} in Swedish polls by {pollster}",
                question="What percentage of Swedish voters will back {item} in the first "
                "national poll by {pollster} whose fieldwork ends {when}?",
                unit="percent",
                log_floor=0.1,
                about="Pollsters ask which party people would vote for in a Riksdag election. "
                "A poll is listed under the month in which its fieldwork ended.",
                rule="The pollster's headline share counts, which leaves out undecided voters. "
                "Some pollsters round it to a whole number.",
            )
        ],
    ),
    Source(
        "uk-small-boats",
        POLITICS,
        publisher="UK Home Office, via The National",
        licence="MIT; government data",
        upstream=Upstream(
            "thenationalnews-datavis/uk_small_boats", ["output_data/long_uk_small_boats_daily.csv"]
        ),
        lag_days=7,
        revised=True,
        measures=[
            Measure(
                "arrivals",
                small_boats,
                MONTH,
                subject="the number of {item} arriving in the UK in small-boat Channel crossings",
                question="How many {item} will the UK Home Office record as arriving in "
                "small-boat crossings of the English Channel {when}?",
                unit="{item}",
                log_floor=1,
                about="The Home Office counts migrants and boats detected crossing the Channel "
                "each day. Crossings depend heavily on the weather.",
            )
        ],
    ),
    Source(
        "us-federal-rules",
        POLITICS,
        publisher="GW Regulatory Studies Center",
        licence="MIT; government data",
        upstream=Upstream(
            "regulatorystudies/Reg-Stats",
            ["data/monthly_es_rules/monthly_significant_rules_by_admin.csv"],
        ),
        lag_days=21,
        measures=[
            Measure(
                "final",
                federal_rules,
                MONTH,
                subject="the number of {item} final rules published by US federal agencies",
                question="How many {item} final rules will US federal agencies publish {when}, "
                "as counted by the GW Regulatory Studies Center?",
                unit="rules",
                log_floor=1,
                about="Executive Order 12866 defines significant rules. The economically "
                "significant ones are the subset with the largest effect on the economy.",
            )
        ],
    ),
    Source(
        "ukraine-war-claims",
        POLITICS,
        publisher="Ukraine's General Staff, compiled by Petro Ivaniuk",
        licence="MIT",
        upstream=Upstream(
            "PetroIvaniuk/2022-Ukraine-Russia-War-Dataset",
            [
                f"data/russia_losses_{name}.json"
                for name in ("equipment", "personnel", "equipment_correction")
            ],
        ),
        lag_days=0,
        measures=[
            Measure(
                "claimed",
                claimed_losses,
                MONTH,
                subject="Russian losses of {item} claimed by Ukraine",
                question="How many Russian {item} will Ukraine's General Staff report as newly "
                "lost, summed over the daily updates that it publishes {when}?",
                unit="{item}",
                log_floor=1,
                about="These are one side's claims, and are not independently verified.",
                rule="The updates give running totals, and the answer is the sum of their daily "
                "rises. Corrections to earlier days are left out.",
            )
        ],
    ),
]
