"""What runs and sweeps say about themselves, and comparing them. Nothing here needs torch."""
