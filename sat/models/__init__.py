"""The SAT networks, and the batches that they read."""
