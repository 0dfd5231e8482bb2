"""Defines the errors for faults that the user can mend."""

import click


class UserError(ValueError):
    """Says what is wrong and what to do next. Commands print it without a traceback."""


class UnreadableCopyError(UserError):
    """Reports that a dated copy of some data exists, but could not be fetched or opened."""


class TaskError(UserError, click.ClickException):
    """Reports a fault in a task's arguments or inputs. Inspect's command line is made of click."""

    def __init__(self, text: str) -> None:
        click.ClickException.__init__(self, text)
