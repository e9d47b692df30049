"""Writing scalars, text and images for TensorBoard."""
