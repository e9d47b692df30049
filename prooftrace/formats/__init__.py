"""The files that hold terms and proofs."""
