"""Sampling: draws each step from the policy."""

import math

from prooftrace.search.branch import Branch
from prooftrace.search.search import Search


class Sample(Search):
    """Splits the budget evenly among `tries`, each of which starts from the root."""

    def explore(self, root: Branch) -> None:
        while True:
            branch = root.fork()
            for _ in range(math.ceil(root.attempt.budget.steps / self.tuning.tries)):
                branch.take(branch.draw(branch.scores(), self.tuning.temperature))
