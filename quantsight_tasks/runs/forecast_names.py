"""Reads the headings of a forecasts file by one rule.

A heading is an owner, which is a model or a series and may be absent, and then terms in any order.
A number beside a side is the level of a central interval, as in "Lo 80", "90%_lower" and
"ETS-hi-0.9". A number without one is a quantile, as in "Loans_q0.05", "P2.5" and "5%".
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, takewhile
from typing import NamedTuple

from quantsight_tasks.files.rows import field_name, is_blank

_SIDES = {"lo": 0, "low": 0, "lower": 0, "lwr": 0, "hi": 1, "high": 1, "upper": 1, "upr": 1}
_OF_AN_INTERVAL = {
    "%", "alpha", "bound", "limit", "ci", "pi", "conf", "confidence", "credible", "prediction",
    "interval", "level",
}  # fmt: skip
_OF_A_QUANTILE = {"%", "q", "ql", "p", "quantile", "percentile", "th"}
# A decimal mark parts no words. Some programs allow only _ as one.
_GAP = re.compile(r"(?!(?<=\d)[.,]\d)[\W_]+|(?<=[a-z]{2})(?=[A-Z])")
_TERM = re.compile(r"0_\d+|\d+(?:[.,]\d+|_\d(?!\d))?|[A-Z]?[a-z]+|[^\W\d_a-z]+|%")
_NUMBER = re.compile(r"\d\d?(?:\D\d+)?")
_LEVEL_ALONE = re.compile(r"0[.,]\d+|[5-9][05]|\d\d(?:[.,]\d+)? ?%(?: [A-Za-z]+){0,2}")


class ColumnName(NamedTuple):
    """Holds a heading's parts. `side` is 0 for a lower bound, 1 for an upper, or else None."""

    heading: str
    owner: str
    terms: str
    side: int | None
    number: float | None
    words: frozenset[str]

    @property
    def is_low(self) -> bool:
        """Return whether the number is under a half, as a share or as a percentage."""
        return self.number is not None and (self.number < 0.5 or 1 <= self.number < 50)


@lru_cache(maxsize=4096)
def column_name(heading: str) -> ColumnName | None:
    """Return the parts of a heading that names a bound or a quantile.

    >>> [column_name(heading)[1:5] for heading in ("Auto ETS-hi-97.5", "0_q0.05", "lower Loans")]
    [('Auto ETS', 'hi-97.5', 1, 97.5), ('0', 'q0.05', None, 0.05), ('Loans', 'lower', 0, None)]
    """
    text = re.sub(r"^X(?=\d)", "", heading[:200])  # R puts an X before a digit.
    cuts = [(text[: gap.start()], text[gap.end() :]) for gap in _GAP.finditer(text)]
    for owner, terms in [("", text), *cuts]:
        if name := _with_terms(heading, owner, terms):
            return name
    # Only a bound's owner may come last.
    names = (_with_terms(heading, owner, terms) for terms, owner in reversed(cuts))
    return next((name for name in names if name and name.side is not None), None)


def joined_header(above: Sequence[Sequence[object]], cells: Sequence[object]) -> list[object]:
    """Return a header with what the rows above add: a level, or what tells its columns apart."""
    names = {n: name for n, cell in enumerate(cells) if (name := column_name(str(cell)))}
    if cells and is_blank(cells[0]):
        # On Windows, pandas may write an empty line after each of its header's rows.
        above = [row for row in above if not all(map(is_blank, row))]
    adjoining = takewhile(lambda row: not all(map(is_blank, row)), reversed(above[-2:]))
    filled = [list(accumulate([*row, *[""] * len(cells)], _or_the_last)) for row in adjoining]
    parts = {n: [str(row[n]).strip() for row in filled if not is_blank(row[n])] for n in names}
    has_level = any(
        names[n].number is None and any(map(_LEVEL_ALONE.fullmatch, parts[n])) for n in names
    )
    if not has_level and len({field_name(cells[n]) for n in names}) == len(names):
        return list(cells)
    for own in parts.values():
        own.sort(key=lambda part: bool(_LEVEL_ALONE.fullmatch(part)))
    return [
        " ".join([*parts[n], str(cell)]) if n in parts else cell for n, cell in enumerate(cells)
    ]


def _or_the_last(last: object, cell: object) -> object:
    """Fill a blank from its left, since a merged cell leaves those to its right blank."""
    return last if is_blank(cell) else cell


def _with_terms(heading: str, owner: str, terms: str) -> ColumnName | None:
    found = [term.lower() for term in _TERM.findall(terms)]
    sides = [_SIDES[term] for term in found if term in _SIDES]
    numbers = [float(re.sub(r"\D", ".", term)) for term in found if _NUMBER.fullmatch(term)]
    words = frozenset(term for term in found if not (term in _SIDES or _NUMBER.fullmatch(term)))
    if len(sides) > 1 or len(numbers) > 1 or words - (_OF_AN_INTERVAL if sides else _OF_A_QUANTILE):
        return None
    # A bare 5 may count anything, but a bare 0.05 is a quantile.
    if not (sides or (numbers and (words or 0 < numbers[0] < 1))):
        return None
    side, number = next(iter(sides), None), next(iter(numbers), None)
    return ColumnName(heading, owner.strip("('\" "), terms, side, number, words)
