"""Holds the number of this release."""

__version__ = "0.3.0"
