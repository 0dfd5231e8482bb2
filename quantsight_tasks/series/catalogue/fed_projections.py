import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def median_dots(files: Snapshot) -> pd.DataFrame:
    """Return each meeting's median dot for the end of each later year.

    A cell of the file counts the officials who chose its row's rate. The meeting's own year is
    left out, since by December its rate is all but settled.
    """
    cells = files.csv("dotplot.csv").melt(["date", "midpoint"], var_name="year").dropna()
    cells = cells[cells["year"].str.isdigit() & (cells["year"] > cells["date"].str[:4])]
    dots = cells.loc[cells.index.repeat(cells["value"].astype(int))]
    return dots.groupby(["date", "year"])["midpoint"].median().reset_index(name="value")
