from collections.abc import Callable

import pandas as pd

from quantsight_tasks.authoring.series.catalogue.us_places import US_PLACES
from quantsight_tasks.authoring.series.periods import MONTH, WEEK
from quantsight_tasks.authoring.series.source import Files, Measure, Source, Upstream
from quantsight_tasks.authoring.series.tidying import (
    CALENDAR_MONTH,
    every_day,
    month_end,
    stack,
    totals,
)
from quantsight_tasks.questions.record import (
    SCIENCE,
)

# Outbreaks rise and fall together, so they share one cluster and its share of a set.
OUTBREAKS = "infectious-diseases"
FLU_ARCHIVE = "target-hospital-admissions_2025-08-30.csv"
GERMAN_REGIONS = {
    "Deutschland": "Germany as a whole",
    "Baden-Württemberg": "Baden-Württemberg, Germany",
    "Bayern": "Bavaria, Germany",
    "Berlin": "Berlin, Germany",
    "Hamburg": "Hamburg, Germany",
    "Hessen": "Hesse, Germany",
    "Niedersachsen": "Lower Saxony, Germany",
    "Nordrhein-Westfalen": "North Rhine-Westphalia, Germany",
    "Sachsen": "Saxony, Germany",
}


def flu_figures(files: Files, name: str) -> pd.DataFrame:
    codes = files.csv("locations.csv", dtype=str).set_index("location")["abbreviation"]
    table = files.csv(name, dtype={"location": str})
    item = table["location"].map(codes).map(US_PLACES)
    return pd.DataFrame({"end": table["date"], "item": item, "value": table["value"]})


def flu_admissions(files: Files) -> pd.DataFrame:
    archived = flu_figures(files, FLU_ARCHIVE).rename(columns={"value": "first_value"})
    return flu_figures(files, "target-hospital-admissions.csv").merge(archived, how="left")


def flu_visits(files: Files) -> pd.DataFrame:
    shares = flu_figures(files, "target-ed-visits-prop.csv")
    return shares.assign(value=shares["value"] * 100)


def covid_admissions(files: Files) -> pd.DataFrame:
    table = files.csv("covid-hospital-admissions.csv")
    item = table["state"].map(US_PLACES)
    return pd.DataFrame({"end": table["target_end_date"], "item": item, "value": table["value"]})


def measles_cases(files: Files) -> pd.DataFrame:
    """National totals: the upstream's table of states picked them after their outbreaks."""
    reports = files.csv("measles_county_all_updates.csv")
    reports = reports[reports["outcome_type"] == "case_lab-confirmed"]
    daily = every_day(reports.groupby("date")[["value"]].sum())
    return stack(totals(daily, CALENDAR_MONTH).rename(columns={"value": "the United States"}))


def german_flu(files: Files) -> pd.DataFrame:
    table = files.csv("IfSG_Influenzafaelle.tsv", sep="\t")
    table = table[table["Altersgruppe"] == "00+"]
    table = table.assign(end=pd.to_datetime(table["Meldewoche"] + "-7", format="%G-W%V-%u"))
    weekly = table.pivot_table("Fallzahl", "end", "Region", aggfunc="sum").fillna(0)
    return stack(weekly, GERMAN_REGIONS)


def mauna_loa_co2(files: Files) -> pd.DataFrame:
    # The header names fewer columns than the rows have.
    table = files.csv("co2-mm-mlo.csv", header=None, skiprows=1)
    return pd.DataFrame({"end": month_end(table[0]), "value": table[2]})


def admissions(disease: str, tidy: Callable[[Files], pd.DataFrame]) -> Measure:
    return Measure(
        "admissions",
        tidy,
        WEEK,
        subject=f"weekly {disease} hospital admissions in {{item}}",
        question=f"How many people will be admitted to hospital with confirmed {disease} in "
        "{item} {when}, according to the US CDC?",
        unit="admissions",
        log_floor=1,
        about="Hospitals report new admissions to the CDC's National Healthcare Safety Network "
        "for each week from Sunday to Saturday.",
    )


