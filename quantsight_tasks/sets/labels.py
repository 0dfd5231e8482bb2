"""Defines questions' labels: the paper's domains and bands of size, and the names of series."""

from pydantic import BaseModel

DOMAINS = (
    "Business, Finance & Technology",
    "Politics & Geopolitics",
    "Infrastructure & Transport",
    "Culture & Entertainment",
    "Crime & Legal",
    "Sports",
    "Science, Health & Environment",
    "Education",
)
MAGNITUDES = ("0–1", "1–10", "10–100", "100–1K", "1K–10K", "10K–100K", "100K+")


class SeriesLabels(BaseModel):
    """Holds how the data of a set with one measure names its series and its periods.

    Attributes:
        labels: By series, each column that tells series apart, with the spellings of its cell.
        date_column: The column of dates.
    """

    labels: dict[str, dict[str, list[str]]] = {}
    date_column: str = ""


def magnitude(value: float) -> str:
    """Return the paper's band for a value's size. A band holds its lower edge."""
    edges = [10**power for power in range(len(MAGNITUDES) - 1)]
    edges_reached = [edge for edge in edges if edge <= abs(value)]
    return MAGNITUDES[len(edges_reached)]
