"""Turning an environment's observations into a network's inputs: one vector, and any images."""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces

from utils.errors import InputError

VECTOR = "vector"

_SHORTEST_SIDE = 8
"""A smaller array is no image, and is flattened."""

Inputs = dict[str, np.ndarray]
"""The parts of some observations by name, each with a row for every observation."""


class _Leaf(NamedTuple):
    keys: tuple[Any, ...]  # that lead to it through Dict and Tuple spaces
    space: spaces.Space[Any]

    def values_in(self, observations: Sequence[Any]) -> Sequence[Any]:
        if not self.keys:
            return observations
        return [functools.reduce(operator.getitem, self.keys, each) for each in observations]


class Observations:
    """Encodes the observations of a space, or raises InputError if they have no fixed size."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        leaves = list(_leaves(space, ()))
        self._flat = [leaf for leaf in leaves if not _is_image(leaf.space)]
        images = [leaf for leaf in leaves if _is_image(leaf.space)]
        self._images = {f"image{number}": leaf for number, leaf in enumerate(images)}
        sizes = [spaces.flatdim(leaf.space) for leaf in self._flat]
        is_box = [isinstance(leaf.space, spaces.Box) for leaf in self._flat]
        self.is_continuous = np.repeat(np.array(is_box, np.bool_), sizes)
        """For each number of the vector, whether it comes from a Box."""
        self.shapes: dict[str, tuple[int, ...]] = {VECTOR: (sum(sizes),)} if sum(sizes) else {}
        """The shape of each input. An image has its channels first."""
        self._ranges = {}
        for name, leaf in self._images.items():
            self.shapes[name] = _channels_first(np.empty(leaf.space.shape or ())[None]).shape[1:]
            self._ranges[name] = _range_of(leaf.space)
        if not self.shapes:
            raise InputError(f"its observations are empty: {space}")

    def encode(self, observations: Sequence[Any]) -> Inputs:
        """Copy observations into arrays. An image keeps its type, so that bytes stay small."""
        inputs = {}
        if VECTOR in self.shapes:
            parts = [_flattened(leaf.space, leaf.values_in(observations)) for leaf in self._flat]
            inputs[VECTOR] = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        for name, leaf in self._images.items():
            pixels = np.array(leaf.values_in(observations), leaf.space.dtype)
            inputs[name] = _channels_first(pixels)
        return inputs

    def scaled_image(self, name: str, pixels: torch.Tensor) -> torch.Tensor:
        """Return an encoded image as floats, from 0 to 1 if its space has bounds."""
        low, high = self._ranges[name]
        return (pixels.float() - low) / (high - low)


def _leaves(space: spaces.Space[Any], keys: tuple[Any, ...]) -> Iterator[_Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, part in parts:
            yield from _leaves(part, (*keys, key))
        return
    try:
        spaces.flatdim(space)
    except (ValueError, NotImplementedError):
        raise InputError(
            f"Gymnasium cannot flatten its observations of {type(space).__name__} to a fixed "
            "size; give it an ObservationWrapper that does"
        ) from None
    yield _Leaf(keys, space)


def _is_image(space: spaces.Space[Any]) -> bool:
    """An image has channels, or is a stack of frames, or is one plane of bytes."""
    if not isinstance(space, spaces.Box):
        return False
    has_axes = len(space.shape) in (3, 4) or (len(space.shape) == 2 and space.dtype == np.uint8)
    return has_axes and min(_channels_first(space.low[None]).shape[2:]) >= _SHORTEST_SIDE


def _channels_first(images: np.ndarray) -> np.ndarray:
    """Return [images, channels, height, width]. The channels are the shorter of the two ends."""
    if images.ndim > 3 and images.shape[-1] < images.shape[-3]:
        images = np.moveaxis(images, -1, -3)
    return images.reshape(len(images), -1, *images.shape[-2:])


def _range_of(space: Any) -> tuple[float, float]:
    low = float(space.low.min())
    high = float(space.high.max())
    return (low, high) if 0 < high - low <= np.iinfo(np.uint16).max else (0.0, 1.0)


def _flattened(space: spaces.Space[Any], values: Sequence[Any]) -> np.ndarray:
    """Flatten each value as `spaces.flatten` does, which for a Box is only a reshape."""
    if not isinstance(space, spaces.Box):
        values = [spaces.flatten(space, value) for value in values]
    return np.array(values, np.float32).reshape(len(values), -1)
