"""Running means and variances. They are buffers, so they travel wherever the weights do."""

import numpy as np
import torch
from torch import nn

CLIP = 10.0
"""A normalized observation or reward is clipped at this many deviations."""

_EPSILON = 1e-8


class Moments(nn.Module):
    """The mean and the variance of each column of all rows so far, by which it standardizes rows.

    A column that is not `tracked` passes unchanged.
    """

    count: torch.Tensor
    mean: torch.Tensor
    variance: torch.Tensor

    def __init__(self, tracked: np.ndarray) -> None:
        super().__init__()
        self._tracked = tracked
        self._limits = np.where(tracked, CLIP, np.inf).astype(np.float32)
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(len(tracked)))
        self.register_buffer("variance", torch.ones(len(tracked)))

    def standardized(self, rows: np.ndarray) -> np.ndarray:
        """Standardize and clip some rows. For a few, NumPy is several times as quick as torch."""
        scaled = (rows - self.mean.numpy(force=True)) / self.deviation()
        clipped: np.ndarray = np.minimum(np.maximum(scaled, -self._limits), self._limits)
        return clipped

    def deviation(self) -> np.ndarray:
        deviation: np.ndarray = np.sqrt(self.variance.numpy(force=True) + _EPSILON)
        return deviation

    def add(self, rows: np.ndarray) -> None:
        """Take in more rows, by the parallel algorithm of Chan, Golub and LeVeque."""
        share = len(rows) / (self.count.item() + len(rows))
        old_mean = self.mean.numpy(force=True)
        shift = rows.mean(axis=0, dtype=float) - old_mean
        variance = (
            (1 - share) * self.variance.numpy(force=True)
            + share * rows.var(axis=0, dtype=float)
            + share * (1 - share) * shift**2
        )
        self.count += len(rows)
        self.mean.copy_(torch.from_numpy(np.where(self._tracked, old_mean + share * shift, 0)))
        self.variance.copy_(torch.from_numpy(np.where(self._tracked, variance, 1)))
