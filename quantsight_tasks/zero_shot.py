from inspect_ai import Task, task

from quantsight_tasks.forecasting.tasks import interval_task


@task
def zero_shot(
    questions: str = "open-2025",
    cutoff: str | int | None = None,
    confidence: float = 0.9,
    state_confidence: bool = True,
) -> Task:
    """Forecast from the question, its unit and the forecast date alone.

    Args:
        questions: A bundled set, a set's folder, or a questions file.
        cutoff: The last day whose information may be used, for rows that have none: 20250831.
        confidence: The level that intervals are scored at.
        state_confidence: Whether the prompt names that level.
    """
    return interval_task(questions, cutoff, confidence, state_confidence, with_background=False)
