"""Checks a league from its files alone. No source, catalogue or log is opened."""

import re
import warnings
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import zip_longest
from pathlib import Path

import certifi
from cryptography import x509
from markupsafe import Markup
from rfc3161_client import VerificationError, VerifierBuilder
from rfc3161_client.tsp import TimeStampResponse

from quantsight_tasks.analysis import columns as col
from quantsight_tasks.errors import UserError
from quantsight_tasks.league.proof import Proof, league_proof
from quantsight_tasks.league.settings import Settings
from quantsight_tasks.league.site import BOARD_FILE, PAGE, RULE_MARK, board_csv, render_page
from quantsight_tasks.league.standings import Standings, league_standings
from quantsight_tasks.sets.outcome_seal import outcome_faults, sealed_outcomes
from quantsight_tasks.sets.rounds import (
    EARLIER_FOLDER,
    REFERENCE,
    STAMP_FILE,
    Round,
    read_rounds,
)
from quantsight_tasks.sets.seals import changed_files, is_stamped, witness

_ROW = re.compile(r"<tr\b.*?</tr>", re.DOTALL | re.IGNORECASE)


def verify_league(
    league: Path, settings: Settings, roots_file: Path | None
) -> tuple[dict[str, Standings], list[str], Proof]:
    """Return the standings as worked out again, all that is amiss, and what is proved."""
    rounds, roots, trusted = read_rounds(league), trusted_roots(roots_file), {}
    seal, stored = sealed_outcomes(league)
    faults, last = outcome_faults(seal, stored), dict[str, date]()
    for round in rounds:
        terms, found = round.terms, list(_faults(round))
        if not changed_files(round) and (stamp := witness(round)):
            if fault := signature_fault(stamp.response, roots):
                found.append(fault)
            else:
                trusted[terms.day] = stamp
        if terms.previous != last.get(terms.timing):
            found.append("a round before it was added or removed")
        last[terms.timing] = terms.day
        faults += [f"Round {terms.day}: {fault}" for fault in found]
    proof = league_proof(seal, stored, rounds, trusted)
    if any(map(changed_files, rounds)):
        return {}, faults, proof
    boards = league_standings(rounds, settings.min_resolved)
    if live := boards.get("live"):
        scored = set(live.results.loc[live.results[col.STATUS] == "resolved", col.ROUND])
        unsealed = scored.intersection(one.folder.name for one in rounds if not one.is_sealed)
        faults += [f"Round {day}: it has outcomes, but no seal" for day in sorted(unsealed)]
    is_uncapped = not seal.lines and {one.terms.format for one in rounds} == {1}
    if is_uncapped and RULE_MARK not in _text(league / PAGE):
        proof.on_trust.append("That the site, written under the earlier rule, was right by it.")
    else:
        faults += _site_faults(league, settings, rounds, boards)
    return boards, faults, proof


def trusted_roots(file: Path | None = None) -> list[x509.Certificate]:
    """Return the roots in a file, or else the default authority's and Mozilla's.

    Mozilla's list is for websites and drops old roots, so the default authority's are kept here.
    """
    paths = [file] if file else [Path(__file__).with_name("roots.pem"), Path(certifi.where())]
    try:
        with warnings.catch_warnings(action="ignore"):  # Some old roots have a serial number of 0.
            return x509.load_pem_x509_certificates(b"\n".join(map(Path.read_bytes, paths)))
    except ValueError:
        raise UserError(f"{paths[-1]} holds no certificate in the PEM format.") from None


def signature_fault(response: TimeStampResponse, roots: list[x509.Certificate]) -> str:
    """Return why a timestamp's signer is not trusted, as of the time that it gives, or ""."""
    digest = response.tst_info.message_imprint.message
    try:
        VerifierBuilder(roots=roots).build().verify(response, digest)
    except (VerificationError, ValueError) as error:
        return f"its timestamp is not signed under a root that you trust; see --roots ({error})"
    return ""


def _faults(round: Round) -> Iterator[str]:
    terms = round.terms
    if changed := changed_files(round):
        yield f"it differs from its seal in {', '.join(changed)}"
        return
    if any(question.cutoff != terms.day for question in round.questions):
        yield "its questions are of another day"
    if terms.deadline >= round.start:
        yield "its deadline is not before all of its measured periods"
    entries, stamp = round.entries(), witness(round)
    for entry in entries.values() if terms.timing == "live" else ():
        if entry.name != REFERENCE and entry.made_at >= terms.deadline:
            yield f"the entry of {entry.name} was made after the deadline"
    for name in sorted(stamp.earlier.keys() - entries.keys()) if stamp and stamp.earlier else ():
        yield f"the entry of {name} was witnessed, and has been removed"
    if ((round.folder / STAMP_FILE).exists() and not is_stamped(round)) or (
        (round.folder / EARLIER_FOLDER / STAMP_FILE).exists() and not stamp
    ):
        yield "its timestamp is not of these files, or not from before its measured periods"


def _site_faults(
    league: Path, settings: Settings, rounds: Sequence[Round], boards: dict[str, Standings]
) -> Iterator[str]:
    if _text(league / BOARD_FILE).splitlines() != board_csv(boards.values()).splitlines():
        yield f"{BOARD_FILE} is not the leaderboard that the rounds and outcomes give"
    pages = _text(league / PAGE), render_page(league, settings, rounds, boards)
    rows = zip_longest(*map(_table_rows, pages))
    if differing := next(((shown, right) for shown, right in rows if shown != right), None):
        yield "{} shows {!r} in place of {!r}".format(PAGE, *differing)


def _text(path: Path) -> str:
    return path.read_bytes().decode("utf-8-sig", "replace") if path.exists() else ""


def _table_rows(page: str) -> list[str]:
    return [Markup(row.replace("</t", " </t")).striptags() for row in _ROW.findall(page)]
