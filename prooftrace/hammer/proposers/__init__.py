"""The rules that propose tactics for a subgoal. `proposer.py` gathers them."""
