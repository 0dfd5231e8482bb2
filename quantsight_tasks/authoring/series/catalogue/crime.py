from datetime import date, timedelta
from typing import Any

import pandas as pd

from quantsight_tasks.authoring.series.periods import DAY, WEEK
from quantsight_tasks.authoring.series.source import Files, Measure, Source, Upstream
from quantsight_tasks.authoring.series.tidying import (
    WEEK_TO_SUNDAY,
    every_day,
    stack,
    totals,
    wednesdays,
)
from quantsight_tasks.questions.record import (
    CRIME,
)

# Totals and the transit and housing counts overlap these.
NYPD_OFFENCES = {
    "Burglary": "burglaries",
    "Fel. Assault": "felony assaults",
    "G.L.A.": "vehicle thefts (grand larceny auto)",
    "Gr. Larceny": "grand larcenies",
    "Misd. Assault": "misdemeanor assaults",
    "Murder": "murders",
    "Petit Larceny": "petit larcenies",
    "Robbery": "robberies",
    "Sht. Inc.": "shooting incidents",
}
# These three go by a name, not by their number.
NAMED_PRECINCTS = ("014", "018", "022")
# Offences only, and none whose label has a near twin in the data.
SF_CATEGORIES = (
    *("Arson", "Assault", "Burglary", "Disorderly Conduct", "Forgery And Counterfeiting", "Fraud"),
    *("Larceny Theft", "Malicious Mischief", "Offences Against The Family And Children"),
    *("Robbery", "Stolen Property", "Traffic Violation Arrest", "Warrant"),
)
DAYS_OF_LATE_REPORTS = 7


def nypd_counts(files: Files, citywide: bool) -> pd.DataFrame:
    areas = files.json("master.json")["series"]
    rows = []
    for area, offences in areas.items():
        if citywide != (area == "Citywide") or area in NAMED_PRECINCTS:
            continue
        place = "New York City" if citywide else f"New York City's {ordinal(int(area))} Precinct"
        for offence, item in NYPD_OFFENCES.items():
            counts = offences.get(offence, {})
            for week in collected_weeks(areas, area, offence):
                rows.append((week, place, item, counts.get(week, 0)))
    return pd.DataFrame(rows, columns=["end", "place", "item", "value"])


def ordinal(number: int) -> str:
    endings = {} if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{endings.get(number % 10, 'th')}"


def collected_weeks(areas: dict[str, Any], area: str, offence: str) -> list[str]:
    """The weeks in which no entry means zero. Some areas and offences were collected for longer."""
    weeks = set(areas[area].get("TotalMajor7", ()))
    if offence in ("Misd. Assault", "Petit Larceny"):
        weeks &= set(areas["Citywide"][offence])
    # When weeks came to end on Sunday, both kinds were listed for a month.
    return [w for w in weeks if str(date.fromisoformat(w) + timedelta(days=1)) not in weeks]


def sf_incidents(files: Files) -> pd.DataFrame:
    records = pd.DataFrame(files.json("crime-data.json")["records"])
    daily = every_day(records.pivot_table("count", "date", "category", aggfunc="sum"))
    return stack(totals(daily[list(SF_CATEGORIES)].iloc[:-DAYS_OF_LATE_REPORTS], WEEK_TO_SUNDAY))


def cook_county_custody(files: Files) -> pd.DataFrame:
    items = {
        "Jail Population": "held inside the county jail",
        "Community Corrections": "under the Sheriff's community corrections "
        "(electronic monitoring)",
    }
    return wednesdays(stack(files.csv("cook-jail-data.csv", index_col="Date"), items))


def compstat(name: str, citywide: bool) -> Measure:
    return Measure(
        name,
        lambda files: nypd_counts(files, citywide),
        WEEK,
        subject="weekly {item} in {place}",
        question="How many {item} will the NYPD's CompStat figures show for {place} {when}?",
        unit="reported incidents",
        log_floor=1,
        about="CompStat is the police department's weekly count of reported crimes. Its weeks "
        "now end on Sunday; until mid-2025 this record dates them by a Saturday.",
        rule="The count is that of the seven days alone, not of the year to date.",
    )


SOURCES = [
    Source(
        "nypd-compstat",
        CRIME,
        publisher="New York Police Department, via Vital City",
        licence="None stated; city data",
        upstream=Upstream("Vital-City-NYC/compstat-decoder", ["data/weekly_series/master.json"]),
        lag_days=4,
        revised=True,
        measures=[compstat("city", citywide=True), compstat("precinct", citywide=False)],
    ),
    Source(
        "sf-police-incidents",
        CRIME,
        publisher="DataSF, aggregated by AH Datalytics",
        licence="None stated; city open data",
        upstream=Upstream(
            "AH-Datalytics/sf-crime-dashboard", ["data/generated/crime-data.json.gz"]
        ),
        lag_days=2,
        revised=True,
        measures=[
            Measure(
                "records",
                sf_incidents,
                WEEK,
                subject='weekly San Francisco police incident records under "{item}"',
                question="How many San Francisco police incident records will DataSF list under "
                '"{item}" for incidents {when}?',
                unit="records",
                log_floor=1,
                about="These are rows in the city's open data, not official crime totals. One "
                "incident can have several rows, and late reports add to past weeks.",
                rule="Weeks run from Monday to Sunday.",
            )
        ],
    ),
    Source(
        "cook-county-jail",
        CRIME,
        publisher="Cook County Sheriff, via Loyola's Center for Criminal Justice",
        licence="None stated; county data",
        upstream=Upstream("brandendupont-mcw/git_scrape_cook_jail", ["data/cook-jail-data.csv"]),
        lag_days=1,
        measures=[
            Measure(
                "people",
                cook_county_custody,
                DAY,
                subject="the number of people {item} in Cook County, Illinois",
                question="How many people will be {item} in Cook County, Illinois, {when}, "
                "according to the Sheriff's daily report?",
                unit="people",
                log_floor=1,
                about="The report counts people inside the jail apart from those whom the Sheriff "
                "supervises outside it.",
            )
        ],
    ),
]
