"""Defines the error for faults that the user can mend."""


class UserError(ValueError):
    """Says what is wrong and what to do next. Commands print it without a traceback."""


class UnreadableCopyError(UserError):
    """Reports that a dated copy of some data exists, but could not be fetched or opened."""
