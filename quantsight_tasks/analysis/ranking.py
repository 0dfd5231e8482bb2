"""Runs against one another: the leaderboard, paired differences, and skill."""

import math
from collections import Counter

import pandas as pd

from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.estimates import (
    Figures,
    answered,
    headline,
    mean_of,
    ratio_of,
    share_of,
    summarise,
    with_interval,
)
from quantsight_tasks.forecasting.baseline import BASELINE
from quantsight_tasks.scoring.uncertainty import clustered_mean

_WORST_FIRST = ("contaminated", "unknown", "clean")


def leaderboard(board: Board) -> pd.DataFrame:
    table = summarise(board.rows, ["name"], _standing)
    table.insert(0, "rank", table["mlis"].rank(method="min").astype(int))
    pairs = paired_differences(board)
    names = set(table["name"])
    clear = [p for p in pairs.to_dict("records") if p["apart"] and p["other"] in names]
    wins, losses = Counter(p["name"] for p in clear), Counter(p["other"] for p in clear)
    return table.assign(
        best_rank=[1 + losses[name] for name in table["name"]],
        worst_rank=[len(table) - wins[name] for name in table["name"]],
    )


def paired_differences(board: Board) -> pd.DataFrame:
    """Each run minus each one below it, and minus each like run on another share of the set."""
    own = _by_question(board.rows, board.rows["name"])
    alike = board.rows_sharing("board")
    elsewhere = alike[alike["study"] != board.study]
    rivals = own | _by_question(elsewhere, elsewhere["name"] + " on " + elsewhere["study"])
    return pd.DataFrame(
        {"name": name, "other": other} | _difference(common)
        for place, name in enumerate(own)
        for other in list(rivals)[place + 1 :]
        if len(common := _common(own[name], rivals[other]))
    )


def skill(board: Board) -> pd.DataFrame:
    return _skill_by(board, ["name"])


def skill_by_cluster(board: Board) -> pd.DataFrame:
    return _skill_by(board, ["name", "cluster"])


def _standing(rows: pd.DataFrame) -> Figures:
    replied, first = answered(rows), rows.iloc[0]
    return {
        **headline(rows),
        **{
            f"{c}_stderr": clustered_mean(rows[c], rows["cluster"]).stderr
            for c in ("coverage", "mlis")
        },
        **share_of("answered", rows["answered"], rows),
        **share_of("coverage_answered", replied["coverage"], replied),
        **mean_of("mlis_answered", replied["mlis"], replied),
        "tokens": int(rows["tokens"].sum()),
        "contamination": min(rows["contamination"].unique(), key=_WORST_FIRST.index),
        "epochs": rows["epoch"].nunique(),
        **{column: first[column] for column in ("model", "task", "effort", "confidence", "log")},
    }


def _by_question(rows: pd.DataFrame, names: "pd.Series[str]") -> dict[str, pd.DataFrame]:
    """Each run's scores, with its epochs averaged."""
    return {
        str(name): run.groupby(["sample_id", "cluster"], as_index=False)[
            ["mlis", "coverage"]
        ].mean()
        for name, run in rows.groupby(names, sort=False)
    }


def _common(one: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    return one.merge(other, on=["sample_id", "cluster"], suffixes=("", "_other"))


def _difference(common: pd.DataFrame) -> Figures:
    figures: Figures = {"questions": len(common)}
    for score in ("mlis", "coverage"):
        gaps = common[score] - common[f"{score}_other"]
        figures |= mean_of(f"{score}_difference", gaps, common, least=-math.inf)
    is_apart = figures["mlis_difference_low"] > 0 or figures["mlis_difference_high"] < 0
    return figures | {"apart": is_apart}


def _skill_by(board: Board, columns: list[str]) -> pd.DataFrame:
    is_agentic = board.rows["task"].iloc[0] == "agentic"
    alike = board.rows_sharing("confidence", *["index_hash"] * is_agentic)
    baselines = alike[
        (alike["forecaster"] == BASELINE)
        & (alike["task"] == "agentic")
        & alike["state_confidence"]
        & (alike["searches"] > 0).groupby(alike["run"]).transform("any")
    ]
    if baselines.empty:
        return pd.DataFrame()
    shared = baselines["sample_id"].isin(board.rows["sample_id"])
    run = shared.groupby(baselines["run"], sort=False).sum().idxmax()
    reference = baselines[baselines["run"] == run].groupby("sample_id")["mlis"].mean()
    rows = board.rows.assign(baseline=board.rows["sample_id"].map(reference))
    rows = rows[rows["baseline"].notna() & (rows["run"] != run)]
    return summarise(rows, columns, _skill)


def _skill(rows: pd.DataFrame) -> Figures:
    ratio, low, high = ratio_of("ratio", rows["mlis"], rows["baseline"], rows).values()
    return {
        "questions": rows["sample_id"].nunique(),
        **with_interval("skill", 1 - ratio, 1 - high, 1 - low),
        **mean_of("mlis", rows["mlis"], rows),
        **mean_of("baseline_mlis", rows["baseline"], rows),
    }
