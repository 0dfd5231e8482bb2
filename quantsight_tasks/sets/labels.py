"""Defines how a set's manifest records the names that its series have in their data."""

from pydantic import BaseModel


class SeriesLabels(BaseModel):
    """Holds how the data of a set with one measure names its series and its periods."""

    # By series, each column that tells series apart, with the spellings of its cell.
    labels: dict[str, dict[str, list[str]]] = {}
    date_column: str = ""
