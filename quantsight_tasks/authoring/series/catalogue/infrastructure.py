import pandas as pd

from quantsight_tasks.authoring.series.periods import DAY, MONTH, WEEK
from quantsight_tasks.authoring.series.source import Files, Measure, Source, Upstream
from quantsight_tasks.authoring.series.tidying import (
    CALENDAR_MONTH,
    WEEK_TO_SUNDAY,
    every_day,
    month_end,
    stack,
    totals,
    wednesdays,
)
from quantsight_tasks.questions.record import (
    INFRASTRUCTURE,
)

# Left out: the Kuantan buses, which stopped running, and the Shah Alam line, which has no history.
MALAYSIAN_SERVICES = {
    "bus_rkl": "Rapid Bus services in Kuala Lumpur",
    "bus_rpn": "Rapid Bus services in Penang",
    "rail_lrt_ampang": "the LRT Ampang Line",
    "rail_lrt_kj": "the LRT Kelana Jaya Line",
    "rail_mrt_kajang": "the MRT Kajang Line",
    "rail_mrt_pjy": "the MRT Putrajaya Line",
    "rail_monorail": "the Kuala Lumpur Monorail",
    "rail_ets": "KTMB's ETS electric trains",
    "rail_intercity": "KTM Intercity trains",
    "rail_komuter": "KTM Komuter trains in the Klang Valley",
    "rail_komuter_utara": "KTM Komuter Utara trains",
    "rail_tebrau": "the Shuttle Tebrau trains to and from Singapore",
}
# Each total includes its own sub-columns, so those are not asked about. The QR total is left out:
# on about half of the days it is not the sum of its parts.
METRO_TICKETS = {
    "Total Smart Cards": "the metro's own smart cards",
    "Total Tokens": "single-journey tokens",
    "Total NCMC": "National Common Mobility Cards",
}
# Other fuels are grouped differently from one country to the next.
CAR_KINDS = {"BatteryElectric": "battery-electric", "PluginHybrid": "plug-in hybrid"}
# Areas that overlap others, second series for one country, and estimated fractional counts.
SKIPPED_CAR_AREAS = "including used|EFTA|EUROPEAN|SMMT|ANFAC|California|Canada|Nepal|Netherlands"
INDIAN_STATES = (
    *("Andhra Pradesh", "Assam", "Bihar", "Delhi", "Goa", "Gujarat", "Haryana", "Karnataka"),
    *("Kerala", "Maharashtra", "Odisha", "Punjab", "Rajasthan", "Tamil Nadu", "Telangana"),
    "Tripura",
)
INDIAN_GENERATION = {
    "India: Coal": "coal (excluding lignite)",
    "India: HydroGen": "hydropower",
    "India: Nuclear": "nuclear power",
    "India: SolarGen": "solar power",
    "India: WindGen": "wind power",
}
GRID_DAY = "The date is the day that the figure describes, not the day of the report."
CRASH_SEVERITIES = {
    "Injury (Complaint of Pain)": "a complaint of pain",
    "Injury (Other Visible)": "a visible but not severe injury",
    "Injury (Severe)": "a severe but not fatal injury",
}


def checkpoint_passengers(files: Files) -> pd.DataFrame:
    document = files.json("tsa.json")
    days = pd.DataFrame(document["days"]).set_index("date")
    real = days[days.index.isin(document["_meta"]["real_days"])]
    return stack(totals(real[["throughput"]], WEEK_TO_SUNDAY)).drop(columns="item")


def malaysian_trips(files: Files) -> pd.DataFrame:
    daily = files.csv("ridership_headline.csv", index_col="date")
    return stack(totals(daily, CALENDAR_MONTH), MALAYSIAN_SERVICES)


def metro_riders(files: Files) -> pd.DataFrame:
    daily = files.csv("NammaMetro_Ridership_Dataset.csv", index_col="Record Date")
    return wednesdays(
        stack(daily.set_axis(pd.to_datetime(daily.index, dayfirst=True)), METRO_TICKETS)
    )


def new_cars(files: Files) -> pd.DataFrame:
    table = files.csv("all_carsales_monthly.csv", dtype={"YYYYMM": str})
    table = table[~table["Country"].str.contains(SKIPPED_CAR_AREAS)]
    # The compilation writes zero where this series is no longer reported.
    table = table[(table["Country"] != "Israel") | (table["Fuel"] != "PluginHybrid")]
    names = {"USA": "the United States", "United Kingdom": "the United Kingdom"}
    return pd.DataFrame(
        {
            "end": month_end(table["YYYYMM"], "%Y%m"),
            "place": table["Country"].replace(names),
            "item": table["Fuel"].map(CAR_KINDS),
            "value": table["Value"],
        }
    )


def indian_grid(files: Files, items: dict[str, str]) -> pd.DataFrame:
    daily = files.csv("POSOCO_data.csv", dtype={"yyyymmdd": str}).set_index("yyyymmdd")
    return wednesdays(stack(daily, items))


def injury_crashes(files: Files) -> pd.DataFrame:
    records = pd.DataFrame(files.json("traffic-data.json")["records"])
    daily = every_day(records.pivot_table("count", "date", "severity", aggfunc="sum"))
    return stack(totals(daily, CALENDAR_MONTH), CRASH_SEVERITIES)


