"""What the report holds, in order: each section's table, charts and words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from quantsight_tasks.analysis import ablations, breakdowns, charts, ranking
from quantsight_tasks.analysis.boards import Board
from quantsight_tasks.analysis.recalibration import recalibration


@dataclass(frozen=True)
class Figure:
    name: str
    draw: Callable[[pd.DataFrame, Board], charts.Chart]
    reading: str


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    table: Callable[[Board], pd.DataFrame]
    columns: Sequence[str]
    about: str = ""
    figures: Sequence[Figure] = ()
    when_empty: str = "No run has a readable answer."
    # An ablation compares the boards of a study, so it is made once for all of them.
    spans_boards: bool = False


def _fill_with(arguments: str) -> str:
    return f"No runs yet. Fill this with: quantsight sweep --model MODEL {arguments}".strip()


def _ablation(
    name: str, title: str, table: Callable[[Board], pd.DataFrame], varied: str, reading: str
) -> Section:
    width = ["width"] if varied == "level" else []
    return Section(
        name,
        title,
        table,
        ["name", varied, "coverage", *width, "mlis"],
        figures=[Figure(name, partial(charts.ablation, varied=varied), reading)],
        when_empty=_fill_with(f"--experiment {name}"),
        spans_boards=True,
    )


_NO_BASELINE = (
    "This needs the baseline's agentic run on the same questions, and a run to set against it: "
    "quantsight sweep --model MODEL --model quantsight/baseline"
)

LEADERBOARD = Section(
    "leaderboard",
    "Leaderboard",
    ranking.leaderboard,
    [
        *("rank", "name", "mlis", "coverage", "answered", "mlis_answered", "coverage_answered"),
        *("best_rank", "tokens", "contamination"),
    ],
    "Ranked by MLIS; lower is better. Brackets hold 95% intervals.",
    [
        Figure(
            "coverage",
            charts.coverage_against_target,
            "After the paper's Figure 1. The dashed line is the target. A bar wholly to its left "
            "means overconfidence: the truth fell outside the intervals too often.",
        ),
        Figure(
            "coverage_against_mlis",
            charts.coverage_against_mlis,
            "After the paper's Figure 3. The best place is on the dashed line and far to the left: "
            "calibrated and sharp.",
        ),
    ],
)
PAIRS = Section(
    "paired_differences",
    "Which ranks are really apart",
    ranking.paired_differences,
    ["name", "other", "questions", "mlis_difference", "coverage_difference", "apart"],
    "Differences on common questions. Two models are apart where the interval of their MLIS "
    "difference leaves out zero. Each pair is judged alone, so among equal models about one pair "
    "in twenty would seem apart.",
    when_empty=_fill_with("--model ANOTHER"),
)
SECTIONS = [
    LEADERBOARD,
    PAIRS,
    Section(
        "skill",
        "Skill against the baseline",
        ranking.skill,
        ["name", "questions", "skill", "mlis", "baseline_mlis"],
        "Skill is 1 − MLIS ÷ the MLIS of the baseline's agentic run, on common questions.",
        [Figure("skill", charts.skill, "To the right of zero, a model beats the baseline.")],
        _NO_BASELINE,
    ),
    Section(
        "skill_by_cluster",
        "Skill by cluster",
        ranking.skill_by_cluster,
        ["name", "cluster", "questions", "skill", "mlis", "baseline_mlis"],
        "A cluster's questions move together, so these figures have no interval.",
        when_empty=_NO_BASELINE,
    ),
    Section(
        "score_parts",
        "What MLIS is made of",
        breakdowns.score_parts,
        [
            "name",
            "width",
            "too_low",
            "too_high",
            "no_answer",
            "needed_floor",
            "floor_share_of_mlis",
        ],
        "A score needs the log floor where the lower bound or the truth is below the quantity's "
        "smallest step.",
        [
            Figure(
                "score_parts",
                charts.score_parts,
                "The parts add up to MLIS, and the black line is its interval. “Too low” is the "
                "penalty for intervals that lay below the truth.",
            )
        ],
    ),
    Section(
        "recalibration",
        "Recalibration",
        recalibration,
        ["name", "factor", "coverage", "coverage_after", "mlis", "mlis_after"],
        "The factor on each interval's log half-width that reaches the target coverage; above 1 "
        "means overconfident. For the “after” figures, each cluster gets the factor fitted on the "
        "others. A dash means that no factor reaches the target, or that there is one cluster.",
    ),
    Section(
        "width_and_error",
        "Does width follow error?",
        breakdowns.width_and_error,
        ["name", "fifth", "questions", "relative_width", "relative_error", "zero_truths_left_out"],
        "Each model's answers in fifths, by width ÷ |truth|. The error is that of the midpoint, "
        "also divided by |truth|, so truths of zero are left out; the table counts them.",
        [
            Figure(
                "width_and_error",
                charts.width_and_error,
                "After the paper's Figure 2. A rising line means wider intervals where errors are "
                "larger. Both axes divide by the truth, which alone gives some rise.",
            )
        ],
    ),
    Section(
        "iterations",
        "By number of iterations",
        breakdowns.by_iterations,
        ["name", "iterations", "questions", "coverage", "mlis"],
        "A direct answer is one iteration, and each round of search adds one.",
        [
            Figure(
                "iterations",
                charts.iterations,
                "After the paper's Figure 4, over all models. A model chooses when to stop, so a "
                "trend may show which questions were hard, not what searching does.",
            )
        ],
        _fill_with(""),
    ),
    Section(
        "magnitudes",
        "By size of the truth",
        breakdowns.by_magnitude,
        ["name", "magnitude", "questions", "coverage", "mlis"],
        figures=[
            Figure(
                "coverage_by_magnitude",
                partial(charts.heat_map, column="coverage"),
                "After the paper's Figure 7: coverage. Darker is lower.",
            ),
            Figure(
                "mlis_by_magnitude",
                partial(charts.heat_map, column="mlis"),
                "After the paper's Figure 8: MLIS. Darker is worse.",
            ),
        ],
    ),
    Section(
        "domains",
        "By domain",
        breakdowns.by_domain,
        ["domain", "questions", "share", "name", "coverage", "mlis"],
        "After the paper's Table 4, with scores.",
    ),
    _ablation(
        "settings",
        "The three settings",
        ablations.by_setting,
        "setting",
        "After the paper's Figure 6. Each setting knows more than the one before, so MLIS should "
        "fall.",
    ),
    _ablation(
        "effort",
        "Reasoning effort",
        ablations.by_effort,
        "effort",
        "After the paper's Table 2. If more reasoning helps, MLIS falls as the effort rises.",
    ),
    _ablation(
        "confidence",
        "Confidence levels",
        ablations.by_level,
        "level",
        "After the paper's Figure 5. Each coverage should sit on its own dashed line. A miss costs "
        "more at a higher level, so compare MLIS only within a level.",
    ),
    Section(
        "nesting",
        "Consistency across levels",
        ablations.nesting,
        ["name", "levels", "questions", "nested"],
        "How often each interval lies within those of the higher levels, among the questions "
        "answered at every level.",
        when_empty=_fill_with("--experiment confidence"),
        spans_boards=True,
    ),
    _ablation(
        "inherent",
        "Stated against inherent confidence",
        ablations.by_prompt,
        "prompt",
        "After the paper's Table 3. The inherent prompt names no level; both are scored at the "
        "dashed line's.",
    ),
    Section(
        "worst_misses",
        "The worst misses",
        breakdowns.worst_misses,
        [
            *("name", "question", "lower", "upper", "truth", "score", "unit_slip"),
            *("log", "sample_id", "epoch"),
        ],
        "Each model's ten highest scores among its misses. Open the log in inspect view, and find "
        "the sample by its id.",
        when_empty="No interval missed.",
    ),
]
