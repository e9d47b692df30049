"""Saved searches for whole theorems: their file, and how one is made from a finished search."""
