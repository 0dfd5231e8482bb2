"""Holds the bundled sources: a TOML file for each, and a module where one needs code."""
