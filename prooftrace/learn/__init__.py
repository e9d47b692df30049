"""The algorithms that train the prover, one Task a file, and the parts that they share."""
