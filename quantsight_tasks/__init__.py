"""Provides Inspect AI tasks that score a model's prediction intervals for real quantities.

`task.py` says how an eval works, and `__init__.pyi` where each public name is defined.
"""

# inspect-evals-lint: ignore-file[IEFS003] -- `recall` names a folder, and `score` nests its task

import lazy_loader

__version__ = "0.5.0"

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
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
