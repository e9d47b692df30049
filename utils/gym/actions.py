"""The action spaces that PPO can learn, and how a network's scores become their actions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from utils.errors import InputError
from utils.ppo.distributions import Categorical, Distribution, Gaussian, MultiCategorical

_WIDEST_RANGE = 1e6
"""Wider bounds, such as the largest float, stand for no bounds."""


class Actions(ABC):
    """An action space. A drawn action is a row of numbers, as `distribution` takes it."""

    outputs: int  # of the policy's network

    @abstractmethod
    def make_head(self, initial_deviation: float) -> nn.Module:
        """Make the module that turns the network's outputs into scores."""

    @abstractmethod
    def distribution(self, scores: torch.Tensor, legal: torch.Tensor | None) -> Distribution: ...

    @abstractmethod
    def choose(
        self, scores: np.ndarray, legal: np.ndarray | None, generator: np.random.Generator | None
    ) -> np.ndarray:
        """Draw an action for each state. Without a generator, take the likeliest."""

    @abstractmethod
    def for_environment(self, drawn: np.ndarray) -> Sequence[Any]:
        """Return drawn actions as members of the space."""


class DiscreteActions(Actions):
    """A Discrete or a MultiDiscrete space. A drawn action counts from 0, whatever its `start`."""

    def __init__(self, space: spaces.Discrete[Any] | spaces.MultiDiscrete) -> None:
        self._space = space
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        self._sizes: list[int] = np.ravel(counts).tolist()
        ends = np.cumsum(self._sizes).tolist()
        self._parts = [slice(end - size, end) for size, end in zip(self._sizes, ends, strict=True)]
        self.outputs = sum(self._sizes)

    def make_head(self, initial_deviation: float) -> nn.Module:
        return nn.Identity()

    def distribution(self, scores: torch.Tensor, legal: torch.Tensor | None) -> Distribution:
        if len(self._sizes) == 1:
            return Categorical(scores, legal)
        return MultiCategorical(scores, legal, self._sizes)

    def choose(
        self, scores: np.ndarray, legal: np.ndarray | None, generator: np.random.Generator | None
    ) -> np.ndarray:
        if generator:  # The argmax of logits plus Gumbel noise is a sample from their softmax.
            scores = scores + generator.gumbel(size=scores.shape)
        if legal is not None:
            scores = np.where(legal, scores, -np.inf)
        return np.array([scores[:, part].argmax(axis=1) for part in self._parts]).T

    def for_environment(self, drawn: np.ndarray) -> Sequence[Any]:
        space = self._space
        actions = drawn.reshape(len(drawn), *space.shape or ()) + space.start
        return list(actions.astype(space.dtype))

    def legal(self, masks: Sequence[Any]) -> np.ndarray:
        """Check a mask for each state, and return them as [states, outputs].

        That of a MultiDiscrete has one for each choice, in a tuple or one after another.
        """
        rows = [_joined(mask) for mask in masks]
        for row in rows:
            if len(row) != self.outputs:
                raise InputError(
                    f"an action mask has {len(row)} entries, and {self._space} needs {self.outputs}"
                )
        legal: np.ndarray = np.array(rows) != 0
        if not all(legal[:, part].any(axis=1).all() for part in self._parts):
            raise InputError("an action mask allows no action, in an episode that has not ended")
        return legal


class BoxActions(Actions):
    """A Box of floats. A drawn action of -1 to 1 spans the bounds, and is clipped to them."""

    def __init__(self, space: spaces.Box) -> None:
        self._space = space
        self.outputs = space.low.size
        is_bounded = (space.low >= -_WIDEST_RANGE) & (space.high <= _WIDEST_RANGE)
        low = np.where(is_bounded, space.low, -1).astype(float)
        high = np.where(is_bounded, space.high, 1).astype(float)
        self._middle = np.clip((low + high) / 2, space.low, space.high)
        self._radius = (high - low) / 2

    def make_head(self, initial_deviation: float) -> nn.Module:
        return _WithDeviations(self.outputs, initial_deviation)

    def distribution(self, scores: torch.Tensor, legal: torch.Tensor | None) -> Distribution:
        return Gaussian(scores)

    def choose(
        self, scores: np.ndarray, legal: np.ndarray | None, generator: np.random.Generator | None
    ) -> np.ndarray:
        drawn = scores[:, : self.outputs]
        if generator:
            noise = generator.standard_normal(drawn.shape, np.float32)
            drawn = drawn + noise * np.exp(scores[:, self.outputs :])
        return drawn

    def for_environment(self, drawn: np.ndarray) -> Sequence[Any]:
        space = self._space
        actions = self._middle + self._radius * drawn.reshape(len(drawn), *space.shape)
        actions = actions.clip(space.low, space.high).astype(space.dtype)
        return [actions[number, ...] for number in range(len(actions))]  # Arrays, even of no axes.


class _WithDeviations(nn.Module):
    """Puts log deviations, which are the same for every state, after the means."""

    def __init__(self, count: int, deviation: float) -> None:
        super().__init__()
        self.log_deviations = nn.Parameter(torch.full([count], math.log(deviation)))

    def forward(self, means: torch.Tensor) -> torch.Tensor:
        return torch.cat([means.float(), self.log_deviations.expand_as(means)], dim=1)


def actions_of(space: spaces.Space[Any]) -> Actions:
    """Return the Actions of a space, or raise InputError."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return DiscreteActions(space)
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return BoxActions(space)
    raise InputError(
        f"its actions are {space}, and only Discrete, MultiDiscrete and a Box of floats can be "
        "learned; give it an ActionWrapper that takes one of those"
    )


def _joined(mask: Any) -> np.ndarray:
    if isinstance(mask, tuple | list) and mask and not np.isscalar(mask[0]):
        return np.concatenate([_joined(part) for part in mask])
    return np.ravel(mask)
