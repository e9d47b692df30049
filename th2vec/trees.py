"""Recovers the trees in a batch of token sequences, by array operations alone."""

from functools import cached_property

import numpy as np
import xxhash

from th2vec.grammar import TURNSTILE, token_of
from th2vec.ragged import Array, Ragged, run_starts

# The zones of a formula. `Forest.sides` and `Forest.zones` say which nodes are in each.
HYPOTHESES, LEFT, RIGHT, REPEATED = range(4)
ZONES = 4

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so multiplying by it loses no bits
_BASE = 0xD6E8FEB86659FD93  # of the polynomial hash; odd, so it has an inverse
_TURNSTILE = np.uint64(xxhash.xxh3_64_intdigest(token_of(TURNSTILE, 2).encode()))


def mix(first: Array, second: Array | int) -> Array:
    """Combines two hashes, or a hash and a small number, into one. Their order matters."""
    mixed: Array = first * _MULTIPLIER
    mixed ^= mixed >> np.uint64(29)
    mixed += np.asarray(second).astype(np.uint64, copy=False)
    mixed *= _MULTIPLIER
    return mixed


class Forest:
    """The tree structure of a batch of formulas, as arrays with one entry for each token, or node.

    Formulas may be truncated, or not be trees at all. `tokens` and `labels` are hashes, and the
    labels of variables differ only by arity.
    """

    def __init__(self, rows: Ragged, arities: Array, tokens: Array, labels: Array) -> None:
        self.offsets = rows.offsets
        self.owners = rows.owners  # the formula that each node is in
        self.arities = arities
        self.tokens = tokens
        self.labels = labels
        self.nodes = np.arange(len(tokens))
        self.ends = self._ends()  # the node just after each subtree
        self.sizes = self.ends - self.nodes
        self.parents = self.nodes.copy()  # A root is its own parent...
        self.slots = np.zeros_like(self.nodes)  # ...and has slot 0. Children count from 1.
        self._edges_by_slot: list[tuple[Array, Array]] = []
        parents = np.flatnonzero(self.sizes > 1)
        children = parents + 1
        while len(parents):
            self._edges_by_slot.append((parents, children))
            self.parents[children] = parents
            self.slots[children] = len(self._edges_by_slot)
            children = self.ends[children]
            more = children < self.ends[parents]
            parents, children = parents[more], children[more]

    def with_children(self, hashes: Array) -> Array:
        """Returns, for each node, a hash of its label and the `hashes` of its children."""
        joined = self.labels.copy()
        for parents, children in self._edges_by_slot:
            joined[parents] = mix(joined[parents], hashes[children])
        return joined

    def spans(self, hashes: Array, ends: Array) -> Array:
        """Returns a polynomial hash of `hashes[node : ends[node]]` for each node."""
        powers = np.cumprod(np.full(len(hashes), _BASE, np.uint64))
        inverses = np.cumprod(np.full(len(hashes), pow(_BASE, -1, 2**64), np.uint64))
        sums = np.zeros(len(hashes) + 1, np.uint64)
        np.cumsum(hashes * powers, out=sums[1:])
        spans: Array = (sums[ends] - sums[:-1]) * inverses
        return spans

    @cached_property
    def elders(self) -> Array:
        """The sibling before each node, or the node itself if it has none."""
        elders = self.nodes.copy()
        has_younger = self.ends < self.ends[self.parents]
        elders[self.ends[has_younger]] = self.nodes[has_younger]
        return elders

    @cached_property
    def twigs(self) -> Array:
        """A hash of each node's twig: its own label and those of its children."""
        return self.with_children(self.labels)

    @cached_property
    def shapes(self) -> Array:
        """A hash of each node's whole subtree, which does not tell variables apart."""
        return self.spans(self.labels, self.ends)

    @cached_property
    def subtrees(self) -> Array:
        """A hash of each node's whole subtree, with its variables."""
        return self.spans(self.tokens, self.ends)

    @cached_property
    def earlier(self) -> Array:
        """The previous copy of each node's subtree in its formula, or the node itself if none."""
        keys = mix(self.subtrees, self.owners) >> np.uint64(len(self.nodes).bit_length() + 1)
        keys, order = _sorted(keys.astype(np.int64))
        earlier = self.nodes.copy()
        repeated = np.flatnonzero(~run_starts(keys))
        earlier[order[repeated]] = order[repeated - 1]
        return earlier

    @cached_property
    def sides(self) -> Array:
        """Each node's side: HYPOTHESES, LEFT in the conclusion's first argument, or else RIGHT."""
        last = len(self.nodes) - 1
        conclusions = self.offsets[:-1].copy()  # Each moves past one hypothesis in a pass.
        active = np.flatnonzero(conclusions < self.offsets[1:])
        while len(active):
            at = conclusions[active]
            rest = self.ends[np.minimum(at + 1, last)]
            more = (self.tokens[at] == _TURNSTILE) & (rest < self.ends[at])
            active = active[more]
            conclusions[active] = rest[more]
        conclusion = conclusions[self.owners]
        left_end = self.ends[(conclusion + 1).clip(0, last)]
        is_left = (self.nodes > conclusion) & (self.nodes < left_end)
        return np.where(self.nodes < conclusion, HYPOTHESES, np.where(is_left, LEFT, RIGHT))

    @cached_property
    def zones(self) -> Array:
        """Each node's zone: its side, or REPEATED inside a subterm that the formula has twice.

        So LEFT and RIGHT of an equation hold just what its two sides differ in.
        """
        is_repeated = self.earlier != self.nodes
        is_repeated[self.earlier[is_repeated]] = True
        return np.where(is_repeated[self.parents], REPEATED, self.sides)

    def _ends(self) -> Array:
        """Finds each subtree's end: the next node at which one subtree fewer is pending."""
        pending = np.cumsum(self.arities - 1) - (self.arities - 1)
        levels, order = _sorted(pending)
        count = len(order)
        keys = levels * count + order
        below = np.searchsorted(keys, keys - count)
        ends = np.empty_like(order)
        ends[order] = np.where(levels[below] == levels - 1, order[below], count)
        cut: Array = np.minimum(ends, self.offsets[self.owners + 1])
        return cut


def _sorted(keys: Array) -> tuple[Array, Array]:
    """Returns the sorted keys and their stable argsort. Sorting packed pairs beats `argsort`."""
    bits = len(keys).bit_length()
    packed = np.sort(keys << bits | np.arange(len(keys)))
    return packed >> bits, packed & (1 << bits) - 1
