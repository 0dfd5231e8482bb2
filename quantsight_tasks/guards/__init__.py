"""Keeps a run honest and its money well spent: arguments, contamination, limits and the web."""
