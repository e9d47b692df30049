"""What is learned: one Task a file."""
