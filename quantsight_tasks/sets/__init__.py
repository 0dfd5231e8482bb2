"""Stores what an open set or a league's round gains over time, and audits a set's questions."""
