"""Declares the sections that show where the truth fell in a run's forecasts."""

from quantsight_tasks.analysis import charts
from quantsight_tasks.analysis import columns as col
from quantsight_tasks.analysis.sections.records import Plot, Section
from quantsight_tasks.analysis.tables import calibration

MISSES = Section(
    "misses",
    "Misses below and above",
    calibration.misses,
    [
        col.NAME,
        col.MISSES_BELOW,
        col.SHARE_BELOW,
        col.MISSES_ABOVE,
        col.SHARE_ABOVE,
        col.UNANSWERED,
    ],
    "How often the truth fell on each side of the interval. The two should be equally rare: 5% "
    "each at the 90% level. More truths above mean that the forecasts were too low.",
)
# Only a board of quantiles has these.
OF_QUANTILES = [
    Section(
        "calibration",
        "Coverage at four levels",
        calibration.calibration,
        [col.NAME, col.LEVEL, col.COVERAGE, col.SHARE_BELOW, col.SHARE_ABOVE],
        "The nine quantiles hold a 50, an 80, a 90 and a 95% interval. A question with no answer "
        "counts as a miss at each.",
        [
            Plot(
                "calibration",
                "Coverage against the level",
                charts.calibration,
                "A calibrated model lies on the dashed diagonal. Below it, its intervals hold the "
                "truth too seldom.",
            )
        ],
    ),
    Section(
        "truth_bands",
        "Where the truth fell",
        calibration.truth_bands,
        [col.NAME, col.BAND, col.EXPECTED_SHARE, col.SHARE],
        "The quantiles cut each forecast into ten bands. A truth that equals a quantile is shared "
        "among the bands that it touches. Questions with no answer are left out.",
        [
            Plot(
                "truth_bands",
                "Where the truth fell",
                charts.truth_bands,
                "A calibrated model's bars all reach the dashed line. High ends mean too narrow, a "
                "high middle too wide, and a high right end that the forecasts were too low.",
            )
        ],
    ),
]
