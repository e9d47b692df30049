"""The hammer, which finds a HOL Light tactic proof of a goal from its statement alone.

Start reading at `prover.py`, which runs the search of `search.py`.
"""
