"""Learning to prove HOL Light theorems."""
