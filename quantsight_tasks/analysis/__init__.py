"""Sweeps, and the way from Inspect's logs to one tidy table and a report."""

from quantsight_tasks.analysis.results import load_results

__all__ = ["load_results"]
