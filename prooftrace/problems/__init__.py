"""Proofs cut into problems, and the state of an attempt at one."""
