from inspect_ai import Task, task

from quantsight_tasks.forecasting.tasks import interval_task


@task
def agentic(
    questions: str = "open-2025",
    cutoff: str | int | None = None,
    confidence: float = 0.9,
    state_confidence: bool = True,
    index: str | None = None,
    max_iterations: int = 5,
) -> Task:
    """Forecast with the background, and with a search over articles dated up to the cutoff.

    Args:
        questions: A bundled set, a set's folder, or a questions file.
        cutoff: The last day whose information may be used, for rows that have none: 20250831.
        confidence: The level that intervals are scored at.
        state_confidence: Whether the prompt names that level.
        index: An index's folder or its Chroma server's URL. By default, the set's own corpus.
        max_iterations: Rounds of search, plus one for the answer.
    """
    return interval_task(
        questions,
        cutoff,
        confidence,
        state_confidence,
        with_background=True,
        with_search=True,
        index=index,
        max_iterations=max_iterations,
    )
