"""The library benchmark: whole theorems, each attempted from what comes before it in its file."""
