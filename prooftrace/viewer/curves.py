"""Prepares a run's curves for drawing: it thins them, leaves their gaps open, and ranks them."""

import math
from collections.abc import Collection

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MAX_POINTS = 300

_GAP_FACTOR = 5
_GAP_WINDOW = 3
"""A gap is `_GAP_FACTOR` times as wide as any of the `_GAP_WINDOW` intervals on each side of it."""

_REWARDS = ("rollouts/return", "rollouts/proved")
_KEY_LOSSES = 2

Drawn = list[list[float | None]]
"""A curve's steps and its values. Both have None at each gap."""


def drawn(points: np.ndarray) -> Drawn:
    """Returns the curve of these rows of a step and a value. A long one is averaged down.

    It has a gap where a value was not finite, or where none was recorded for unusually long.
    """
    points = points[points[:, 0].argsort(kind="stable")]
    kept = np.flatnonzero(np.isfinite(points[:, 1]))
    points = points[kept]
    if not len(points):
        return [[], []]
    after_gaps = 1 + np.flatnonzero((np.diff(kept) > 1) | _is_wide(np.diff(points[:, 0])))
    # The last point is the current value, and stays exact.
    starts = np.linspace(0, len(points) - 1, min(len(points), MAX_POINTS)).round().astype(int)
    _, first_in_each_mean = np.unique(starts.searchsorted(after_gaps), return_index=True)
    after_gaps = after_gaps[first_in_each_mean]
    starts = np.union1d(starts, after_gaps)
    means = np.add.reduceat(points, starts) / np.diff(starts, append=len(points))[:, None]
    rows = np.insert(means, starts.searchsorted(after_gaps), np.nan, axis=0)
    return [[None if math.isnan(each) else each for each in column] for column in rows.T.tolist()]


def _is_wide(intervals: np.ndarray) -> np.ndarray:
    """Says which intervals are gaps. A short curve has too few to tell what is usual."""
    if len(intervals) <= _GAP_WINDOW:
        return np.zeros(len(intervals), bool)
    windows = sliding_window_view(np.pad(intervals, _GAP_WINDOW), 2 * _GAP_WINDOW + 1)
    usual = np.delete(windows, _GAP_WINDOW, axis=1).max(axis=1)
    is_wide: np.ndarray = (usual > 0) & (intervals > _GAP_FACTOR * usual)
    return is_wide


def key_curves(names: Collection[str], scores: Collection[str]) -> list[str]:
    """Chooses the few curves that matter most, given all in the order of their first recording.

    They are the validation `scores` that choose the best weights, the actors' reward, and the
    first metrics of training.
    """

    def section(name: str) -> list[str]:
        return [each for each in names if each.startswith(f"{name}/")]

    validation = [name for score in scores if (name := f"validation/{score}") in names]
    rewards = [name for name in _REWARDS if name in names]
    return [*(validation or section("validation")[:1]), *rewards, *section("train")[:_KEY_LOSSES]]
