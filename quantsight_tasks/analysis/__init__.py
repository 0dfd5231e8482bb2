"""Turns Inspect's logs into one tidy table of results, and that table into a report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
