"""Training machinery that knows nothing of logic."""
