"""Computes the values of terms, to find counterexamples and to guide proofs by evaluation."""
