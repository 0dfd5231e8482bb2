"""Makes questions and data bulletins from public data series."""
