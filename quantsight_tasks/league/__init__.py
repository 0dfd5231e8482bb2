"""Runs a standing league: weekly rounds of open questions, sealed and ranked together."""
