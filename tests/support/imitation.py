"""Makes the runs of `lm`, `v` and `search` start sooner."""

from prooftrace.learn import lm


def start_with_few_states():
    """A prelude for a command, after which its replay buffer starts nearly empty."""
    lm._FIRST_STATES = 50
