import re

import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

HEADER_LINES = 4
REGIONS = ("nino12", "nino3", "nino34", "nino4")


def anomalies(files: Snapshot) -> pd.DataFrame:
    """Return each region's anomaly by week. A negative one touches the number before it."""
    lines, rows = files.open("weeks.txt").read().decode().splitlines(), []
    for line in filter(str.strip, lines[HEADER_LINES:]):
        day, figures = line.split(maxsplit=1)
        own = re.findall(r"-?\d+\.\d", figures)[1::2]
        rows.append({"date": day} | dict(zip(REGIONS, own, strict=True)))
    return pd.DataFrame(rows)
