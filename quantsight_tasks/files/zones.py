"""Reads the time zone that is named after a time of day."""

import re
from datetime import timedelta, timezone, tzinfo

from dateutil import tz

# Hours ahead of UTC. Some abbreviations are in use in several parts of the world.
_HOURS: dict[str, tuple[float, ...]] = {
    **dict.fromkeys(("UTC", "UT", "GMT", "WET"), (0,)),
    "EST": (-5,), "EDT": (-4,), "ET": (-5, -4), "CST": (-6, 8), "CDT": (-5,), "CT": (-6, -5),
    "MST": (-7,), "MDT": (-6,), "MT": (-7, -6), "PST": (-8,), "PDT": (-7,), "PT": (-8, -7),
    "AKST": (-9,), "AKDT": (-8,), "HST": (-10,), "AST": (-4, 3), "ADT": (-3,), "BRT": (-3,),
    "BST": (1, 6), "IST": (1, 5.5), "WEST": (1,), "CET": (1,), "CEST": (2,), "EET": (2,),
    "EEST": (3,), "MSK": (3,), "WAT": (1,), "CAT": (2,), "SAST": (2,), "EAT": (3,),
    "PKT": (5,), "ICT": (7,), "WIB": (7,), "SGT": (8,), "HKT": (8,), "PHT": (8,), "JST": (9,),
    "KST": (9,), "AWST": (8,), "ACST": (9.5,), "ACDT": (10.5,), "AEST": (10,), "AEDT": (11,),
    "NZST": (12,), "NZDT": (13,),
}  # fmt: skip
_ANY_ZONE = (-12, 14)
_NAMED_ZONE = re.compile(
    r"(?P<time>\d:\d\d(?:[\d:.]*+)(?: ?[AaPp]\.?[Mm]\b\.?)?+|\d ?[AaPp]\.?[Mm]\b\.?+)"
    r"(?P<offset>Z| ?[-+]\d\d:?\d\d)?+,? *"
    r"[(\[]?(?P<name>[A-Z][a-z]+(?:/[A-Za-z_-]+)+|(?:[A-Z][a-z]+ )+Time|[A-Z]{1,4}T|UTC|MSK|WIB)"
    r"\b(?<!OCT)(?<!SEPT)(?<!SAT)[)\]]?"
)


def split_zone(text: str) -> tuple[str, list[tzinfo]]:
    """Return a time without its zone's name, and the zones that the name could mean.

    An offset such as -04:00 stays in the text. An unknown name could be any zone on Earth.

    >>> text, zones = split_zone("15 Jul 2025 11:30 IST")
    >>> text, [str(zone) for zone in zones]
    ('15 Jul 2025 11:30', ['UTC+01:00', 'UTC+05:30'])
    """
    # dateutil reads GMT-4 as POSIX does, with the sign reversed.
    text = re.sub(r"(?:GMT|UTC) ?(?=[-+]\d)", "", text)
    named = _NAMED_ZONE.search(text)
    if not named:
        return re.sub(r"\([A-Za-z ]+\)$", "", text), []
    rest = text[: named.start()] + named["time"] + (named["offset"] or "") + text[named.end() :]
    rest = re.sub(r"\([A-Za-z ]+\)$", "", rest)
    if "/" in named["name"] and (zone := tz.gettz(named["name"])):
        return rest, [zone]
    return rest, [timezone(timedelta(hours=h)) for h in _HOURS.get(named["name"], _ANY_ZONE)]
