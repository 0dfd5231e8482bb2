"""Stores how the targets of an open set came out, in files beside the questions."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from quantsight_tasks import upgrade
from quantsight_tasks.defaults import MAX_LAG_DAYS
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_json_lines
from quantsight_tasks.questions import QUESTIONS_FILE, load_set
from quantsight_tasks.records import Question
from quantsight_tasks.replies.numbers import format_number

LEAGUE_FILE = "league.toml"
# Takes its place in the copy of a league that is published as its site.
SITE_FILE = "league.json"
ROUNDS_FOLDER = "rounds"
OUTCOMES_FILE = "outcomes.jsonl"
HELD_FILE = "held.jsonl"
FAR_OUT_CAUSE = "it is far outside the reference forecast, and no later day's reading agrees yet"

_Key = tuple[str, str, str | None, date | None]
_JSON_OBJECT = TypeAdapter(dict[str, Any])


class Schedule(BaseModel):
    """Holds the days from a period's end until its figure is published, by series."""

    lag_days: dict[str, Annotated[int, Field(ge=0, le=MAX_LAG_DAYS)]] = {}

    def due(self, question: Question) -> date | None:
        """Return the day on which a question's figure should be published, if it has a date."""
        lag = timedelta(days=self.lag_days.get(question.series, 0))
        return question.resolution_date and min(question.resolution_date, date.max - lag) + lag


class DatedValue(BaseModel):
    """Holds a value, or None for void, with where and when it was read.

    `copy_day` is the day of the source's copy that it came from. A user's answer has none.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    answer: float | None
    source: str
    read_on: date
    copy_day: date | None = None


class Outcome(DatedValue):
    """Holds a line of the outcomes file, or of the file of held readings.

    A question must match its words, unit and date too, since another may be given the same id.
    """

    id: str  # That of the question for which it was read.
    question: str
    target: str = ""
    unit: str | None = None
    resolution_date: date | None = None
    cutoff: date | None = None
    revisions: list[DatedValue] = []  # Other values that were read later. They are not scored.
    replaced: list[DatedValue] = []  # The values that corrections have replaced, oldest first.
    is_users: bool = False  # Whether the user gave it, and not a source.
    held: str = ""  # Why the reading is not trusted, if it is not.

    @classmethod
    def of(
        cls,
        question: Question,
        answer: float | None,
        source: str,
        read_on: date,
        copy_day: date | None = None,
        held: str = "",
    ) -> Self:
        """Return a reading of this question's target."""
        about = _target_fields(question)
        return cls(
            answer=answer, source=source, read_on=read_on, copy_day=copy_day, held=held, **about
        )

    @property
    def dated_value(self) -> DatedValue:
        """Return the value and its origin alone."""
        return DatedValue(**self.model_dump(include=set(DatedValue.model_fields)))


class Outcomes:
    """Holds outcomes by their targets. Of two for one target, the later takes the place."""

    def __init__(self, outcomes: Iterable[Outcome] = ()) -> None:
        self._by_key: dict[_Key, Outcome] = {}
        for outcome in outcomes:
            self.put(outcome)

    def __iter__(self) -> Iterator[Outcome]:
        return iter(self._by_key.values())

    def put(self, outcome: Outcome) -> None:
        """Add an outcome, or replace that of its target."""
        self._by_key[target_key(outcome)] = outcome

    def like(self, outcome: Outcome) -> Outcome | None:
        """Return what is held for the target of another reading."""
        return self._by_key.get(target_key(outcome))

    def of(self, question: Question) -> Outcome | None:
        """Return the outcome of a question's target, if there is one."""
        found = self._by_key.get(target_key(question))
        found = found or self._by_key.get(upgrade.untargeted_key(question))
        if not found or found.cutoff not in (None, question.cutoff):
            return None
        # A question with no date, asked again after its outcome was read, is about a later time.
        if not question.resolution_date and question.cutoff and found.read_on < question.cutoff:
            return None
        return found


def target_key(one: Question | Outcome) -> _Key:
    """Return what an outcome must share with a question to be its outcome."""
    # A log's summaries change the spaces in a sample's metadata.
    unit = one.unit and " ".join(one.unit.split())
    return " ".join(one.target.split()) or one.id, one.question, unit, one.resolution_date


def outcomes_path(questions_file: Path) -> Path:
    return _beside(questions_file, OUTCOMES_FILE)


def held_path(questions_file: Path) -> Path:
    """Return where the readings that are not trusted are kept, apart from any that are scored."""
    return _beside(questions_file, HELD_FILE)


def is_league(folder: Path) -> bool:
    """Return whether a folder is a league's, or a copy of its site."""
    return any((folder / name).is_file() for name in (LEAGUE_FILE, SITE_FILE))


def league_of(questions_file: Path) -> Path | None:
    """Return the folder of the league, if these are the questions of one of its rounds."""
    above = questions_file.parent.resolve().parent
    is_round = questions_file.name == QUESTIONS_FILE and above.name == ROUNDS_FOLDER
    return above.parent if is_round and is_league(above.parent) else None


def read_outcomes(path: Path) -> Outcomes:
    """Read a file of outcomes. One that doesn't exist yet holds none."""
    texts = path.read_text("utf-8-sig", "replace").split("\n") if path.exists() else []
    lines, outcomes = {}, Outcomes()
    try:
        for number, text in enumerate(texts, 1):
            if text.strip():
                lines[number] = _JSON_OBJECT.validate_json(text)
        for number, line in upgrade.outcome_lines(lines, path, _targets_in).items():
            upgrade.check_format(line, f"{path}, line {number}")
            outcomes.put(Outcome.model_validate(line))
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise UserError(f"{path}, line {number} is not an outcome: {cause}.") from None
    return outcomes


def write_outcomes(path: Path, outcomes: Iterable[Outcome]) -> None:
    """Replace a file of outcomes, unless it holds these already."""
    if (new := list(outcomes)) != list(read_outcomes(path)):
        # The format belongs to the line and not to the outcome, so no seal covers it.
        stated = {upgrade.FORMAT_KEY: upgrade.FORMAT}
        write_json_lines(path, (outcome.model_dump(mode="json") | stated for outcome in new))


def shown(answer: float | None) -> str:
    return "void" if answer is None else format_number(answer)


def _beside(questions_file: Path, name: str) -> Path:
    if questions_file.name != QUESTIONS_FILE:
        return questions_file.with_name(f"{questions_file.name}.{name}")
    # A league's rounds share their targets, and so one file of outcomes.
    return (league_of(questions_file) or questions_file.parent) / name


def _target_fields(question: Question) -> dict[str, Any]:
    """Return the fields of an outcome that say what it is the outcome of."""
    fields = question.model_dump(include={"id", "question", "unit", "resolution_date"})
    # With no date of its own, a question means what it does only as seen from its cutoff.
    cutoff = None if question.resolution_date else question.cutoff
    return fields | {"target": question.target, "cutoff": cutoff}


def _targets_in(questions_file: Path) -> Iterator[dict[str, Any]]:
    return map(_target_fields, load_set(questions_file).questions)
