"""Loads the catalogue: a TOML file for each source, and its functions where it has any."""

import importlib.util
import tomllib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from quantsight_tasks.errors import UserError
from quantsight_tasks.series.declaration import Source
from quantsight_tasks.series.snapshot import Snapshot

BUNDLED_CATALOGUE = Path(__file__).with_name("catalogue")


def load_catalogue(folders: Sequence[Path] = (), only: Sequence[str] = ()) -> list[Source]:
    """Load the bundled sources and those in `folders`, which replace any of the same name.

    Args:
        folders: Folders of TOML files.
        only: The names of the sources wanted, or nothing for all of them.
    """
    paths = declarations(folders)
    if unknown := set(only) - set(paths):
        raise UserError(f"There is no source {min(unknown)}. Choose from: {', '.join(paths)}.")
    return [load_source(paths[name]) for name in sorted(set(only) or paths)]


def declarations(folders: Sequence[Path]) -> dict[str, Path]:
    """Return the TOML file of each source that is bundled or in `folders`, by its name."""
    paths: dict[str, Path] = {}
    for folder in (BUNDLED_CATALOGUE, *folders):
        if not (found := sorted(folder.glob("[!.]*.toml"))):
            raise UserError(f"{folder} holds no .toml file. Declare each source in one.")
        paths |= {path.stem: path for path in found}
    return paths


def load_source(path: Path) -> Source:
    """Read one declaration, or raise a `UserError` that names each key which is wrong."""
    try:
        declared = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"{path} can't be read as TOML: {error}") from None
    defaults, measures = declared.pop("defaults", {}), declared.get("measure", [])
    if not isinstance(defaults, dict) or not isinstance(measures, list):
        raise UserError(f"{path} must write [defaults] in single brackets, [[measure]] in double.")
    declared["measure"] = [defaults | one if isinstance(one, dict) else one for one in measures]
    try:
        source = Source.model_validate(declared | {"name": path.stem, "path": path.resolve()})
    except ValidationError as error:
        raise UserError(f"{path} is not a valid source:{listed_problems(error)}") from None
    return source


def source_function(source: Source, name: str) -> Callable[..., Any]:
    """Return a function from the Python file beside the source's declaration."""
    path = source.path.with_name(f"{source.name.replace('-', '_')}.py")
    function: Callable[..., Any] | None = getattr(_module(path), name, None)
    if function is None:
        raise UserError(f"{path} has no function {name}.")
    return function


def converted(source: Source, function: str, files: Snapshot) -> Snapshot:
    """Return the tables that one of the source's functions makes of files, if one is named."""
    return files.converted(source_function(source, function)) if function else files


@cache
def _module(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"quantsight_source_{path.stem}", path)
    if not path.is_file() or not spec or not spec.loader:
        raise UserError(f"The declaration names a function, but there is no file {path}.")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def listed_problems(error: ValidationError) -> str:
    """Return an indented line for each key of a TOML file that is wrong."""
    return "".join(f"\n  {_describe(problem)}" for problem in error.errors())


def _describe(problem: Any) -> str:
    place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    plain = {"missing": "this key is needed", "extra_forbidden": "there is no such key here"}
    cause = plain.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return f"{place}: {cause}" if place else cause
