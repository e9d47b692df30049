"""Search strategies. They see a model only as a callback."""
