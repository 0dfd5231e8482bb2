"""Checks a league, or a copy of its site, and says what the files prove and what rests on trust.

No source, catalogue or log is opened.
"""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import zip_longest
from pathlib import Path

import certifi
from cryptography import x509
from rfc3161_client import VerificationError, VerifierBuilder, decode_timestamp_response
from rfc3161_client.tsp import TimeStampResponse

from quantsight_tasks.analysis.display import MISSING, listed
from quantsight_tasks.errors import UserError
from quantsight_tasks.league.season import (
    Season,
    code_hash,
    facts_of,
    is_copy,
    read_season,
    stated_facts,
)
from quantsight_tasks.league.site import BOARD_FILE, SITE, site_files
from quantsight_tasks.league.standings import Standings
from quantsight_tasks.sets.ledger import Change, OutcomeSeal, outcome_faults, sealed_outcomes
from quantsight_tasks.sets.outcomes import LEAGUE_FILE, SITE_FILE, Outcomes, is_league
from quantsight_tasks.sets.rounds import (
    EARLIER_FOLDER,
    REFERENCE,
    STAMP_FILE,
    Round,
    Terms,
    Witness,
    changed_files,
    read_rounds,
    seal_hash,
    witness,
)

_CHART = re.compile(r'<figure class="drawn">.*?</figure>', re.DOTALL)
_MAX_SITE_FAULTS = 10
_WITHHELD = "seal only"
_ALL_PAGES = "That the pages are right."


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
        if any(one.files == _WITHHELD for one in self.rounds):
            return "Only the seals and timestamps were checked, and no score."
        is_unchecked = any(doubt.startswith(_ALL_PAGES) for doubt in self.on_trust)
        files = "The pages were not checked. The other files" if is_unchecked else "The files"
        if not (witnessed := sum(one.entries_witnessed for one in self.rounds)):
            return f"Nothing is witnessed. {files} agree with each other, but that proves little."
        return (
            f"{files} agree with each other, and {witnessed:,} of the "
            f"{sum(one.entries for one in self.rounds):,} entries are proved to be from before "
            "any period that they forecast."
        )


def verify_league(
    league: Path, roots_file: Path | None
) -> tuple[dict[str, Standings], list[str], Proof]:
    """Return the standings as worked out again, all that is amiss, and what is proved."""
    if not is_league(league):
        raise UserError(
            f"{league} has no {LEAGUE_FILE} or {SITE_FILE}. Give a league's folder, or a copy of "
            "its site."
        )
    rounds, roots = read_rounds(league), trusted_roots(roots_file)
    copied = stated_facts(league) if is_copy(league) else None
    gaps = list(_gaps(rounds, [one.terms for one in copied.open_rounds] if copied else []))
    if copied and copied.withheld:
        faults, proof = _verify_seals(rounds, roots, copied.withheld)
        return {}, gaps + faults, proof
    seal, stored = sealed_outcomes(league)
    faults, trusted, changed = [*outcome_faults(seal, stored), *gaps], {}, set()
    for round in rounds:
        terms = round.terms
        if names := changed_files(round):
            changed.add(terms.day)
            found = [f"it differs from its seal in {', '.join(names)}"]
        elif copied and not round.is_sealed:
            changed.add(terms.day)
            found = ["it has no seal"]
        else:
            found = list(_faults(round, stamp := witness(round), stored))
            if stamp and (fault := signature_fault(stamp.response, roots)):
                found.append(fault)
            elif stamp:
                trusted[terms.day] = stamp
        faults += [f"Round {terms.day}: {fault}" for fault in found]
    proof = _proof(seal, stored, rounds, trusted, changed)
    if changed:
        return {}, faults, proof
    site = league if copied else league / SITE
    stated = copied or (stated_facts(site) if (site / SITE_FILE).exists() else None)
    now = stated.written_at if stated else datetime.now(UTC)
    season = read_season(league, copied or facts_of(league, now))
    if not stated:
        proof.on_trust.append(f"{_ALL_PAGES} Run the league once, for a site that can be checked.")
        return season.boards, faults, proof
    differing = dict(_site_faults(site, season))
    if stated.code != code_hash() and differing.keys() - {BOARD_FILE}:
        proof.on_trust.append(
            f"{_ALL_PAGES} They differ from this program's, but say that another wrote them, of "
            f"release {stated.release}. Check them with the commit that the league runs."
        )
        differing = {name: fault for name, fault in differing.items() if name == BOARD_FILE}
    else:
        unsealed = ", and all that is shown of an open round" if copied else ""
        proof.on_trust.append(f"That what the charts draw is right{unsealed}.")
    return season.boards, [*faults, *list(differing.values())[:_MAX_SITE_FAULTS]], proof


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


