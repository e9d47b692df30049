"""Compares two evaluations with a paired permutation test, on the problems that both tried."""

from collections.abc import Sequence

import numpy as np

from prooftrace.search.report import Outcome, by_theorem, share

CONFIDENCE = 0.95
_SUBSETS = 20_000


class Comparison:
    """Two evaluations' outcomes, paired by problem. Differences are second minus first."""

    def __init__(self, first: Sequence[Outcome], second: Sequence[Outcome]) -> None:
        second_by_problem = {outcome.problem: outcome for outcome in second}
        self.first = sorted(
            (outcome for outcome in first if outcome.problem in second_by_problem),
            key=lambda outcome: outcome.problem,
        )
        self.second = [second_by_problem[outcome.problem] for outcome in self.first]
        self._gains = {
            ours.problem: theirs.proved - ours.proved
            for ours, theirs in zip(self.first, self.second, strict=True)
        }
        self.only_first = [problem for problem, gain in self._gains.items() if gain < 0]
        self.only_second = [problem for problem, gain in self._gains.items() if gain > 0]
        self.theorems = by_theorem(
            (outcome.theorem, self._gains[outcome.problem]) for outcome in self.first
        )

    @property
    def difference(self) -> float:
        return share(self.second) - share(self.first)

    @property
    def interval(self) -> tuple[float, float]:
        return paired_interval(self.theorems)


def paired_interval(clusters: Sequence[Sequence[int]]) -> tuple[float, float]:
    """Returns a confidence interval for the mean of clustered differences, each from -1 to 1.

    Only whole clusters are independent. The interval has each mean that a permutation test, which
    flips the signs of whole clusters, would not reject. Those are the middle quantiles of the mean
    over a random subset of the clusters. Unlike a bootstrap, this keeps its coverage when the
    clusters are few, or when a few are much larger than the rest.
    """
    generator = np.random.default_rng(0)
    totals = np.zeros(_SUBSETS)
    sizes = np.zeros(_SUBSETS)
    for cluster in clusters:
        is_in = generator.random(_SUBSETS) < 0.5
        totals += is_in * sum(cluster)
        sizes += is_in * len(cluster)
    means = totals / np.maximum(sizes, 1)
    tail = (1 - CONFIDENCE) / 2
    # The empty subset rules out nothing.
    low = np.quantile(np.where(sizes, means, -1), tail, method="lower")
    high = np.quantile(np.where(sizes, means, 1), 1 - tail, method="higher")
    return float(low), float(high)
