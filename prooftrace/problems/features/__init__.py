"""The features by which a model sees each candidate step."""
