"""Gets an open set's outcomes, stores them, and scores its runs. No model is called."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from quantsight_tasks.analysis.logs import check_log_location
from quantsight_tasks.errors import UserError
from quantsight_tasks.questions import QuestionSet, bundled_names
from quantsight_tasks.records import Question
from quantsight_tasks.runs.scored_copies import ScoredCopies, write_scored_copies
from quantsight_tasks.series.manifest import read_rules
from quantsight_tasks.series.outcomes import Looks, series_outcomes
from quantsight_tasks.sets.answers import read_answers
from quantsight_tasks.sets.ledger import Ledger, outcomes_lock
from quantsight_tasks.sets.outcomes import Outcome, Outcomes, league_of, outcomes_path


@dataclass(frozen=True)
class Resolution:
    """Says where an open set stands. The overdue and the held questions are among the pending.

    `differing` has each answer of the user's that was not stored, after the outcome that stands.
    """

    resolved: int
    pending: int
    void: int
    newly_resolved: int
    revised: int
    overdue: int
    next_due: date | None
    outcomes_file: Path
    held: list[Outcome]
    differing: list[tuple[Outcome, Outcome]]
    copies: ScoredCopies


def resolve_set(
    question_set: QuestionSet,
    log_dir: Path,
    today: date,
    *,
    answers_file: Path | None = None,
    overwrite: bool = False,
    data_dir: Path | None = None,
    catalogues: Sequence[Path] = (),
) -> Resolution:
    """Add the outcomes that exist by today to those stored, and write the runs' scored copies.

    Outcomes come from `answers_file` if it is given, and otherwise from the set's sources.
    """
    if question_set.argument in bundled_names():
        raise UserError(
            f"{question_set.name} has its answers already. Only open sets are resolved."
        )
    # A league keeps its forecasts in its rounds, and one with no model has no logs.
    has_logs = log_dir.exists() or not league_of(question_set.file)
    if has_logs:
        check_log_location(log_dir)
    questions, file = question_set.questions, question_set.file
    rules, path = read_rules(file), outcomes_path(file)
    answers = read_answers(answers_file, questions, today) if answers_file else []
    still_open = [question for question in questions if question.answer is None]
    if not (answers_file or rules.origin or len(still_open) < len(questions) or path.exists()):
        raise UserError(
            f"{question_set.name} was not built from data series, so it has no sources to read. "
            "Give its outcomes with --answers FILE, in the columns id and answer."
        )
    with outcomes_lock(file):
        ledger, looks = Ledger(file, questions), Looks(path.parent, today)
        before = _resolved(ledger.stored, questions)
        # Answers that were typed into the questions file after the runs count too.
        for question in questions:
            if question.answer is not None:
                source = question.source or file.name
                ledger.add_answer(Outcome.of(question, question.answer, source, today))
        for answer in answers:
            ledger.add_answer(answer, overwrite)
        if rules.origin and still_open and not answers_file:
            rules.origin.catalogues = list(catalogues) or rules.origin.trusted_catalogues(
                file.parent
            )
            readings = series_outcomes(rules, still_open, ledger.stored, looks, data_dir, today)
            ledger.add_readings(readings)
        ledger.save()
        looks.save(ledger.stored)
        copies = (
            write_scored_copies(question_set, ledger.stored, log_dir)
            if has_logs
            else ScoredCopies()
        )
    resolved = _resolved(ledger.stored, questions)
    pending = [question for question in questions if not ledger.stored.of(question)]
    due = [day for question in pending if (day := rules.due(question))]
    return Resolution(
        resolved=len(resolved),
        pending=len(pending),
        void=len(questions) - len(resolved) - len(pending),
        newly_resolved=len(resolved.keys() - before.keys()),
        revised=sum(bool(outcome.revisions) for outcome in resolved.values()),
        overdue=sum(day <= today for day in due),
        next_due=min((day for day in due if day > today), default=None),
        outcomes_file=path,
        held=[held for question in pending if (held := ledger.held.of(question))],
        differing=ledger.differing,
        copies=copies,
    )


def _resolved(stored: Outcomes, questions: Sequence[Question]) -> dict[str, Outcome]:
    found = {question.id: stored.of(question) for question in questions}
    return {id: outcome for id, outcome in found.items() if outcome and outcome.answer is not None}
