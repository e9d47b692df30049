"""TF-IDF over sets of hashed features. It needs no training, so new constants count too."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from th2vec.features import distinct_pairs, feature_pairs, incidence
from th2vec.formulas import Formulas
from th2vec.ragged import Array, run_starts
from th2vec.trees import mix

Pairs = tuple[Array, Array]
"""Sorted features, and beside each the index of a formula that has it."""


def tree_features(formulas: Formulas) -> Pairs:
    return feature_pairs(formulas.forest, formulas.forest.owners)


def patterns(formulas: Formulas, depth: int = 3) -> Pairs:
    """Finds chains of constants, each an argument of the last. A lemma's instances keep them."""
    forest = formulas.forest
    heads = formulas.alphabet.constants[formulas.rows.values]
    chains = heads
    is_chain = heads > 0
    kinds = []
    for _ in range(depth):
        kinds.append((np.flatnonzero(is_chain), chains[is_chain]))
        chains = mix(mix(chains[forest.parents], forest.slots), heads)
        is_chain = is_chain[forest.parents] & (forest.slots > 0) & (heads > 0)
    return distinct_pairs(kinds, forest.owners)


def constants(formulas: Formulas) -> Pairs:
    return patterns(formulas, depth=1)


class Similarity:
    """A TF-IDF index of theorems. Document frequencies come from the `counted` ones alone."""

    def __init__(
        self, theorems: Formulas, counted: Array, features_of: Callable[[Formulas], Pairs]
    ) -> None:
        self._features_of = features_of
        features, owners = features_of(theorems)
        self._known = features[run_starts(features)]
        matrix = incidence(self._known, features, owners, len(theorems))
        self._matrix = matrix
        frequencies = counted.astype(np.float32) @ matrix
        self._max_idf = float(np.log(2 + counted.sum()))
        self._weights = (self._max_idf - np.log1p(frequencies)) ** 2
        self._squared_norms = matrix @ self._weights + 1e-6
        self._postings = matrix.T.tocsr()

    def shares(self, goals: Formulas) -> tuple[Array, Array]:
        """Returns the share of each theorem in each goal, and their cosine: [goals, theorems]."""
        features, owners = self._features_of(goals)
        matrix = incidence(self._known, features, owners, len(goals))
        matrix.data = self._weights[matrix.indices]
        unknown = np.bincount(owners, minlength=len(goals)) - np.diff(matrix.indptr)
        squared_norms = (matrix.sum(axis=1) + unknown * self._max_idf**2 + 1e-6).astype(np.float32)
        shared = (matrix @ self._postings).toarray()
        cosines = shared / np.sqrt(squared_norms[:, None] * self._squared_norms)
        return shared / self._squared_norms, cosines

    def vectors(self) -> sparse.csr_array:
        """Returns the theorems' TF-IDF vectors, of unit length."""
        weighted = self._matrix.multiply(np.sqrt(self._weights))
        return weighted.multiply(self._squared_norms[:, None] ** -0.5)
