"""Says what a league's seals and timestamps establish, and what rests on its organiser's word."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from quantsight_tasks.analysis.display import MISSING, listed
from quantsight_tasks.sets.outcome_seal import Change, OutcomeSeal
from quantsight_tasks.sets.outcomes import Outcomes
from quantsight_tasks.sets.rounds import Round
from quantsight_tasks.sets.seals import Witness, changed_files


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


def league_proof(
    seal: OutcomeSeal, stored: Outcomes, rounds: Sequence[Round], trusted: Mapping[date, Witness]
) -> Proof:
    """Return what is proved, given the rounds' timestamps that are signed under a trusted root."""
    recorded = {one.terms.outcomes_seal for one in rounds if one.terms.day in trusted}
    covered = max((n for n, line in enumerate(seal.lines, 1) if line in recorded), default=0)
    witnessed = Outcomes(list(seal.lines.values())[:covered])

    def of_round(round: Round) -> RoundProof:
        day, stamp = round.terms.day, trusted.get(round.terms.day)
        if changed_files(round):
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
