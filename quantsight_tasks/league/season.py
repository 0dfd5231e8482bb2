"""Reads a league as the public may know it, from its own folder or from a copy of its site.

A round's forecasts are public once it is sealed. Until then, only who has entered it is.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd
from pydantic import AwareDatetime, BaseModel

from quantsight_tasks import __version__
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import records_of
from quantsight_tasks.analysis.results import league_results
from quantsight_tasks.errors import UserError
from quantsight_tasks.hashing import text_hash
from quantsight_tasks.league.settings import Settings, read_settings
from quantsight_tasks.league.standings import Standings, standings
from quantsight_tasks.questions import read_manifest
from quantsight_tasks.sets.outcomes import LEAGUE_FILE, SITE_FILE
from quantsight_tasks.sets.rounds import Round, Terms, midnight, read_rounds

_EXAMPLES = 2


class SourceTerms(BaseModel):
    """Says whose figures a source has, and on what terms, as a round's manifest records it."""

    publisher: str = ""
    licence: str = ""
    redistributable: bool = False


class _SourceKeys(BaseModel):
    sources: dict[str, SourceTerms] = {}


class _Received(BaseModel):
    """Holds the columns of the results that tell of an entry, and give no forecast away."""

    name: str
    entrant_kind: str
    notes: str
    made_on: str
    proof: str
    contamination: str
    missed: bool
    answered: float


class OpenRound(BaseModel):
    """Holds what is public of a round that is not sealed.

    `example` is the id of its first question, and `due` has a day for each.
    """

    terms: Terms
    example: str
    due: list[str | None]
    entries: list[_Received]

    def rows(self) -> pd.DataFrame:
        """Return its rows of the results, in which every question is pending."""
        about = {col.ROUND: str(self.terms.day), col.TIMING: self.terms.timing}
        asked = pd.DataFrame({col.DUE: self.due, col.STATUS: "pending", col.HELD: ""} | about)
        asked[col.SAMPLE_ID] = asked.index.astype(str)
        return pd.DataFrame(map(dict, self.entries)).merge(asked, how="cross")


class Facts(BaseModel):
    """Holds all that a site rests on besides its sealed rounds and outcomes, as its `league.json`.

    Attributes:
        code: The `code_hash` of the program that wrote the site.
        examples: Some questions of the newest round.
        withheld: The sources whose figures may not be published.
    """

    format: Literal[1] = 1
    release: str = __version__
    code: str
    written_at: AwareDatetime
    title: str
    contact: str
    repository: str
    days_to_enter: int
    min_resolved: int
    examples: list[str]
    withheld: list[str]
    open_rounds: list[OpenRound]

    @property
    def invites_entries(self) -> bool:
        return bool(self.contact or self.repository)


