"""Questions and data bulletins from open data series."""
