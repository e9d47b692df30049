"""Reads data in HolStep's format."""
