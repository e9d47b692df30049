"""The networks of th2vec's five models."""
