"""Runs of one model that differ in one thing."""

import pandas as pd

from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.estimates import (
    Figures,
    answered,
    headline,
    logs_of,
    mean_of,
    share_of,
    summarise,
)
from quantsight_tasks.analysis.naming import DIMENSIONS, level_text

EFFORTS = ("default", "none", "minimal", "low", "medium", "high", "xhigh", "max")
_ORDER = ("zero_shot", "context", "agentic", *EFFORTS, "inherent", "stated")


def by_setting(board: Board) -> pd.DataFrame:
    return summarise(_varying(board, "setting"), ["name", "setting", "confidence"])


def by_effort(board: Board) -> pd.DataFrame:
    return summarise(_varying(board, "effort"), ["name", "effort", "confidence"])


def by_prompt(board: Board) -> pd.DataFrame:
    rows = _varying(board, "state_confidence")
    return summarise(rows.assign(prompt=rows["varied"]), ["name", "prompt", "confidence"])


def by_level(board: Board) -> pd.DataFrame:
    def figures(rows: pd.DataFrame) -> Figures:
        lower, upper, _ = logs_of(replied := answered(rows))
        return headline(rows) | mean_of("width", upper - lower, replied)

    rows = _varying(board, "confidence")
    return summarise(rows.assign(level=rows["varied"]), ["name", "level", "confidence"], figures)


def nesting(board: Board) -> pd.DataFrame:
    return summarise(_varying(board, "confidence"), ["name"], _nested)


def _nested(rows: pd.DataFrame) -> Figures:
    bounds = rows.pivot(
        index=["sample_id", "cluster", "epoch"], columns="confidence", values=["lower", "upper"]
    ).dropna()
    lower, upper = (
        bounds[side].sort_index(axis="columns").to_numpy() for side in ("lower", "upper")
    )
    nests = ((lower[:, 1:] <= lower[:, :-1]) & (upper[:, 1:] >= upper[:, :-1])).all(axis=1)
    compared = bounds.index.to_frame(index=False)
    return {
        "levels": ", ".join(rows["varied"].unique()),
        "questions": compared["sample_id"].nunique(),
        **share_of("nested", nests, compared),
    }


def _varying(board: Board, dimension: str) -> pd.DataFrame:
    """The study's runs that have a twin in all but `dimension`, each group under one `name`."""
    held = [column for column in DIMENSIONS if column != dimension]
    runs = board.study_rows.drop_duplicates("run")
    runs = runs[runs.groupby(["forecaster", *held])[dimension].transform("nunique") > 1]
    texts = {
        "setting": runs["setting"],
        "effort": runs["effort"],
        "confidence": runs["confidence"].map(level_text),
        "state_confidence": runs["state_confidence"].map({True: "stated", False: "inherent"}),
    }
    names = runs["forecaster"]
    for column in held:
        if runs[column].nunique() > 1:
            names = names + ", " + texts[column]
    named = pd.DataFrame({"run": runs["run"], "name": names, "varied": texts[dimension]})
    named["order"] = runs[dimension] if dimension == "confidence" else named["varied"].map(_place)
    rows = board.study_rows.drop(columns="name").merge(named, on="run")
    return rows.sort_values(["order", "varied", "name"], kind="stable")


def _place(text: str) -> int:
    first = text.partition(",")[0]
    return _ORDER.index(first) if first in _ORDER else len(_ORDER)
