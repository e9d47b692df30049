"""The tree encoder's input: each formula as a bag of hashed subtrees, paths and repetitions.

Trained weights depend on every hash here, so a change needs the shipped weights to be made again.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from th2vec.formulas import Formulas
from th2vec.ragged import Array, find, run_starts
from th2vec.trees import ZONES, Forest, mix

LOG_SCALE = 4
"""The logarithm of a count is divided by this, to keep a network's input near 1."""

_HALF = np.uint64(32)  # A pair is packed in 64 bits: the feature above, and the bag below.
_ROOT_PATH = 4  # Nodes down to this depth get a feature for their whole path from the root.
_SMALL_SUBTREE = 4  # A subtree of more nodes gets a feature for its whole shape.


def _features(forest: Forest) -> Iterator[tuple[Array, Array]]:
    """Yields, for each kind of feature, the nodes that have one and its hash at each."""
    labels = forest.labels
    parents = forest.parents
    earlier = forest.earlier
    edges = mix(mix(labels[parents], forest.slots), labels)
    paths = mix(edges[parents], edges)
    nodes = np.flatnonzero(earlier[parents] == parents)  # A second copy holds nothing new.
    inner = nodes[forest.sizes[nodes] > 1]
    large = nodes[forest.sizes[nodes] > _SMALL_SUBTREE]
    repeated = nodes[earlier[nodes] != nodes]
    yield nodes, labels[nodes]
    yield nodes, edges[nodes]
    yield nodes, paths[nodes]
    yield inner, forest.twigs[inner]
    yield inner, forest.with_children(forest.twigs)[inner]
    yield large, forest.shapes[large]
    yield repeated, mix(edges[repeated], edges[earlier[repeated]])  # both contexts
    is_near = forest.slots == 0  # to a root; at first, the roots themselves
    from_root = edges
    yield np.flatnonzero(is_near), forest.subtrees[is_near]
    for _ in range(_ROOT_PATH):
        is_near = is_near[parents]
        from_root = mix(from_root[parents], edges)
    yield np.flatnonzero(is_near), mix(from_root[is_near], (earlier != forest.nodes)[is_near])


def feature_pairs(forest: Forest, bags: Array) -> tuple[Array, Array]:
    """Returns the `distinct_pairs` of all the forest's tree features."""
    return distinct_pairs(_features(forest), bags)


def distinct_pairs(kinds: Iterable[tuple[Array, Array]], bags: Array) -> tuple[Array, Array]:
    """Returns the 32-bit features and the bags of all distinct (feature, bag) pairs, by feature.

    `kinds` has nodes and their hashes for each kind of feature, and `bags` has each node's bag.
    """
    bags = bags.astype(np.uint64)
    keys = np.concatenate(
        [
            mix(hashes, kind) >> _HALF << _HALF | bags[nodes]
            for kind, (nodes, hashes) in enumerate(kinds)
        ]
    )
    keys.sort()
    keys = keys[run_starts(keys)]
    return (keys >> _HALF).astype(np.uint32), keys.astype(np.uint32).astype(np.int32)


def incidence(known: Array, features: Array, bags: Array, count: int) -> sparse.csr_array:
    """Returns [count, known], with 1 where a bag has a feature. Pairs must be sorted by feature."""
    found, columns = find(known, features)
    starts = np.concatenate([[0], np.cumsum(np.bincount(columns, minlength=len(known)))])
    ones = np.ones(len(columns), np.float32)
    return sparse.csc_array((ones, bags[found], starts), shape=(count, len(known))).tocsr()


@dataclass(frozen=True)
class Bags:
    """Formulas as bags of known features: one bag for each formula, or for each of its zones."""

    matrix: sparse.csr_array  # [formulas * zones, known features], in rows of unit length
    sizes: Array  # [formulas, 2 * zones]: log counts of the known and the unknown features

    @classmethod
    def of(cls, formulas: Formulas, known: Array, zoned: bool) -> "Bags":
        forest = formulas.forest
        zones = ZONES if zoned else 1
        count = len(formulas) * zones
        node_bags = forest.owners * zones + forest.zones if zoned else forest.owners
        features, bags = feature_pairs(forest, node_bags)
        matrix = incidence(known, features, bags, count)
        found = np.diff(matrix.indptr)
        matrix.data = np.repeat(found.clip(1).astype(np.float32) ** -0.5, found)
        counts = np.stack([found, np.bincount(bags, minlength=count) - found], axis=1)
        return cls(matrix, np.log1p(counts, dtype=np.float32).reshape(-1, 2 * zones) / LOG_SCALE)

    def take(self, rows: Array) -> "Bags":
        zones = self.sizes.shape[1] // 2
        bags = rows[:, None] * zones + np.arange(zones)
        return Bags(self.matrix[bags.ravel()], self.sizes[rows])
