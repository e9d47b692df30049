"""The metrics of a ranking of lemmas: recall, hit rate and mean reciprocal rank."""

import numpy as np

from th2vec.ragged import Array
from utils.metrics import Metric


def ranking_metrics(scores: Array, offered: Array, wanted: Array) -> dict[str, Metric]:
    """Scores rankings. Each argument is [goals, theorems], and each goal has a wanted lemma.

    Recall at k is the share of a goal's lemmas among the first k, averaged over the goals. A tie
    goes to the earlier theorem.
    """
    ranks = [
        _ranks(row[is_offered], np.flatnonzero(is_wanted[is_offered]))
        for row, is_offered, is_wanted in zip(scores, offered, wanted, strict=True)
    ]
    per_goal = {
        "recall_at_10": [(own <= 10).mean() for own in ranks],
        "recall_at_100": [(own <= 100).mean() for own in ranks],
        "hit_at_10": [own.min() <= 10 for own in ranks],
        "mrr": [1 / own.min() for own in ranks],
    }
    return {name: Metric(float(sum(values)), len(values)) for name, values in per_goal.items()}


def _ranks(scores: Array, indices: Array) -> Array:
    """Returns the rank of the score at each of these indices, counted from 1."""
    own = scores[indices, None]
    is_before = np.arange(len(scores)) < indices[:, None]
    ranks: Array = 1 + np.count_nonzero((scores > own) | (scores == own) & is_before, axis=1)
    return ranks
