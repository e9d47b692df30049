"""Figures that can be added up across batches and processes."""

from collections.abc import Mapping
from typing import NamedTuple


class Metric(NamedTuple):
    """A mean over `weight` things, or, with a weight of None, a plain running total."""

    total: float
    weight: float | None = None


class Metrics(dict[str, Metric]):
    def add(self, others: Mapping[str, tuple[float, float | None]]) -> None:
        for name, (total, weight) in others.items():
            so_far = self.get(name, Metric(0))
            joined = None if weight is None else (so_far.weight or 0) + weight
            self[name] = Metric(so_far.total + total, joined)

    def values_now(self) -> dict[str, float]:
        """Means and totals. A mean over nothing is left out."""
        return {
            name: total / (weight or 1) for name, (total, weight) in self.items() if weight != 0
        }
