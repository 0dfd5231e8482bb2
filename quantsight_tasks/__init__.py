"""Provides Inspect AI tasks that score a model's prediction intervals for real quantities."""

from typing import TYPE_CHECKING

from quantsight_tasks.lazy import export_lazily
from quantsight_tasks.version import __version__ as __version__

if TYPE_CHECKING:
    from quantsight_tasks.agentic import agentic
    from quantsight_tasks.context import context
    from quantsight_tasks.forecasting.search_tool import search_articles
    from quantsight_tasks.forecasting.solver import interval_solver
    from quantsight_tasks.questions.record import Question
    from quantsight_tasks.questions.sets import load_questions
    from quantsight_tasks.replies.intervals import Interval, parse_interval
    from quantsight_tasks.scoring.formulas import log_interval_score
    from quantsight_tasks.scoring.scorers import answered, coverage, mlis, wis
    from quantsight_tasks.zero_shot import zero_shot

__all__ = [
    "Interval",
    "Question",
    "agentic",
    "answered",
    "context",
    "coverage",
    "interval_solver",
    "load_questions",
    "log_interval_score",
    "mlis",
    "parse_interval",
    "search_articles",
    "wis",
    "zero_shot",
]

# Inspect takes seconds to import, and `quantsight --help` and the reward do not need it.
export_lazily(
    __name__,
    {
        "Interval": "parsing.replies",
        "Question": "questions.record",
        "agentic": "agentic",
        "answered": "scoring.scorers",
        "context": "context",
        "coverage": "scoring.scorers",
        "interval_solver": "forecasting.solver",
        "load_questions": "questions.sets",
        "log_interval_score": "scoring.formulas",
        "mlis": "scoring.scorers",
        "parse_interval": "parsing.replies",
        "search_articles": "forecasting.search_tool",
        "wis": "scoring.scorers",
        "zero_shot": "zero_shot",
    },
)