class Season(NamedTuple):
    """Holds a league's rounds that have a folder, and its standings by timing.

    Replayed rounds are ranked apart from live ones, since their outcomes were known.
    """

    folder: Path
    facts: Facts
    rounds: list[Round]
    boards: dict[str, Standings]

    @property
    def terms(self) -> dict[str, Terms]:
        """Return the terms of every round by its day, oldest first."""
        every = [*(r.terms for r in self.rounds), *(r.terms for r in self.facts.open_rounds)]
        return {str(one.day): one for one in sorted(every, key=lambda one: one.day)}

    @property
    def taking(self) -> OpenRound | None:
        """Return the round that takes forecasts, a live one before a replayed one."""
        now = self.facts.written_at
        taking = (one for one in self.facts.open_rounds if one.terms.is_in_time(now))
        return min(taking, key=lambda one: one.terms.timing != "live", default=None)

    @property
    def next_round(self) -> tuple[datetime, datetime] | None:
        """Return when the next live round is due to open and to close."""
        if not (days := [one.day for one in self.terms.values() if one.timing == "live"]):
            return None
        due = days[0] + timedelta(weeks=(days[-1] - days[0]).days // 7 + 1)
        opening = midnight(max(due, self.facts.written_at.date()))
        return opening, opening + timedelta(days=self.facts.days_to_enter + 1)


def read_season(folder: Path, facts: Facts) -> Season:
    """Work the standings out from a folder's sealed rounds and outcomes."""
    rounds, waiting = read_rounds(folder), [one.rows() for one in facts.open_rounds]
    results = league_results([round for round in rounds if round.is_sealed])
    results = pd.concat([results, *waiting] if len(results) else waiting or [results]).reindex(
        columns=results.columns
    )
    results = results.sort_values(col.ROUND, kind="stable", ignore_index=True)
    open_days = [str(one.terms.day) for one in facts.open_rounds]
    boards = {
        str(timing): standings(own, facts.min_resolved, open_days)
        for timing, own in results.groupby(col.TIMING)
    }
    return Season(folder, facts, rounds, boards)


def current_facts(league: Path, settings: Settings, now: datetime) -> Facts:
    """Return the facts of a league's own folder."""
    rounds = read_rounds(league)
    newest = {one.cluster: one.question for round in rounds[-1:] for one in round.questions}
    withheld = {name for round in rounds for name in barred_sources(round, settings.may_publish)}
    return Facts(
        code=code_hash(),
        written_at=now,
        examples=list(newest.values())[:_EXAMPLES],
        withheld=sorted(withheld),
        open_rounds=[_open_round(round) for round in rounds if not round.is_sealed],
        **settings.model_dump(include=set(Facts.model_fields)),
    )


@cache
def code_hash() -> str:
    """Return a hash of the code that makes pages, which differs between commits of one release."""
    package = Path(__file__).parents[1]
    files = (path for name in ("analysis", "league") for path in (package / name).rglob("*"))
    sources = sorted(path for path in files if path.suffix in (".py", ".html", ".css", ".js"))
    return text_hash(__version__ + "".join(path.read_text("utf-8") for path in sources))


def stated_facts(site: Path) -> Facts:
    """Return the facts that a site states."""
    try:
        return Facts.model_validate_json((site / SITE_FILE).read_bytes())
    except ValueError as error:
        raise UserError(
            f"{site / SITE_FILE} is damaged, or from a later release. {error}"
        ) from None


def is_copy(folder: Path) -> bool:
    """Return whether a folder is a copy of a league's site, and not the league's own."""
    return (folder / SITE_FILE).is_file() and not (folder / LEAGUE_FILE).is_file()


def facts_of(folder: Path, now: datetime) -> Facts:
    """Return the facts of a league's own folder, or of a copy of its site."""
    if not is_copy(folder):
        return current_facts(folder, read_settings(folder), now)
    if (facts := stated_facts(folder)).withheld:
        raise UserError(f"{folder} withholds some figures. Ask for the league's own folder.")
    return facts


def sources_of(round: Round) -> dict[str, SourceTerms]:
    """Return the terms of each source whose figures a round's files may hold."""
    asked = {source_name(question.series): SourceTerms() for question in round.questions}
    return asked | read_manifest(round.file, _SourceKeys).sources


def barred_sources(round: Round, allowed: Collection[str]) -> set[str]:
    """Return a round's sources whose figures may not be published, other than those `allowed`."""
    return {name for name, one in sources_of(round).items() if not one.redistributable} - {*allowed}


def source_name(series: str) -> str:
    """Return the source that the id of a series, or of its target, starts with."""
    return series.partition(".")[0]


def _open_round(round: Round) -> OpenRound:
    rows = league_results([round])
    about = dict.fromkeys(_Received.model_fields, "first") | {col.ANSWERED: "mean"}
    entries = rows.groupby(col.NAME, sort=False).agg(about)
    due = list(rows.drop_duplicates(col.SAMPLE_ID)[col.DUE])
    example = round.questions[0].id
    return OpenRound(terms=round.terms, example=example, due=due, entries=records_of(entries))
