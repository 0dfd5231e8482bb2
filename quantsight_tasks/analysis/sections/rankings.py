"""Declares the sections that set runs against one another."""

from functools import partial

from quantsight_tasks.analysis import charts
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.sections.records import Plot, Section
from quantsight_tasks.analysis.tables import breakdowns, pairing, ranking, skill
from quantsight_tasks.analysis.tables.answers import answers
from quantsight_tasks.analysis.tables.open_sets import held_questions, open_questions
from quantsight_tasks.analysis.tables.usage import TOKENS, cost

_RANKING_COLUMNS = [
    col.RANK, col.NAME, col.WIS, col.MLIS, col.COVERAGE, col.SCALED_WIS, col.SCALED_MLIS,
    col.REFERENCE_SKILL, col.ANSWERED, col.MLIS_ANSWERED, col.COVERAGE_ANSWERED, col.BEST_RANK,
    col.TIMING, col.DAYS_AFTER_CUTOFF, col.CONTAMINATION,
]  # fmt: skip
_SKILL_COLUMNS = [col.QUESTIONS, col.SKILL, col.WIS, col.BASELINE_WIS, col.MLIS, col.BASELINE_MLIS]
LEADERBOARD = Section(
    "leaderboard",
    "Leaderboard",
    ranking.leaderboard,
    _RANKING_COLUMNS,
    "Ranked by {score}; lower is better. Brackets hold 95% intervals. Select a heading to sort.",
    [
        Plot(
            "coverage",
            "Coverage against the target",
            charts.coverage_against_target,
            "After the paper's Figure 1. The dashed line is the target. A bar wholly to its left "
            "means too many misses, whether from narrow intervals or from missing answers.",
        ),
        Plot(
            "coverage_against_mlis",
            "Coverage against MLIS",
            charts.coverage_against_mlis,
            "After the paper's Figure 3. The best place is on the dashed line and far to the left: "
            "calibrated and sharp.",
        ),
    ],
)
OPEN_QUESTIONS = Section(
    "open_questions",
    "Resolved and pending",
    open_questions,
    [
        col.NAME,
        col.QUESTIONS,
        col.RESOLVED,
        col.PENDING,
        col.OVERDUE,
        col.HELD,
        col.VOID,
        col.ANSWERED,
        col.MEDIAN_WIDTH,
        col.TIMING,
        col.DAYS_AFTER_CUTOFF,
        col.NEXT_DUE,
    ],
    "A question is pending until its outcome is published, and void if it never is. A pending one "
    "is overdue from the day on which its outcome was expected. A forecast is live if it was made "
    "before the measured period began. A late one may have seen the outcome.",
)
COMMON = Section(
    "common_questions",
    "On common questions",
    ranking.on_common_questions,
    _RANKING_COLUMNS,
    "These runs had only part of the set. Here they are ranked with the runs that had more of it, "
    "on the questions that all of them had.",
)
PAIRS = Section(
    "paired_differences",
    "Which ranks are really apart",
    pairing.paired_differences,
    [
        col.NAME,
        col.OTHER,
        col.QUESTIONS,
        col.WIS_DIFFERENCE,
        col.MLIS_DIFFERENCE,
        col.SCALED_WIS_DIFFERENCE,
        col.SCALED_MLIS_DIFFERENCE,
        col.COVERAGE_DIFFERENCE,
        col.APART,
    ],
    "Differences on common questions, each with its own 95% interval. Two models are really apart "
    "only where their {score} difference stays clear of zero after a correction for the number "
    "of pairs.",
)
ANSWERS = Section(
    "answers",
    "Look at the answers",
    answers,
    [],
    "Open a question to see every interval beside the truth. Disagreement is the distance between "
    "the highest and the lowest middle of its intervals, on the log scale, where 0.69 is a "
    "factor of two.",
)
RANKINGS = [
    LEADERBOARD,
    OPEN_QUESTIONS,
    Section(
        "held_questions",
        "Held questions",
        held_questions,
        [col.ID, col.QUESTION, col.DUE, col.CAUSE],
        "These stay pending, because what their source says may not be the outcome that was asked "
        "about. Confirm, correct or void each with quantsight resolve --answers.",
    ),
    COMMON,
    PAIRS,
    Section(
        "kinds",
        "Scheduled and conditional questions",
        breakdowns.by_kind,
        [col.NAME, col.KIND, col.QUESTIONS, col.WIS, col.MLIS, col.COVERAGE, col.ANSWERED],
        "A scheduled question could have been asked on the cutoff. The wording of a conditional "
        "one reveals that an event happens, and only its size is left to forecast.",
        [
            Plot(
                "kinds",
                "Scheduled and conditional questions",
                partial(charts.by_variant, varied=col.KIND),
                "The dashed line is the target coverage.",
            )
        ],
    ),
    ANSWERS,
    Section(
        "cost",
        "Tokens and cost",
        cost,
        [col.NAME, *TOKENS, col.COST, col.COST_PER_1000, col.MLIS],
        "Costs are worked out from list prices. Give a price that is unknown with --price "
        "MODEL=IN,OUT, in dollars per million tokens.",
        [
            Plot(
                "mlis_against_cost",
                "MLIS against cost",
                charts.mlis_against_cost,
                "The best place is low and to the left. Models with no known price are left out.",
            )
        ],
    ),
    Section(
        "skill",
        "Skill against the baseline",
        skill.skill,
        [col.NAME, *_SKILL_COLUMNS],
        "The baseline is a simple statistical forecaster that reads what a model reads. Skill is "
        "1 − {score} ÷ the {score} of its agentic run, on common questions.",
        [
            Plot(
                "skill",
                "Skill against the baseline",
                charts.skill,
                "To the right of zero, a model beats the baseline.",
            )
        ],
    ),
    Section(
        "skill_by_cluster",
        "Skill by cluster",
        skill.skill_by_cluster,
        [col.NAME, col.CLUSTER, *_SKILL_COLUMNS],
        "A cluster's questions move together, so these figures have no interval.",
    ),
]
