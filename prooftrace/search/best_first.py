"""Best-first search: takes the candidate that scores highest, and those that come close."""

from prooftrace.search.branch import Branch
from prooftrace.search.search import Search
from prooftrace.search.tuning import Tuning


class BestFirst(Search):
    """A greedy search. It never backtracks: a step rules out no other, so a mistake costs one."""

    def explore(self, root: Branch) -> None:
        while True:
            scores = root.scores()
            best = root.best(scores, self.tuning.stride)
            threshold = scores.max() - self.tuning.margin
            root.take(best[0], *[choice for choice in best[1:] if scores[choice] >= threshold])


best_first = BestFirst(Tuning(stride=1))
"""Takes one step for each scoring. So the scores need not be logits: only their order counts."""
