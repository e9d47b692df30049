"""One training step: from a batch to gradients, and from gradients to new weights."""
