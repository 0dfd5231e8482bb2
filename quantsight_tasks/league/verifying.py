"""Checks a league from its files alone. No source, catalogue or log is opened."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import certifi
from cryptography import x509
from markupsafe import Markup
from rfc3161_client import VerificationError, VerifierBuilder

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.errors import UserError
from quantsight_tasks.league.settings import Settings
from quantsight_tasks.league.site import BOARD_FILE, PAGE, board_csv, board_text
from quantsight_tasks.league.standings import Standings, league_standings
from quantsight_tasks.questions.rounds import STAMP_FILE, Round, read_rounds
from quantsight_tasks.questions.seals import changed_files, hashes, witness


def verify_league(
    league: Path, settings: Settings, roots_file: Path | None
) -> tuple[dict[str, Standings], list[str]]:
    """Return the standings as worked out again, and everything that is not as it should be."""
    rounds, roots = read_rounds(league), _read_roots(roots_file or Path(certifi.where()))
    faults = [f"Round {one.terms.day}: {fault}" for one in rounds for fault in _faults(one, roots)]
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
    shown = Markup(page).striptags()
    for row in (row for one in boards.values() for row in board_text(one).to_numpy()):
        if (text := " ".join(" ".join(row).split())) not in shown:
            faults.append(f"{PAGE} does not show the row: {text}")
    return boards, faults


def _faults(round: Round, roots: list[x509.Certificate]) -> Iterator[str]:
    terms = round.terms
    if changed := changed_files(round):
        yield f"it differs from its seal in {', '.join(changed)}"
        return
    if terms.previous and not round.folder.with_name(str(terms.previous)).is_dir():
        yield f"the round before it, {terms.previous}, is missing"
    if terms.deadline >= round.start:
        yield "its deadline is not before all of its measured periods"
    for entry in round.entries().values() if terms.timing == "live" else ():
        if entry.made_at >= terms.deadline:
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
