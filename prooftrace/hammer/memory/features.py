"""Describes goals by hashed features of their subterms, and compares them by TF-IDF cosine."""

import functools
import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import xxhash
from scipy import sparse

from prooftrace.hammer.shapes import claim_of, numeral_value, spine, type_name
from prooftrace.hammer.theories import LOGIC
from prooftrace.hol.limits import any_depth
from prooftrace.hol.terms import Abs, Const, Term
from th2vec.ragged import Array

BUCKETS = 2**20

_MAX_FEATURES = 600  # of one sort, in one formula
_MAX_KNOWN = 2**18  # terms whose features are kept
_SMALLEST_SKELETON = 9  # the size of a term whose skeleton says something
_LARGEST_OWN_NUMERAL = 3  # Larger ones all count as one.
_LAMBDA, _VARIABLE, _CONSTANT, _TOP, _NEWEST = range(1, 6)

# For each bag of `_bags`: its weight, and a number that keeps its features apart from others'.
_BAG_WEIGHTS = np.array([1.0, 0.8, 0.4, 0.6, 2.0], np.float32)
_BAG_OFFSETS = np.array([0, 1, 0, 2, 3])


class TermFeatures(NamedTuple):
    """Hashes of a term, and of all its subterms. None depends on the name of a variable."""

    constant: int  # the one that it applies, or 0
    head: int  # that constant, or else the type of the variable that it applies
    shape: int  # the whole term
    skeleton: int  # the same, with all constants beyond logic alike
    patterns: tuple[int, ...]  # constants, alone and over others; an instance has them all too
    shapes: tuple[int, ...]
    skeletons: tuple[int, ...]


@any_depth
def features_of(term: Term) -> TermFeatures:
    return _features(term)


_known: dict[Term, TermFeatures] = {}  # With functools.cache, a deep term would fill the C stack.


def _features(term: Term) -> TermFeatures:
    features = _known.get(term)
    if features is None:
        if len(_known) > _MAX_KNOWN:
            _known.clear()
        features = _known[term] = _computed(term)
    return features


def _computed(term: Term) -> TermFeatures:
    if type(term) is Abs:
        body = _features(term.body)
        head, shape, skeleton = (hash((_LAMBDA, each)) for each in body[1:4])
        return TermFeatures(0, head, shape, skeleton, body.patterns, body.shapes, body.skeletons)
    function, arguments = spine(term)
    if type(function) is Const:
        name = function.constant.name
        if name == "NUMERAL" and (value := numeral_value(term)) is not None:
            name, arguments = str(min(value, _LARGEST_OWN_NUMERAL)), []
        constant = head = name_hash(name)
        skeleton = constant if name in LOGIC else _CONSTANT
    else:
        constant, head, skeleton = 0, name_hash(f":{type_name(function.type)}"), _VARIABLE
        if type(function) is Abs:
            arguments = [function, *arguments]
    patterns: tuple[int, ...] = (constant,) if constant else ()
    if not arguments:
        return TermFeatures(constant, head, head, skeleton, patterns, (), ())

    parts = [_features(each) for each in arguments]
    shape = hash((head, *[part.shape for part in parts]))
    skeleton = hash((skeleton, *[part.skeleton for part in parts]))
    shapes: tuple[int, ...] = (shape, hash((head, *[part.head for part in parts])))
    skeletons: tuple[int, ...] = (skeleton,) if term.size >= _SMALLEST_SKELETON else ()
    for position, part in enumerate(parts):
        if constant and part.constant:
            patterns += (hash((constant, position, part.constant, 0)),)
        patterns += part.patterns
        shapes += part.shapes
        skeletons += part.skeletons
    most = _MAX_FEATURES
    return TermFeatures(
        constant, head, shape, skeleton, patterns[:most], shapes[:most], skeletons[:most]
    )


@functools.cache
def name_hash(name: str) -> int:
    """Hashes a text alike in every process, which Python's `hash` does only for numbers."""
    return xxhash.xxh32_intdigest(name.encode(errors="replace"))