SOURCES = [
    Source(
        "tsa-throughput",
        INFRASTRUCTURE,
        publisher="US Transportation Security Administration",
        licence="None stated; US federal data",
        upstream=Upstream("techmuns/Airlines", ["data/tsa.json"]),
        lag_days=1,
        measures=[
            Measure(
                "passengers",
                checkpoint_passengers,
                WEEK,
                subject="weekly passengers screened at US airport checkpoints",
                question="How many passengers in total will the US Transportation Security "
                "Administration screen at airport checkpoints {when}?",
                unit="passengers",
                log_floor=1,
                about="The TSA publishes a nationwide count for each day.",
                rule="The seven daily counts from Monday to Sunday are added up.",
            )
        ],
    ),
    Source(
        "malaysia-ridership",
        INFRASTRUCTURE,
        publisher="Malaysia's open data portal, data.gov.my",
        licence="None stated; government open data",
        upstream=Upstream("muazhazali/mlops-rapidkl-v2", ["data/ridership_headline.csv"]),
        lag_days=50,
        renewable=False,
        measures=[
            Measure(
                "trips",
                malaysian_trips,
                MONTH,
                subject="monthly trips in Malaysia on {item}",
                question="How many trips in total will passengers in Malaysia take on {item} "
                "{when}, according to data.gov.my?",
                unit="trips",
                log_floor=1,
                about="A trip is one ride, not one passenger. Weekends and holidays affect demand.",
                rule="The daily counts of the whole month are added up.",
            )
        ],
    ),
    Source(
        "bengaluru-metro",
        INFRASTRUCTURE,
        publisher="Bangalore Metro Rail Corporation",
        licence="0BSD",
        upstream=Upstream(
            "thecont1/namma-metro-ridership-tracker", ["NammaMetro_Ridership_Dataset.csv"]
        ),
        lag_days=2,
        measures=[
            Measure(
                "rides",
                metro_riders,
                DAY,
                subject="daily rides on Bengaluru's Namma Metro paid for with {item}",
                question="How many rides on Bengaluru's Namma Metro will be paid for with {item} "
                "{when}, according to its operator, BMRCL?",
                unit="rides",
                log_floor=1,
                about="The operator reports each day's ridership by kind of ticket.",
            )
        ],
    ),
    Source(
        "car-registrations",
        INFRASTRUCTURE,
        publisher="National sources, compiled by Robbie Andrew",
        licence="CC BY 4.0",
        upstream=Upstream(
            "robbieandrew/robbieandrew.github.io", ["carsales/data/all_carsales_monthly.csv"]
        ),
        lag_days=30,
        revised=True,
        measures=[
            Measure(
                "new",
                new_cars,
                MONTH,
                subject="new {item} cars in {place}",
                question="How many new {item} passenger cars will be registered in {place} "
                "{when}, according to Robbie Andrew's compilation of national car statistics?",
                unit="cars",
                log_floor=1,
                about="The compilation gives each month's new cars by fuel. Where a country "
                "publishes sales in place of registrations, it counts sales.",
            )
        ],
    ),
    Source(
        "india-grid",
        INFRASTRUCTURE,
        publisher="Grid-India, via Robbie Andrew",
        licence="None stated; government data",
        upstream=Upstream("robbieandrew/robbieandrew.github.io", ["india/data/POSOCO_data.csv"]),
        lag_days=1,
        measures=[
            Measure(
                "supplied",
                lambda files: indian_grid(files, {f"{s}: EnergyMet": s for s in INDIAN_STATES}),
                DAY,
                subject="daily electricity supplied to {item}, India",
                question="How many gigawatt-hours of electricity will be supplied to {item}, "
                "India, {when}, according to Grid-India?",
                unit="GWh",
                log_floor=0.1,
                about='Grid-India\'s daily report gives the "energy met" in each state.',
                rule=GRID_DAY,
            ),
            Measure(
                "generated",
                lambda files: indian_grid(files, INDIAN_GENERATION),
                DAY,
                subject="India's daily electricity generation from {item}",
                question="How many gigawatt-hours of electricity will India generate from {item} "
                "{when}, according to Grid-India?",
                unit="GWh",
                log_floor=1,
                about="Grid-India's daily report gives nationwide generation by source.",
                rule=GRID_DAY,
            ),
            Measure(
                "peak",
                lambda files: indian_grid(files, {"India: MaximumDemand": "India"}),
                DAY,
                subject="{item}'s daily peak electricity demand",
                question="What will be the highest electricity demand met across {item} {when}, "
                "in megawatts, according to Grid-India?",
                unit="MW",
                log_floor=1,
                about="Grid-India's daily report gives the maximum demand met during the day.",
                rule=GRID_DAY,
            ),
        ],
    ),
    Source(
        "sf-traffic-crashes",
        INFRASTRUCTURE,
        publisher="DataSF, aggregated by AH Datalytics",
        licence="None stated; city open data",
        upstream=Upstream(
            "AH-Datalytics/sf-crime-dashboard", ["data/generated/traffic-data.json.gz"]
        ),
        lag_days=60,
        revised=True,
        measures=[
            Measure(
                "injury",
                injury_crashes,
                MONTH,
                subject="San Francisco traffic crashes whose worst injury is {item}",
                question="According to DataSF, how many traffic crashes will there be in San "
                "Francisco {when} in which the worst injury is {item}?",
                unit="crashes",
                log_floor=1,
                about="The city lists each crash that injures someone under its worst injury.",
            )
        ],
    ),
]
