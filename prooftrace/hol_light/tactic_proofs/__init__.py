"""Tactic proofs as data: a resident records them as it loads, and `reader` reads them."""
