"""Cutting a corpus into problems, splitting them, and caching the result."""
