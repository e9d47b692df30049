"""th2vec learns vectors for theorems. It defines a token grammar, and imports no kernel."""
