"""Ranks lemmas for a goal. Nothing here imports torch, which takes seconds to load."""
