"""Reads `league.toml`, and writes a new league's files."""

import json
import re
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from quantsight_tasks.defaults import Effort
from quantsight_tasks.errors import UserError
from quantsight_tasks.files.writing import write_bytes
from quantsight_tasks.prices import Prices, flat_price
from quantsight_tasks.progress import say
from quantsight_tasks.series.declaration import listed_problems, load_catalogue
from quantsight_tasks.sets.outcomes import LEAGUE_FILE
from quantsight_tasks.sets.rounds import REFERENCE

GITHUB_USER = r"[A-Za-z0-9][A-Za-z0-9_-]{0,38}"

_MAX_NAME = 100
_TEMPLATES = files(__package__) / "templates"
_WORKFLOWS = {
    ".github/workflows/league.yml": "workflow.yml",
    ".github/workflows/check.yml": "check.yml",
}
_GIT_FILES = {
    ".gitattributes": b"# A changed line ending would break a seal.\n* -text\n",
    ".gitignore": b".env\n.*.lock\n.*.part\n.opening/\n",
}

_Days = Annotated[int, Field(ge=1, le=366)]
_Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Entrant(BaseModel):
    """Describes a model that is asked in every round. The template explains each key."""

    model_config = ConfigDict(extra="forbid")

    model: str
    name: str = ""
    task: Literal["zero_shot", "context", "agentic"] = "agentic"
    effort: Effort = "high"
    web_search: bool = False
    max_tokens: int | None = Field(default=None, ge=1)
    price: tuple[_Rate, _Rate] | None = None
    count_errors: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.web_search and self.task != "agentic":
            raise ValueError('web_search needs task = "agentic"')
        self.name = checked_name(self.name or self.model)
        return self

    @property
    def prices(self) -> Prices:
        """Return its own price, if it states one, as `price_of` takes it."""
        return {self.model: flat_price(*self.price)} if self.price else {}


class Settings(BaseModel):
    """Holds a league's settings. The template explains each key."""

    model_config = ConfigDict(extra="forbid")

    title: str = "Forecasting league"
    contact: str = ""
    repository: str = ""
    questions: int = Field(default=100, ge=1, le=10_000)
    horizons: tuple[_Days, _Days] = (14, 35)
    days_to_enter: int = Field(default=1, ge=0, le=6)
    dollars_a_round: float = Field(default=50, ge=0)
    minutes_a_run: float = Field(default=240, gt=0)
    min_resolved: int = Field(default=50, ge=1)
    timestamp_authority: str = ""
    catalogues: list[Path] = []
    sources: list[str] = []
    redistributable: bool = False
    may_publish: list[str] = []
    entrants: list[Entrant] = Field(default=[], alias="entrant")

    @field_validator("repository")
    @classmethod
    def _owner_and_name(cls, text: str) -> str:
        host, name = r"(?:(?:https?://)?(?:www\.)?github\.com/|git@github\.com:)?", r"[\w.-]+?"
        pattern = rf"{host}({GITHUB_USER}/(?!\.+/?$){name})(?:\.git)?/?"
        if not (found := re.fullmatch(pattern, text.strip(), re.ASCII | re.IGNORECASE)) and text:
            raise ValueError('give it as "owner/name", or as its address on github.com')
        return found[1] if found else ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [entrant.name.casefold() for entrant in self.entrants]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two entrants are called {repeated[0]}; give each its own name")
        if self.horizons[0] > self.horizons[1]:
            raise ValueError("give the nearer of the horizons first")
        return self


def checked_name(name: str) -> str:
    """Return an entrant's name with its spaces tidied, unless it can't be one."""
    name = " ".join(name.split())
    if not (0 < len(name) <= _MAX_NAME and name.isprintable()) or name.casefold() == REFERENCE:
        raise UserError(
            f"A name has 1 to {_MAX_NAME} printable characters, and is not {REFERENCE}."
        )
    return name


def read_settings(league: Path) -> Settings:
    """Read a league's settings, or raise a `UserError` that names each key which is wrong."""
    if not (path := league / LEAGUE_FILE).is_file():
        raise UserError(f"There is no {path}. Start a league with `quantsight league init`.")
    return _parsed(path.read_bytes(), path)


def start_league(
    league: Path, models: Sequence[str], catalogues: Sequence[Path], sources: Sequence[str]
) -> Settings:
    """Write the settings, the workflows and git's files. No file that exists is replaced."""
    if (path := league / LEAGUE_FILE).exists():
        raise UserError(f"{path} already exists. Edit it, or give another folder.")
    load_catalogue(catalogues, sources)
    # A catalogue inside the league moves with it.
    home, folders = league.resolve(), [folder.resolve() for folder in catalogues]
    paths = [one.relative_to(home) if one.is_relative_to(home) else one for one in folders]
    values = {"title": home.name, "catalogues": [one.as_posix() for one in paths]}
    values |= {"sources": list(sources)}
    text = Template((_TEMPLATES / LEAGUE_FILE).read_text("utf-8")).substitute(
        {key: _toml(value) for key, value in values.items()},
        redistributable=_toml(not (catalogues or sources)),
        entrants="".join(f"\n[[entrant]]\nmodel = {_toml(model)}\n" for model in models),
    )
    settings = _parsed(text.encode(), path)
    for name, content in (_workflows() | _GIT_FILES | {LEAGUE_FILE: text.encode()}).items():
        if not (league / name).exists():
            write_bytes(league / name, content)
    return settings


def renew_workflows(league: Path) -> Settings:
    """Write this release's workflows in a league. One that differs is kept, as NAME.old."""
    settings = read_settings(league)
    for name, content in _workflows().items():
        if (path := league / name).exists() and path.read_bytes() != content:
            path.replace(league / f"{name}.old")
            say(f"Kept {path}.old. Carry over your own edits, such as keys, and then delete it.")
        write_bytes(path, content)
    return settings


def advice_on_entering(league: Path, settings: Settings) -> str:
    """Return what the organiser has yet to set up before outsiders can enter, if anything."""
    if not (settings.repository or settings.contact):
        return (
            "The site invites no entries. To take them, set repository or contact in league.toml."
        )
    if settings.repository and not all((league / name).exists() for name in _WORKFLOWS):
        return f"Pull requests need the workflows: quantsight league init {league} --workflows"
    return ""


def _workflows() -> dict[str, bytes]:
    return {name: (_TEMPLATES / template).read_bytes() for name, template in _WORKFLOWS.items()}


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _parsed(content: bytes, path: Path) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except ValidationError as error:
        raise UserError(f"{path} is not valid:{listed_problems(error)}") from None
    except ValueError as error:
        raise UserError(f"{path} can't be read as TOML: {error}") from None
