import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

# Best Picture had only five nominees until this year's films.
FIRST_YEAR = "2009"


def nomination_counts(files: Snapshot) -> pd.DataFrame:
    """Return counts for each year of films. Naming a film would reveal that it was nominated."""
    table = files.csv("oscars.csv", sep="\t", dtype={"Year": str})
    table = table[~table["Class"].isin(["SciTech", "Special"]) & (table["Year"] >= FIRST_YEAR)]
    table = table.assign(FilmId=table["FilmId"].str.split("|")).explode("FilmId")
    per_film = table.groupby(["Year", "FilmId"]).size().groupby("Year")
    acting = table[table["Class"] == "Acting"].groupby("Year")["FilmId"]
    counts = {"most": per_film.max(), "films": per_film.size(), "acting": acting.nunique()}
    return pd.DataFrame(counts).reset_index()
