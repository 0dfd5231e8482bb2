import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

# Well-known polls that ask all adults at least once a month, by pollster and sponsor.
REGULAR_POLLS = {
    "Gallup/": "Gallup",
    "Ipsos/Reuters": "Reuters/Ipsos",
    "YouGov/The Economist": "The Economist/YouGov",
}


def regular_approval_polls(files: Snapshot) -> pd.DataFrame:
    """Return the regular polls' results among all adults, and not among voters alone."""
    polls = files.csv("president_approval_polls.csv")
    names = (polls["pollster"] + "/" + polls["sponsors"].fillna("")).map(REGULAR_POLLS)
    return polls.assign(pollster=names)[polls["population"] == "A"]


def democratic_leads(files: Snapshot) -> pd.DataFrame:
    """Return one lead for each generic ballot poll, which may have a row for each population."""
    rows = files.csv("generic_ballot_polls.csv")
    rows["value"] = rows["dem"] - rows["rep"]
    poll = ["pollster", "sponsors", "start_date", "end_date"]
    return rows.groupby(poll, dropna=False)["value"].mean().reset_index()
