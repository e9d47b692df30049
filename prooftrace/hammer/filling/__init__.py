"""Replaces the CHEAT_TACs of a file with proofs."""
