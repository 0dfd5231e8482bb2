"""Declares the sections that compare runs of one model which differ in one thing."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from quantsight_tasks.analysis import charts
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.sections.records import Plot, Section
from quantsight_tasks.analysis.tables import ablations


def _ablation(
    name: str, title: str, table: Callable[[Board], pd.DataFrame], varied: str, reading: str
) -> Section:
    width = [col.WIDTH] if varied == col.LEVEL else []
    plot = Plot(name, title, partial(charts.by_variant, varied=varied), reading)
    columns = [col.NAME, varied, col.COVERAGE, *width, col.MLIS, col.WIS]
    return Section(name, title, table, columns, plots=[plot], spans_boards=True)


ABLATIONS = [
    Section(
        "settings",
        "The three settings",
        ablations.by_setting,
        [
            col.NAME,
            col.SETTING,
            col.COVERAGE,
            col.MLIS,
            col.WIS,
            col.OTHER,
            col.MLIS_DIFFERENCE,
            col.WIS_DIFFERENCE,
            col.APART,
        ],
        "Each setting is paired with the one before it, question by question. Agentic minus "
        "context is the difference that search makes; below zero, it helps.",
        [
            Plot(
                "settings",
                "The three settings",
                partial(charts.by_variant, varied=col.SETTING),
                "After the paper's Figure 6. Each setting knows more than the one before, so MLIS "
                "should fall.",
            )
        ],
        spans_boards=True,
    ),
    _ablation(
        "effort",
        "Reasoning effort",
        ablations.by_effort,
        col.EFFORT,
        "After the paper's Table 2. If more reasoning helps, MLIS falls as the effort rises.",
    ),
    _ablation(
        "confidence",
        "Confidence levels",
        ablations.by_level,
        col.LEVEL,
        "After the paper's Figure 5. Each coverage should sit on its own dashed line. A miss costs "
        "more at a higher level, so compare MLIS only within a level.",
    ),
    Section(
        "nesting",
        "Consistency across levels",
        ablations.nesting,
        [col.NAME, col.LEVELS, col.QUESTIONS, col.NESTED],
        "How often each interval lies within those of the higher levels, among the questions "
        "answered at every level.",
        spans_boards=True,
    ),
    _ablation(
        "inherent",
        "Stated against inherent confidence",
        ablations.by_prompt,
        col.PROMPT,
        "After the paper's Table 3. The inherent prompt names no level; both are scored at the "
        "dashed line's.",
    ),
]
