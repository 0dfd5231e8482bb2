"""Reads numbers, units and forecasts in a model's reply."""