def _bags(terms: Sequence[Term]) -> list[set[int]]:
    """Returns the features of the conclusion, its claim, the assumptions, the skeleton, the top."""
    conclusion, *assumptions = map(_features, terms)
    claim = _features(claim_of(terms[0]))
    assumed: set[int] = set()
    for each in assumptions:
        assumed.update(each.patterns, each.shapes)
    top = {hash((_TOP, conclusion.head, bool(assumptions))), claim.head, *conclusion.shapes[1:2]}
    top.update(hash((_NEWEST, each.head)) for each in assumptions[:1])
    return [
        {*conclusion.patterns, *conclusion.shapes},
        {*claim.patterns, *claim.shapes},
        assumed,
        set(conclusion.skeletons),
        top,
    ]


@any_depth
def goal_vectors(goals: Sequence[Sequence[Term]]) -> sparse.csr_array:
    """Returns [goals, BUCKETS]. A goal is its conclusion, and then its assumptions."""
    bags = [bag for terms in goals for bag in _bags(terms)]
    lengths = np.array([len(bag) for bag in bags], int).reshape(-1, len(_BAG_WEIGHTS))
    numbers = np.repeat(np.tile(np.arange(len(_BAG_WEIGHTS)), len(goals)), lengths.ravel())
    columns = (_flattened(bags) + _BAG_OFFSETS[numbers]) % BUCKETS
    vectors = sparse_rows(_BAG_WEIGHTS[numbers], columns, lengths.sum(axis=1), BUCKETS)
    vectors.sum_duplicates()
    return vectors


def indicator_rows(rows: Sequence[Collection[int]], width: int = BUCKETS) -> sparse.csr_array:
    """Returns [rows, width], with 1 in the column of each number of a row, modulo the width."""
    columns = _flattened(rows) % max(width, 1)
    lengths = np.array([len(row) for row in rows], int)
    return sparse_rows(np.ones(len(columns), np.float32), columns, lengths, width)


def sparse_rows(values: Array, columns: Array, lengths: Array, width: int) -> sparse.csr_array:
    starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    return sparse.csr_array((values, columns.astype(np.int32), starts), (len(lengths), width))


def _flattened(rows: Sequence[Collection[int]]) -> Array:
    return np.fromiter(itertools.chain.from_iterable(rows), np.int64)


class GoalIndex:
    """An inverted index of goals' vectors, the oldest first."""

    def __init__(self, vectors: sparse.csr_array) -> None:
        self.vectors = vectors
        self.postings = vectors.T.tocsr()
        parts = (vectors.data**2, vectors.indices, vectors.indptr)
        self.squares = sparse.csr_array(parts, vectors.shape)


class Cosines:
    """Compares goals with the first `count` of an index. The later ones affect nothing."""

    def __init__(self, index: GoalIndex, count: int) -> None:
        self._index = index
        self._count = count
        vectors = index.vectors
        frequencies = np.bincount(vectors.indices[: vectors.indptr[count]], minlength=BUCKETS)
        by_frequency = np.log((count + 1) / (np.arange(count + 1) + 0.5)).astype(np.float32) ** 2
        self._squared_idf = by_frequency[frequencies]
        self._norms = np.sqrt(index.squares @ self._squared_idf)[:count] + 1e-6

    def __call__(self, goal: sparse.csr_array) -> Array:
        """Returns [count], for the one goal of a `goal_vectors`."""
        weights = goal.data * self._squared_idf[goal.indices]
        products = self._index.postings[goal.indices].T @ weights
        cosines: Array = products[: self._count] / (self._norms * np.sqrt(weights @ goal.data))
        return cosines

    def spread(self, weights: Array) -> Array:
        """Returns each goal's weighted sum of cosines with the goals that have a weight."""
        chosen = np.flatnonzero(weights)
        summed = self._index.vectors[chosen].T @ (weights[chosen] / self._norms[chosen])
        products = self._index.vectors @ (summed * self._squared_idf)
        sums: Array = products[: self._count] / self._norms
        return sums


def largest(values: Array, count: int) -> Array:
    """Returns the positions of the largest positive values, the largest first."""
    positions = np.arange(len(values))
    if count < len(values):
        positions = np.argpartition(-values, count)[:count]
    positions = positions[np.lexsort((-positions, -values[positions]))]  # The newest of equals.
    positive: Array = positions[values[positions] > 0]
    return positive