SOURCES = [
    Source(
        "us-flu",
        SCIENCE,
        publisher="US Centers for Disease Control and Prevention",
        licence="MIT; US federal data",
        upstream=Upstream(
            "cdcepi/FluSight-forecast-hub",
            [
                "target-data/target-hospital-admissions.csv",
                "target-data/target-ed-visits-prop.csv",
                "auxiliary-data/locations.csv",
                f"auxiliary-data/target-data-archive/{FLU_ARCHIVE}",
            ],
        ),
        lag_days=4,
        revised=True,
        cluster=OUTBREAKS,
        measures=[
            admissions("flu", flu_admissions),
            Measure(
                "visits",
                flu_visits,
                WEEK,
                subject="flu's share of emergency department visits in {item}",
                question="What percentage of emergency department visits in {item} will be for "
                "flu {when}, according to the US CDC?",
                unit="percent",
                log_floor=0.01,
                about="The CDC's National Syndromic Surveillance Program tracks visits that end "
                "in a flu diagnosis, for each week from Sunday to Saturday.",
            ),
        ],
    ),
    Source(
        "us-covid",
        SCIENCE,
        publisher="US Centers for Disease Control and Prevention",
        licence="Apache-2.0; US federal data",
        upstream=Upstream(
            "CDCgov/covid19-forecast-hub", ["target-data/covid-hospital-admissions.csv"]
        ),
        lag_days=5,
        revised=True,
        cluster=OUTBREAKS,
        measures=[admissions("COVID-19", covid_admissions)],
    ),
    Source(
        "us-measles",
        SCIENCE,
        publisher="Johns Hopkins University Measles Tracking Team",
        licence="CC BY 4.0",
        upstream=Upstream("CSSEGISandData/measles_data", ["measles_county_all_updates.csv"]),
        lag_days=7,
        revised=True,
        cluster=OUTBREAKS,
        measures=[
            Measure(
                "cases",
                measles_cases,
                MONTH,
                subject="monthly confirmed measles cases in {item}",
                question="How many new confirmed measles cases will the Johns Hopkins measles "
                "tracker record in {item} {when}?",
                unit="cases",
                log_floor=1,
                about="The tracker adds up county reports by the day of the report. Its totals "
                "can differ from the CDC's.",
            )
        ],
    ),
    Source(
        "germany-flu",
        SCIENCE,
        publisher="Robert Koch Institute",
        licence="CC BY 4.0",
        upstream=Upstream(
            "robert-koch-institut/Influenzafaelle_in_Deutschland", ["IfSG_Influenzafaelle.tsv"]
        ),
        lag_days=4,
        revised=True,
        cluster=OUTBREAKS,
        measures=[
            Measure(
                "cases",
                german_flu,
                WEEK,
                subject="weekly laboratory-confirmed flu cases in {item}",
                question="How many laboratory-confirmed flu cases will the Robert Koch Institute "
                "count {when} in {item}?",
                unit="cases",
                log_floor=1,
                about="Laboratories must notify each case. Cases of all ages are counted by the "
                "week of the report, from Monday to Sunday.",
            )
        ],
    ),
    Source(
        "co2",
        SCIENCE,
        publisher="NOAA Global Monitoring Laboratory",
        licence="PDDL",
        upstream=Upstream("datasets/co2-ppm", ["data/co2-mm-mlo.csv"]),
        lag_days=31,
        revised=True,
        measures=[
            Measure(
                "mauna-loa",
                mauna_loa_co2,
                MONTH,
                subject="the concentration of carbon dioxide at Mauna Loa",
                question="What will the average concentration of carbon dioxide at Mauna Loa be "
                "{when}, in parts per million, according to NOAA?",
                unit="parts per million",
                log_floor=0.01,
                about="The record rises from year to year, and has a seasonal cycle.",
                rule="The monthly mean counts, not the seasonally adjusted trend.",
            )
        ],
    ),
]
