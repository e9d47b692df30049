"""Metrics that can be added up across batches and processes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

ENV_STEPS = "env_steps"
"""The total, among an update's metrics, of the environment steps that it has learned from."""
TRAIN_ENV_STEPS = f"train/{ENV_STEPS}"
"""That total's name in a run's records."""


class Metric(NamedTuple):
    """A mean over `weight` things, or, with a weight of None, a plain running total."""

    total: float
    weight: float | None = None


class Metrics(dict[str, Metric]):
    """A dictionary of metrics by name, to which those of further batches can be added."""

    def add(self, others: Mapping[str, tuple[float, float | None]]) -> None:
        """Add other metrics to these, name by name."""
        for name, (total, weight) in others.items():
            so_far = self.get(name, Metric(0))
            joined = None if weight is None else (so_far.weight or 0) + float(weight)
            self[name] = Metric(so_far.total + float(total), joined)

    def values_now(self) -> dict[str, float]:
        """Return each mean or total as a number. A mean over nothing is left out."""
        return {
            name: total / (weight or 1) for name, (total, weight) in self.items() if weight != 0
        }


def per_class(predicted: Iterable[int], actual: Iterable[int], names: Sequence[str]) -> Metrics:
    """Compute `precision/NAME`, `recall/NAME` and `f1/NAME` for each class.

    As ratios of counts, they add up exactly across batches. A number outside `names`, such as -1,
    stands for a class that the model does not know.
    """
    pairs = list(zip(map(int, predicted), map(int, actual), strict=True))
    guessed = Counter(guess for guess, _ in pairs)
    present = Counter(truth for _, truth in pairs)
    hits = Counter(guess for guess, truth in pairs if guess == truth)
    return from_counts({name: (hits[n], guessed[n], present[n]) for n, name in enumerate(names)})


def from_counts(counts: Mapping[str, tuple[int, int, int]]) -> Metrics:
    """Compute what `per_class` does from each class's true positives, predictions and examples."""
    metrics = Metrics()
    for name, (hits, guessed, present) in counts.items():
        metrics[f"precision/{name}"] = Metric(hits, guessed)
        metrics[f"recall/{name}"] = Metric(hits, present)
        metrics[f"f1/{name}"] = Metric(2 * hits, guessed + present)
    return metrics
