"""Sweeps: a run for each setting of a grid and each seed, several at a time."""
