"""Sequential Monte Carlo: the policy proposes steps, and the value says which branches multiply."""

import numpy as np

from prooftrace.search.branch import Branch, judge, successors
from prooftrace.search.search import Search

_RESAMPLE_BELOW = 0.9
"""Resample when the effective number of particles falls below this share of them."""

_LEAST_VALUE = 1e-9


class Particles(Search):
    """A particle filter. A weight is the factor by which the value has grown since resampling."""

    def explore(self, root: Branch) -> None:
        count = self.tuning.width
        particles = successors([root], [0] * count)
        values_when_drawn = np.ones(count)
        while True:
            judgements = judge(particles)
            values = np.maximum([value for _, value in judgements], _LEAST_VALUE)
            weights = values / values_when_drawn
            if weights.sum() ** 2 < _RESAMPLE_BELOW * count * (weights**2).sum():
                parents = resample(weights, root.attempt.generator)
                particles = successors(particles, parents)
                values_when_drawn = values[parents]
                judgements = [judgements[parent] for parent in parents]
            for particle, (scores, _) in zip(particles, judgements, strict=True):
                particle.take(particle.draw(scores, self.tuning.temperature))


def resample(weights: np.ndarray, generator: np.random.Generator) -> list[int]:
    """Resamples systematically: each index comes as often as its weight says, up to rounding."""
    cumulative = weights.cumsum()
    marks = (generator.random() + np.arange(len(weights))) / len(weights) * cumulative[-1]
    return [int(index) for index in cumulative.searchsorted(marks)]