def _gaps(rounds: Sequence[Round], said_to_be_open: Sequence[Terms]) -> Iterator[str]:
    """Yield each break in the chain of rounds. A round opens only once the last is sealed."""
    last, unsealed = dict[str, date](), {one.day for one in said_to_be_open}
    for terms in sorted([*(one.terms for one in rounds), *said_to_be_open], key=lambda t: t.day):
        if terms.previous != last.get(terms.timing):
            yield f"Round {terms.day}: a round before it was added or removed"
        elif terms.previous in unsealed:
            yield f"Round {terms.previous}: it is shown as open, though a later one has opened"
        last[terms.timing] = terms.day


def _verify_seals(
    rounds: Sequence[Round], roots: list[x509.Certificate], withheld: list[str]
) -> tuple[list[str], Proof]:
    """Check what there is of each round, in a copy of a site that withholds figures."""
    faults, proofs = [], []
    for round in rounds:
        day, time, found = round.terms.day, None, []
        # A round is published whole, or else without any of the files that hold figures.
        is_whole, names = round.file.exists(), changed_files(round)
        if not round.is_sealed:
            found.append("it has no seal")
        elif changed := [name for name in names if is_whole or (round.folder / name).exists()]:
            found.append(f"it differs from its seal in {', '.join(changed)}")
        elif (path := round.folder / STAMP_FILE).exists():
            try:
                response = decode_timestamp_response(path.read_bytes())
                if response.tst_info.message_imprint.message.hex() != seal_hash(round):
                    raise ValueError
                found += filter(None, [signature_fault(response, roots)])
                time = None if found else response.tst_info.gen_time
            except ValueError:
                found.append("its timestamp is not of its seal")
        faults += [f"Round {day}: {fault}" for fault in found]
        is_early = bool(time and time < round.terms.deadline)
        proofs.append(RoundProof(day, _WITHHELD, 0, 0, time, is_early, 0, 0, 0))
    doubt = f"Every entry, outcome and score, since the figures of {listed(withheld)} are withheld."
    return faults, Proof(proofs, [], [doubt])


def _faults(round: Round, stamp: Witness | None, stored: Outcomes) -> Iterator[str]:
    """Yield what is amiss in a round whose files are as they were sealed."""
    terms = round.terms
    if any(question.cutoff != terms.day for question in round.questions):
        yield "its questions are of another day"
    if terms.deadline >= round.start:
        yield "its deadline is not before all of its measured periods"
    outcomes = filter(None, map(stored.of, round.questions))
    if (
        terms.timing == "live"
        and not round.is_sealed
        and any(o.answer is not None for o in outcomes)
    ):
        yield "it has outcomes, but no seal"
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


def _site_faults(site: Path, season: Season) -> Iterator[tuple[str, str]]:
    """Yield each file that is not as the rounds and outcomes give it, charts apart, and how."""
    for name, right in site_files(season, draws=False):
        shown = path.read_bytes() if (path := site / name).is_file() else b""
        if name.endswith(".html"):
            lines = zip_longest(_lines(shown), _lines(right), fillvalue="")
            if differing := next((pair for pair in lines if pair[0] != pair[1]), None):
                yield name, "{} shows {!r:.300} in place of {!r:.300}".format(path, *differing)
        elif shown.splitlines() != right.splitlines():
            what = "the leaderboard" if name == BOARD_FILE else "the file"
            yield name, f"{path} is not {what} that the rounds and outcomes give"


def _lines(page: bytes) -> list[str]:
    return [
        line for line in _CHART.sub("", page.decode(errors="replace")).splitlines() if line.strip()
    ]
