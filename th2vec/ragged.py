"""Ragged arrays, and two helpers for sorted arrays."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Ragged:
    """Rows of different lengths, stored one after another in one flat array."""

    values: Array
    offsets: Array  # where each row starts, and where the last one ends

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> "Ragged":
        values = np.fromiter(itertools.chain.from_iterable(rows), np.int32)
        return cls.with_lengths(values, np.fromiter(map(len, rows), np.int64))

    @classmethod
    def with_lengths(cls, values: Array, lengths: Array) -> "Ragged":
        return cls(values, np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    @classmethod
    def joined(cls, parts: Iterable["Ragged"]) -> "Ragged":
        values, lengths = zip(*((part.values, part.lengths) for part in parts), strict=True)
        return cls.with_lengths(np.concatenate(values), np.concatenate(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> Array:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Array:
        """The index of the row that each value is in."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def positions(self) -> Array:
        """The index of each value within its row."""
        positions: Array = np.arange(len(self.values)) - np.repeat(self.offsets[:-1], self.lengths)
        return positions

    def indices(self, rows: Array) -> Array:
        """Returns the indices into `values` of everything in these rows."""
        return _ranges(self.offsets[rows], self.offsets[rows + 1] - self.offsets[rows])

    def take(self, rows: Array, at_most: int | None = None) -> "Ragged":
        """Returns these rows, each truncated to `at_most` values."""
        starts = self.offsets[rows]
        lengths = (self.offsets[rows + 1] - starts).clip(0, at_most)
        return Ragged.with_lengths(self.values[_ranges(starts, lengths)], lengths)

    def mapped(self, table: Array) -> "Ragged":
        """Returns the same rows, with each value replaced by its entry in `table`."""
        return Ragged(table[self.values], self.offsets)

    def padded(self, filler: int) -> Array:
        lengths = self.lengths
        grid = np.full((len(self), lengths.max(initial=0)), filler, np.int64)
        grid[np.arange(grid.shape[1]) < lengths[:, None]] = self.values
        return grid


def _ranges(starts: Array, lengths: Array) -> Array:
    """Concatenates `arange(start, start + length)` for each start and length."""
    indices: Array = np.arange(lengths.sum())
    indices += np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return indices


def find(keys: Array, wanted: Array) -> tuple[Array, Array]:
    """Returns a mask of the `wanted` that are among the sorted `keys`, and their indices there."""
    indices = np.searchsorted(keys, wanted)
    if not len(keys):
        return np.zeros(len(wanted), bool), indices[:0]
    found = keys.take(indices, mode="clip") == wanted
    return found, indices[found]


def run_starts(ordered: Array) -> Array:
    """Returns a mask of the values that differ from the one before them."""
    starts = np.ones(len(ordered), bool)
    starts[1:] = ordered[1:] != ordered[:-1]
    return starts
