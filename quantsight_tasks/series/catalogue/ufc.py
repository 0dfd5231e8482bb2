import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

SECONDS_A_ROUND = 300


def bouts(files: Snapshot) -> pd.DataFrame:
    """Return how and when each bout ended. A renamed event's bouts are listed twice in the file."""
    results, events = files.csv("fight_results.csv"), files.csv("ufc_event_details.csv")
    days = pd.to_datetime(events["DATE"].str.strip(), format="%B %d, %Y")
    day_of_event = dict(zip(events["EVENT"].str.strip(), days, strict=True))
    results["date"] = results["EVENT"].str.strip().map(day_of_event)
    results = results.dropna(subset=["date"]).drop_duplicates("URL")
    method = results["METHOD"].str.strip()
    last_round = pd.to_timedelta("0:" + results["TIME"].str.strip()).dt.total_seconds()
    return results[["date"]].assign(
        knockout=method.str.contains("KO").astype(int),
        submission=(method == "Submission").astype(int),
        decision=method.str.startswith("Decision").astype(int),
        seconds=(results["ROUND"] - 1) * SECONDS_A_ROUND + last_round,
        from_file="fight_results.csv",
    )
