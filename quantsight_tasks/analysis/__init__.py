"""Turns Inspect's logs into one tidy table of results, and that table into a report."""

from typing import TYPE_CHECKING

from quantsight_tasks.lazy import export_lazily

if TYPE_CHECKING:
    from quantsight_tasks.analysis.results import load_results

__all__ = ["load_results"]

export_lazily(__name__, {"load_results": "results"})
