"""Registers the tasks and the baseline with Inspect.

Inspect loads this entry point for other people's evals too, so it imports nothing heavy.
"""

from quantsight_tasks.agentic import agentic
from quantsight_tasks.baseline import Baseline
from quantsight_tasks.context import context
from quantsight_tasks.recall.task import recall
from quantsight_tasks.zero_shot import zero_shot

__all__ = ["Baseline", "agentic", "context", "recall", "zero_shot"]
