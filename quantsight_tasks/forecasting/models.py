"""Finding out that a model can be called, before any work is done."""

from inspect_ai.model import Model, get_model

from quantsight_tasks.errors import UserError


def load_model(name: str) -> Model:
    """Inspect reports a missing key itself, but raises a bare error for a wrong name."""
    try:
        return get_model(name)
    except ValueError as error:
        raise UserError(f"The model {name} can't be used: {error}") from error
