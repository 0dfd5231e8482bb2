"""Holds the bundled sources. `my_source.py` has the functions that `my-source.toml` names."""
