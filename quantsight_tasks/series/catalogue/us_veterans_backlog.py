import pandas as pd

from quantsight_tasks.series.snapshot import Snapshot

MIN_PLAUSIBLE_CLAIMS = 10_000


def national_backlog(files: Snapshot) -> pd.DataFrame:
    """Return the weekly backlog, without a run of weeks in which the copy holds a wrong figure.

    Those weeks read about 1,700, between neighbours that are some forty times as large.
    """
    weeks = pd.DataFrame(files.json("va_claims_backlog.json")["series"])
    return weeks[weeks["value"] >= MIN_PLAUSIBLE_CLAIMS]
