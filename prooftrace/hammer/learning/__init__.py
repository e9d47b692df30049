"""The learned part of the hammer: its networks, their inputs, and their training examples."""
