"""Gets the outcomes of open questions, from their sources or a user's file. No model is called."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from filelock import FileLock

from quantsight_tasks.analysis.logs import check_log_location
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.cells import is_true, number_cell, number_style, split_number, text_cell
from quantsight_tasks.files.question_files import ID_COLUMNS
from quantsight_tasks.files.rows import Row
from quantsight_tasks.files.tables import read_rows
from quantsight_tasks.progress import say
from quantsight_tasks.questions import QuestionSet, set_names
from quantsight_tasks.records import Question
from quantsight_tasks.runs.scored_copies import ScoredCopies, write_scored_copies
from quantsight_tasks.series.archive import Archive, read_archives
from quantsight_tasks.series.declaration import Source, declarations, load_catalogue
from quantsight_tasks.series.manifest import Rules, read_rules
from quantsight_tasks.series.outcomes import (
    Findings,
    Looks,
    archive_outcomes,
    is_due,
    is_watched,
    table_outcomes,
)
from quantsight_tasks.sets.ledger import Ledger
from quantsight_tasks.sets.outcomes import Outcome, Outcomes, league_of, outcomes_path

_ANSWER_COLUMNS = ("answer", "resolution", "outcome", "value")
_THOUSANDS = r"[^\d,]*\d{1,3},\d{3}(?!\d).*"
# One or two digits are no source, but may well be a page or a flag.
_SPLIT = {"*": _THOUSANDS, "source": rf"{_THOUSANDS}|[^\d,]*\d[\d.]*,\d\d?%?"}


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


@dataclass
class Resolver:
    """Reads each source once, for a set or all of a league's rounds, and adds to the ledger."""

    ledger: Ledger
    looks: Looks
    data_dir: Path | None
    today: date
    # The questions to read, by source, each group with the rules it was asked under.
    waiting: dict[str, list[tuple[Rules, list[Question]]]] = field(default_factory=dict)
    due: set[str] = field(default_factory=set)  # The sources for which one of those is due.
    # The questions that got no figure because their source has stalled, by source.
    stalled: dict[str, list[Question]] = field(default_factory=dict)

    def want(self, questions: Iterable[Question], rules: Rules) -> None:
        by_source = defaultdict(list)
        for question in questions:
            by_source[question.series.partition(".")[0]].append(question)
        for name, own in by_source.items():
            self.waiting.setdefault(name, []).append((rules, own))
            if any(is_due(question, rules, self.today) for question in own):
                self.due.add(name)

    def needs(self, source: Source) -> bool:
        """Return whether a source has a figure that is due, or one to look at before then."""
        # A repository keeps its own history, so it can wait.
        is_git = source.git and not (source.http or self.data_dir)
        return source.name in self.due or (source.name in self.waiting and not is_git)

    def read(
        self, sources: Sequence[Source], *, is_strict: bool, keep: Collection[str] = ()
    ) -> tuple[dict[str, Archive], dict[str, str]]:
        """Enter what sources say in the ledger. Return the archives to `keep`, and any failures.

        With `is_strict`, a source fails with its server, and the caller says so. Otherwise an
        earlier snapshot will do, and failures are named on standard error.
        """
        stored, looks, today = self.ledger.stored, self.looks, self.today

        def read(archive: Archive) -> tuple[str, Archive | None, list[Findings]]:
            own = self.waiting.get(name := archive.source.name, [])
            found = [archive_outcomes(archive, *group, stored, looks, today) for group in own]
            return name, archive if name in keep else None, found

        done, failures = read_archives(
            sources, self.data_dir, read, needs_fresh=is_strict, announce=not is_strict
        )
        self.ledger.add_readings([one for *_, found in done for f in found for one in f.outcomes])
        self.stalled = {name: [q for f in found for q in f.stalled] for name, _, found in done}
        return {name: archive for name, archive, _ in done if archive}, failures

    def save(self) -> None:
        """Write the outcomes, the held readings and the looks, where they have changed."""
        self.ledger.save()
        self.looks.save(self.ledger.stored)


