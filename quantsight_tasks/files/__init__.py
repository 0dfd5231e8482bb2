"""Reads tables, dates and questions as people save them, and writes files safely."""
