from datetime import date, timedelta

import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot


def citywide_weeks(files: Snapshot) -> pd.DataFrame:
    """Return each offence's count by week. Up to its last entry, a week without one had none."""
    offences = files.json("master.json")["series"]["Citywide"]
    listed = offences["TotalMajor7"]
    # When weeks came to end on Sunday, both kinds were listed for a month.
    weeks = [w for w in listed if str(date.fromisoformat(w) + timedelta(days=1)) not in listed]
    return pd.DataFrame(
        {"date": week, "item": offence, "place": "New York City", "value": counts.get(week, 0)}
        for offence, counts in offences.items()
        for week in weeks
        if week <= max(counts)
    )
