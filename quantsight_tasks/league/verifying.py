"""Checks a league from its files alone, and says what they prove and what rests on trust.

No source, catalogue or log is opened.
"""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import zip_longest
from pathlib import Path

import certifi
from cryptography import x509
from markupsafe import Markup
from rfc3161_client import VerificationError, VerifierBuilder
from rfc3161_client.tsp import TimeStampResponse

from quantsight_tasks import upgrade
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.display import MISSING, listed
from quantsight_tasks.errors import UserError
from quantsight_tasks.league.settings import Settings
from quantsight_tasks.league.site import BOARD_FILE, PAGE, RULE_MARK, board_csv, render_page
from quantsight_tasks.league.standings import Standings, league_standings
from quantsight_tasks.sets.ledger import Change, OutcomeSeal, outcome_faults, sealed_outcomes
from quantsight_tasks.sets.outcomes import Outcomes
from quantsight_tasks.sets.rounds import (
    EARLIER_FOLDER,
    REFERENCE,
    STAMP_FILE,
    Round,
    Witness,
    changed_files,
    read_rounds,
    witness,
)

_ROW = re.compile(r"<tr\b.*?</tr>", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class RoundProof:
    """Counts a round's entries and outcomes, and those that a seal or a timestamp vouches for.

    An outcome is witnessed if a later round's timestamp covers its line in the outcomes' seal.
    """

    round: date
    files: str
    entries: int
    entries_witnessed: int
    witnessed_at: datetime | None
    before_deadline: bool
    outcomes: int
    outcomes_sealed: int
    outcomes_witnessed: int

    def cells(self) -> list[str]:
        """Return it as a row of a table."""
        side = "before" if self.before_deadline else "after"
        return [
            str(self.round),
            self.files,
            f"{self.entries_witnessed:,} of {self.entries:,}",
            f"{self.witnessed_at:%F %H:%M}, {side} the deadline" if self.witnessed_at else MISSING,
            f"{self.outcomes_sealed:,} of {self.outcomes:,}",
            f"{self.outcomes_witnessed:,} of {self.outcomes:,}",
        ]


@dataclass(frozen=True)
class Proof:
    """Holds what is established of each round, the corrected outcomes, and what is not proved."""

    rounds: list[RoundProof]
    corrections: list[Change]
    on_trust: list[str]

    def summary(self) -> str:
        """Return what it comes to, for a league in which no fault was found."""
        if not (witnessed := sum(one.entries_witnessed for one in self.rounds)):
            return "Nothing is witnessed. The files agree with each other, but that proves little."
        return (
            f"The files agree with each other, and {witnessed:,} of the "
            f"{sum(one.entries for one in self.rounds):,} entries are proved to be from before "
            "any period that they forecast."
        )


def verify_league(
    league: Path, settings: Settings, roots_file: Path | None
) -> tuple[dict[str, Standings], list[str], Proof]:
    """Return the standings as worked out again, all that is amiss, and what is proved."""
    rounds, roots = read_rounds(league), trusted_roots(roots_file)
    seal, stored = sealed_outcomes(league)
    faults, last, trusted, changed = outcome_faults(seal, stored), dict[str, date](), {}, set()
    for round in rounds:
        terms = round.terms
        if names := changed_files(round):
            changed.add(terms.day)
            found = [f"it differs from its seal in {', '.join(names)}"]
        else:
            found = list(_faults(round, stamp := witness(round)))
            if stamp and (fault := signature_fault(stamp.response, roots)):
                found.append(fault)
            elif stamp:
                trusted[terms.day] = stamp
        if terms.previous != last.get(terms.timing):
            found.append("a round before it was added or removed")
        last[terms.timing] = terms.day
        faults += [f"Round {terms.day}: {fault}" for fault in found]
    proof = _proof(seal, stored, rounds, trusted, changed)
    if changed:
        return {}, faults, proof
    boards = league_standings(rounds, settings.min_resolved)
    if live := boards.get("live"):
        scored = set(live.results.loc[live.results[col.STATUS] == "resolved", col.ROUND])
        unsealed = scored.intersection(one.folder.name for one in rounds if not one.is_sealed)
        faults += [f"Round {day}: it has outcomes, but no seal" for day in sorted(unsealed)]
    has_later_files = bool(seal.lines) or RULE_MARK in _text(league / PAGE)
    if doubt := upgrade.site_on_trust((one.terms.format for one in rounds), has_later_files):
        proof.on_trust.append(doubt)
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


def _faults(round: Round, stamp: Witness | None) -> Iterator[str]:
    """Yield what is amiss in a round whose files are as they were sealed."""
    terms = round.terms
    if any(question.cutoff != terms.day for question in round.questions):
        yield "its questions are of another day"
    if terms.deadline >= round.start:
        yield "its deadline is not before all of its measured periods"
    entries = round.entries()
    for entry in entries.values() if terms.timing == "live" else ():
        if entry.name != REFERENCE and entry.made_at >= terms.deadline:
            yield f"the entry of {entry.name} was made after the deadline"
    for name in sorted(stamp.earlier.keys() - entries.keys()) if stamp and stamp.earlier else ():
        yield f"the entry of {name} was witnessed, and has been removed"
    has_newest = (round.folder / STAMP_FILE).exists()
    has_earlier = (round.folder / EARLIER_FOLDER / STAMP_FILE).exists()
    if (has_newest and not (stamp and stamp.earlier is None)) or (has_earlier and not stamp):
        yield "its timestamp is not of these files, or not from before its measured periods"


def _proof(
    seal: OutcomeSeal,
    stored: Outcomes,
    rounds: Sequence[Round],
    trusted: Mapping[date, Witness],
    changed: set[date],
) -> Proof:
    """Return what is proved, given the rounds' timestamps that are signed under a trusted root."""
    recorded = {one.terms.outcomes_seal for one in rounds if one.terms.day in trusted}
    covered = max((n for n, line in enumerate(seal.lines, 1) if line in recorded), default=0)
    witnessed = Outcomes(list(seal.lines.values())[:covered])

    def of_round(round: Round) -> RoundProof:
        day, stamp = round.terms.day, trusted.get(round.terms.day)
        if day in changed:
            return RoundProof(day, "changed", 0, 0, None, False, 0, 0, 0)
        entries, time = round.entries(), stamp.response.tst_info.gen_time if stamp else None
        outcomes = [found for question in round.questions if (found := stored.of(question))]
        sealed = [outcome for outcome in outcomes if seal.holds(outcome)]
        return RoundProof(
            round=day,
            files="as sealed" if round.is_sealed else "not yet sealed",
            entries=len(entries),
            entries_witnessed=len(stamp.names(entries)) if stamp else 0,
            witnessed_at=time,
            before_deadline=bool(time and time < round.terms.deadline),
            outcomes=len(outcomes),
            outcomes_sealed=len(sealed),
            outcomes_witnessed=sum(witnessed.like(one) == seal.latest.like(one) for one in sealed),
        )

    proofs = [of_round(round) for round in rounds]
    return Proof(proofs, list(seal.corrections(stored)), list(_on_trust(proofs, stored)))


def _on_trust(rounds: Sequence[RoundProof], stored: Outcomes) -> Iterator[str]:
    doubts = {
        "entries with no timestamp came before their outcomes": [
            one for one in rounds if one.entries_witnessed < one.entries
        ],
        "the entries met the deadline": [
            one for one in rounds if one.witnessed_at and not one.before_deadline
        ],
        "outcomes with no timestamp are as they were first stored": [
            one for one in rounds if one.outcomes_witnessed < one.outcomes
        ],
    }
    for doubt, found in doubts.items():
        if found:
            days = listed(f"round {one.round}" for one in found)
            yield f"That {doubt}, in {'every round' if len(found) == len(rounds) else days}."
    if is_users := [outcome.is_users for outcome in stored]:
        yield (
            f"That the outcomes are the sources' true figures. Marked as given by hand: "
            f"{sum(is_users):,} of {len(is_users):,}."
        )
    yield "That only one version of each round was stamped, and that the newest rounds were kept."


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
