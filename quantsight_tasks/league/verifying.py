"""Checks a league from its files alone. No source, catalogue or log is opened."""

import re
import warnings
from collections.abc import Iterator
from datetime import date
from itertools import zip_longest
from pathlib import Path

import certifi
from cryptography import x509
from markupsafe import Markup
from rfc3161_client import VerificationError, VerifierBuilder

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.errors import UserError
from quantsight_tasks.league.settings import Settings
from quantsight_tasks.league.site import BOARD_FILE, PAGE, board_csv, render_page
from quantsight_tasks.league.standings import Standings, league_standings
from quantsight_tasks.questions.rounds import REFERENCE, STAMP_FILE, Round, read_rounds
from quantsight_tasks.questions.seals import changed_files, hashes, witness

_ROW = re.compile(r"<tr\b.*?</tr>", re.DOTALL | re.IGNORECASE)


def verify_league(
    league: Path, settings: Settings, roots_file: Path | None
) -> tuple[dict[str, Standings], list[str]]:
    """Return the standings as worked out again, and everything that is not as it should be."""
    rounds, roots = read_rounds(league), _read_roots(roots_file or Path(certifi.where()))
    faults = [f"Round {one.terms.day}: {fault}" for one in rounds for fault in _faults(one, roots)]
    last: dict[str, date] = {}
    for terms in (one.terms for one in rounds):
        if terms.previous != last.get(terms.timing):
            faults.append(f"Round {terms.day}: a round before it was added or removed")
        last[terms.timing] = terms.day
    if any(map(changed_files, rounds)):
        return {}, faults
    boards = league_standings(rounds, settings.min_resolved)
    if live := boards.get("live"):
        scored = set(live.results.loc[live.results[col.STATUS] == "resolved", col.ROUND])
        unsealed = scored.intersection(one.folder.name for one in rounds if not one.is_sealed)
        faults += [f"Round {day}: it has outcomes, but no seal" for day in sorted(unsealed)]
    table, page = (
        path.read_bytes().decode("utf-8-sig", "replace") if path.exists() else ""
        for path in (league / BOARD_FILE, league / PAGE)
    )
    if table.splitlines() != board_csv(boards.values()).splitlines():
        faults.append(f"{BOARD_FILE} is not the leaderboard that the rounds and outcomes give")
    rows = zip_longest(_table_rows(page), _table_rows(render_page(settings, rounds, boards)))
    if differing := next(((shown, right) for shown, right in rows if shown != right), None):
        faults.append("{} shows {!r} in place of {!r}".format(PAGE, *differing))
    return boards, faults


def _table_rows(page: str) -> list[str]:
    return [Markup(row.replace("</t", " </t")).striptags() for row in _ROW.findall(page)]


def _faults(round: Round, roots: list[x509.Certificate]) -> Iterator[str]:
    terms = round.terms
    if changed := changed_files(round):
        yield f"it differs from its seal in {', '.join(changed)}"
        return
    if any(question.cutoff != terms.day for question in round.questions):
        yield "its questions are of another day"
    if terms.deadline >= round.start:
        yield "its deadline is not before all of its measured periods"
    for entry in round.entries().values() if terms.timing == "live" else ():
        if entry.name != REFERENCE and entry.made_at >= terms.deadline:
            yield f"the entry of {entry.name} was made after the deadline"
    if stamp := witness(round):
        try:
            VerifierBuilder(roots=roots).build().verify_message(stamp, hashes(round))
        except (VerificationError, ValueError) as error:
            yield f"its timestamp is not signed under a root that you trust; see --roots ({error})"
    elif (round.folder / STAMP_FILE).exists():
        yield "its timestamp is not of these files, or not from before its measured periods"


def _read_roots(path: Path) -> list[x509.Certificate]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Some old roots have a serial number of 0.
            return x509.load_pem_x509_certificates(path.read_bytes())
    except ValueError:
        raise UserError(f"{path} holds no certificate in the PEM format.") from None
