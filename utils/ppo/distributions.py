"""A policy's distribution over actions, for a batch of states."""

import math
from collections.abc import Sequence
from typing import Protocol

import torch

from utils.ppo.losses import entropy, log_policy

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Distribution(Protocol):
    """Both methods return a number for each state."""

    def log_probability(self, actions: torch.Tensor) -> torch.Tensor: ...

    def entropy(self) -> torch.Tensor: ...


class Categorical:
    """One choice among the legal actions. `scores` and `legal` are [states, actions]."""

    def __init__(self, scores: torch.Tensor, legal: torch.Tensor | None) -> None:
        self._logs = scores.float().log_softmax(1) if legal is None else log_policy(scores, legal)

    def log_probability(self, actions: torch.Tensor) -> torch.Tensor:
        return self._logs.gather(1, actions.long().view(-1, 1))[:, 0]

    def entropy(self) -> torch.Tensor:
        return entropy(self._logs)


class MultiCategorical:
    """Several independent choices, of these `sizes`, whose scores lie side by side."""

    def __init__(
        self, scores: torch.Tensor, legal: torch.Tensor | None, sizes: Sequence[int]
    ) -> None:
        masks = [None] * len(sizes) if legal is None else legal.split(list(sizes), 1)
        self._parts = list(map(Categorical, scores.split(list(sizes), 1), masks))

    def log_probability(self, actions: torch.Tensor) -> torch.Tensor:
        each = [part.log_probability(actions[:, n]) for n, part in enumerate(self._parts)]
        return torch.stack(each).sum(0)

    def entropy(self) -> torch.Tensor:
        return torch.stack([part.entropy() for part in self._parts]).sum(0)


class Gaussian:
    """Independent normal variables. A state's scores are their means, then their log deviations."""

    def __init__(self, scores: torch.Tensor) -> None:
        self._means, self._log_deviations = scores.float().chunk(2, dim=1)

    def log_probability(self, actions: torch.Tensor) -> torch.Tensor:
        errors = (actions - self._means) / self._log_deviations.exp()
        return -(0.5 * errors.square() + self._log_deviations + _LOG_ROOT_TWO_PI).sum(1)

    def entropy(self) -> torch.Tensor:
        return (self._log_deviations + (0.5 + _LOG_ROOT_TWO_PI)).sum(1)
