"""Generates SAT formulas, and trains neural solvers whose answers are checked."""
