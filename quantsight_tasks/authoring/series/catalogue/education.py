import pandas as pd

from quantsight_tasks.authoring.series.periods import MONTH, YEARLY_COUNT
from quantsight_tasks.authoring.series.source import Files, Measure, Source, Upstream
from quantsight_tasks.authoring.series.tidying import (
    month_end,
    stack,
)
from quantsight_tasks.questions.record import (
    EDUCATION,
)

ABSENCES = {
    "overall_absence_perc": "absence of any kind",
    "unauthorised_absence_perc": "unauthorised absence",
    "illness_perc": "illness",
    "appointments_perc": "medical and dental appointments",
    "unauth_hol_perc": "unauthorised holidays",
}
PHASES = {"Primary": "primary", "Secondary": "secondary", "Special": "special"}


def absence_rates(files: Files) -> pd.DataFrame:
    """The last release of each month. A release holds no date, so its file name gives it."""
    releases = {name[-14:-7]: name for name in files.names("EES_ytd_data_*.csv")}
    newest = max(releases)
    if int(releases[newest][-6:-4]) < 18:  # Another fortnightly release may follow in its month.
        del releases[newest]
    tables = []
    for month, name in releases.items():
        table = files.csv(name, dtype=str).rename(columns={"school_type": "education_phase"})
        table = table[table["geographic_level"].isin(["National", "Regional"])]
        region = table["region_name"].where(table["geographic_level"] == "Regional")
        rates = table[list(ABSENCES)].apply(pd.to_numeric, errors="coerce")
        rates = rates.rename(columns=ABSENCES).assign(
            end=month,
            phase=table["education_phase"].map(PHASES),
            place=("England's " + region + " region").fillna("England as a whole"),
        )
        tables.append(rates.melt(["end", "phase", "place"], var_name="item"))
    every: pd.DataFrame = pd.concat(tables)
    return every.assign(end=month_end(every["end"]))


def district_enrolment(files: Files) -> pd.DataFrame:
    sheet = pd.read_excel(files.open("oct1st-headcount-2010-2026.xlsx"), "LEAs", index_col=0)
    # A column is named for the year in which the school year ends.
    counts = sheet.drop("Grand Total").T.rename(index=lambda year: f"{int(year) - 1}-10-01")
    return stack(counts)


SOURCES = [
    Source(
        "england-attendance",
        EDUCATION,
        publisher="England's Department for Education",
        licence="MIT; government data",
        upstream=Upstream(
            "dfe-analytical-services/attendance-data-dashboard",
            releases=("data/EES_ytd_data.csv", "2024-09-01"),
        ),
        lag_days=0,
        measures=[
            Measure(
                "absence",
                absence_rates,
                MONTH,
                subject="year-to-date sessions missed through {item} at {phase} schools in {place}",
                question="In the last attendance release that the Department for Education "
                "publishes {when}, what percentage of the school year's sessions to date will "
                "pupils at state {phase} schools in {place} have missed through {item}?",
                unit="percent",
                log_floor=0.01,
                about="A session is half a school day. Releases come fortnightly, cover the year "
                "up to about two weeks before, and start afresh each September.",
                # Later in the year, the rate to date hardly moves.
                months_asked=(9, 10, 11, 12, 1, 2),
            )
        ],
    ),
    Source(
        "rhode-island-enrolment",
        EDUCATION,
        publisher="Rhode Island Department of Education",
        licence="MIT; state data",
        upstream=Upstream(
            "almartin82/rischooldata", ["inst/extdata/oct1st-headcount-2010-2026.xlsx"]
        ),
        lag_days=95,
        renewable=False,
        measures=[
            Measure(
                "students",
                district_enrolment,
                YEARLY_COUNT,
                subject='enrolment in the Rhode Island school agency "{item}"',
                question="How many students will the Rhode Island Department of Education count "
                'as enrolled with the district, charter or state school "{item}" {when}?',
                unit="students",
                log_floor=1,
                about="The state counts the students of every public school district, charter "
                "school and state school on 1 October each year.",
            )
        ],
    ),
]
