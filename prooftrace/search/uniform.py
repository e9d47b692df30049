"""The random baseline, which never asks the policy."""

from prooftrace.search.branch import Branch
from prooftrace.search.search import Search


class Uniform(Search):
    """Takes an open candidate uniformly at random, at every step."""

    def explore(self, root: Branch) -> None:
        while True:
            root.take(int(root.attempt.generator.integers(len(root.state.open()))))
