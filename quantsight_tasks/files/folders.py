"""Locates the data, indexes and downloads, in a checkout and in an installed copy."""

import os
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

PACKAGE = Path(__file__).resolve().parents[1]
_INSTALLED = (PACKAGE / "datasets").is_dir()
_IMPORTED_IN = Path.cwd()

DATASETS = (PACKAGE if _INSTALLED else PACKAGE.parent) / "datasets"


def cache_folder() -> Path:
    """Return the folder for downloads: `QUANTSIGHT_CACHE`, or else the user's cache."""
    return Path(os.environ.get("QUANTSIGHT_CACHE") or user_cache_path("quantsight")).resolve()


def data_folder() -> Path:
    """Return the folder for what can't be downloaded again: `QUANTSIGHT_DATA`, or the user's."""
    return Path(os.environ.get("QUANTSIGHT_DATA") or user_data_path("quantsight")).resolve()


def index_folder() -> Path:
    """Return the folder for the indexes that are built from question sets' own corpora."""
    if _INSTALLED or os.environ.get("QUANTSIGHT_CACHE"):
        return cache_folder() / "indexes"
    return PACKAGE.parent / "retrieval_index"


def user_path(path: str | Path) -> Path:
    """Resolve a path against the folder where the user typed it.

    Inspect builds a task given by file name inside that file's folder, not the user's.
    """
    candidates = (Path.cwd(), _IMPORTED_IN, Path(os.environ.get("PWD", ".")))
    base = next((folder for folder in candidates if folder.resolve() != PACKAGE), PACKAGE)
    return (base / Path(path).expanduser()).resolve()
