"""The formulas, and the Inspect scorers over them."""
