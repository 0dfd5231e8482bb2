import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def first_round_polls(files: Snapshot) -> pd.DataFrame:
    """Return each candidate's first-round share in each poll, averaged over its line-ups."""
    rows = files.csv("presidentielle2027.csv")
    polls = rows[rows["tour"] == "1er Tour"].groupby(["nom_institut", "fin_enquete", "candidat"])
    return polls["intentions"].mean().reset_index()
