"""Respells dates that name their month in another language than English."""

import re

# German, French, Spanish, Italian, Portuguese and Dutch.
_NAMES = (
    "januar janvier enero gennaio janeiro januari",
    "februar février febrero febbraio fevereiro februari",
    "märz mars marzo março maart",
    "avril abril aprile",
    "mai mayo maggio maio mei",
    "juni juin junio giugno junho",
    "juli juillet julio luglio julho",
    "août agosto augustus",
    "septembre septiembre settembre setembro",
    "oktober octobre octubre ottobre outubro",
    "novembre noviembre novembro",
    "dezember décembre diciembre dicembre dezembro",
)
_MONTHS = {name: month for month, names in enumerate(_NAMES, 1) for name in names.split()}
_DAY_FIRST = re.compile(r"\b(\d\d?)(?:\.|er)? (?:de )?([^\W\d]+),? (?:de )?(\d{4})\b")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")


def foreign_month(word: str) -> int | None:
    """Return the month that a name or its first letters mean, if they mean only one.

    >>> foreign_month("Okt"), foreign_month("janv"), foreign_month("jui")
    (10, 1, None)
    """
    months = {month for name, month in _MONTHS.items() if name.startswith(word.lower())}
    return months.pop() if len(months) == 1 and len(word) > 2 else None


def respell_foreign_dates(text: str) -> str:
    """Return the text with such dates written as year-month-day.

    >>> respell_foreign_dates("15 de diciembre de 2025"), respell_foreign_dates("2025年12月15日")
    ('2025-12-15', '2025-12-15 ')
    """

    def respell(found: re.Match[str]) -> str:
        month = _MONTHS.get(found[2].lower())
        return f"{found[3]}-{month}-{found[1]}" if month else found[0]

    return _DAY_FIRST.sub(respell, _YEAR_FIRST.sub(r"\1-\2-\3 ", text))
