"""Turns what the search has found into a script that a person would keep."""