@contextmanager
def open_resolver(
    questions_file: Path, questions: Sequence[Question], data_dir: Path | None, today: date
) -> Iterator[Resolver]:
    """Lock the outcomes of a questions file, and yield the resolver that adds to them."""
    path = outcomes_path(questions_file)
    with FileLock(path.with_name(f".{path.name}.lock")):
        ledger = Ledger(questions_file, questions)
        yield Resolver(ledger, Looks(path.parent, today), data_dir, today)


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
    if question_set.argument in set_names():
        raise UserError(
            f"{question_set.name} has its answers already. Only open sets are resolved."
        )
    # A league keeps its forecasts in its rounds, and one with no model has no logs.
    has_logs = log_dir.exists() or not league_of(question_set.file)
    if has_logs:
        check_log_location(log_dir)
    questions, file = question_set.questions, question_set.file
    rules, path = read_rules(file), outcomes_path(file)
    answers = _read_answers(answers_file, questions, today) if answers_file else []
    still_open = [question for question in questions if question.answer is None]
    if not (answers_file or rules.origin or len(still_open) < len(questions) or path.exists()):
        raise UserError(
            f"{question_set.name} was not built from data series, so it has no sources to read. "
            "Give its outcomes with --answers FILE, in the columns id and answer."
        )
    with open_resolver(file, questions, data_dir, today) as resolver:
        ledger, copies = resolver.ledger, ScoredCopies()
        before = _resolved(ledger.stored, questions)
        # Answers that were typed into the questions file after the runs count too.
        for question in questions:
            if question.answer is not None:
                source = question.source or file.name
                ledger.add_answer(Outcome.of(question, question.answer, source, today))
        for answer in answers:
            ledger.add_answer(answer, overwrite)
        if rules.origin and still_open and not answers_file:
            trusted = list(catalogues) or rules.origin.trusted_catalogues(file.parent)
            rules.origin.catalogues = trusted
            _read_origin(resolver, rules, still_open)
        resolver.save()
        if has_logs:
            copies = write_scored_copies(question_set, ledger.stored, log_dir)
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


def _read_origin(resolver: Resolver, rules: Rules, questions: Sequence[Question]) -> None:
    """Read the table or the sources that a set was made from."""
    assert rules.origin
    stored, looks, today = resolver.ledger.stored, resolver.looks, resolver.today
    watched = [one for one in questions if is_watched(one, rules, looks, today)]
    if table := rules.origin.table:
        found = table_outcomes(table, rules, watched, stored, looks, resolver.data_dir, today)
        resolver.ledger.add_readings(found)
        return
    resolver.want(watched, rules)
    catalogues, declared = rules.origin.catalogues, set[str]()
    if resolver.waiting:
        for catalogue in catalogues:
            say(f"Reading the catalogue {catalogue}")
        declared = resolver.waiting.keys() & declarations(catalogues)
    for name in sorted(resolver.waiting.keys() - declared):
        say(f"Left out {name}: no catalogue declares it.")
    sources = load_catalogue(catalogues, sorted(declared)) if declared else []
    resolver.read(list(filter(resolver.needs, sources)), is_strict=False)


def _resolved(stored: Outcomes, questions: Sequence[Question]) -> dict[str, Outcome]:
    found = {question.id: stored.of(question) for question in questions}
    return {id: outcome for id, outcome in found.items() if outcome and outcome.answer is not None}


def _read_answers(path: Path, questions: Sequence[Question], today: date) -> list[Outcome]:
    """Read rows of `id` and `answer`, or raise one error that lists every row with a problem.

    A blank answer is still pending. The word "void", or a true `void` field, voids a question.
    """
    used = (*ID_COLUMNS, *_ANSWER_COLUMNS, "void")
    rows = list(read_rows(path, [ID_COLUMNS, _ANSWER_COLUMNS], None, lambda name, _: name in used))
    style = number_style([row for row in rows if not _is_void(row)], _ANSWER_COLUMNS)
    by_id = {question.id: question for question in questions}
    outcomes = Outcomes()
    problems = []
    for row in rows:
        try:
            question = _question(row, by_id)
            if (cell := row.first(_ANSWER_COLUMNS)) is None and not _is_void(row):
                continue
            _refuse_split_number(row)
            answer = None if _is_void(row) else number_cell(cell, style, question.unit)
            if (earlier := outcomes.of(question)) and earlier.answer != answer:
                raise ValueError(f"an earlier row gives {question.id!r} another answer")
            # A league publishes this, so the user's folders are left out.
            source = text_cell(row.first(["source"]) or row.place.replace(str(path), path.name))
            outcomes.put(earlier or Outcome.of(question, answer, source, today))
        except ValueError as problem:
            problems.append(f"{row.place}: {problem}")
    if problems:
        raise UserError("\n".join(["Mend these rows of the answers file:", *problems]))
    return list(outcomes)


def _question(row: Row, by_id: dict[str, Question]) -> Question:
    if row.problem:
        raise ValueError(row.problem)
    if row.first(ID_COLUMNS) is None:
        raise ValueError("it has no id")
    if (question_id := text_cell(row.first(ID_COLUMNS))) not in by_id:
        raise ValueError(f"the set has no question with the id {question_id!r}")
    return by_id[question_id]


def _refuse_split_number(row: Row) -> None:
    """Refuse an answer that an unquoted comma may have spread over two cells, as in 1,200."""
    if row.separator == "," and (split := split_number(row.record, _ANSWER_COLUMNS, _SPLIT)):
        raise ValueError(
            f"its answer may be {split}, split in two; drop the comma, or put a word before the "
            f"next cell's {split.partition(',')[2]}"
        )


def _is_void(row: Row) -> bool:
    return str(row.first(_ANSWER_COLUMNS)).lower() == "void" or is_true(row.first(["void"]))
