"""Runs a real HOL Light: to record its proofs, or as a resident that applies tactics."""
