"""Writing proofs for other tools: scripts for HOL Light, and data in HolStep's format."""
