"""Poses a dataset's proofs as retrieval queries: which lemmas are relevant, and which visible."""

import numpy as np
from scipy import sparse

from th2vec.dataset import Dataset
from th2vec.ragged import Array
from th2vec.retrieval.uses import most_used, use_matrix, without_routine


class Questions:
    """The retrieval queries of a dataset, one for each proof.

    `wanted` has each proof's relevant lemmas, and `pool` marks the candidates. The `common` lemmas
    that `train` uses most are in neither. Without `routine`, routine uses are not relevant.
    """

    def __init__(self, data: Dataset, train: Array, common: int, routine: bool) -> None:
        self._data = data
        count = len(data.names)
        uses = use_matrix(data.uses, count)
        self.is_common = np.zeros(count, bool)
        self.is_common[most_used(uses[train], common)] = True
        # Where the order is known, any earlier theorem may serve. Elsewhere, only a used one.
        self.pool = ((uses.sum(axis=0) > 0) | ~np.isnan(data.ranks)) & ~self.is_common
        pairs = (uses if routine else without_routine(uses)).tocoo()
        pairs.data *= self.pool[pairs.col] & self._sees(data.conjectures[pairs.row], pairs.col)
        self.wanted = pairs.tocsr()  # [proofs, theorems]
        self.wanted.eliminate_zeros()

    def asked_by(self, proofs: Array) -> Array:
        """Returns those of the proofs that have a relevant lemma."""
        asked: Array = proofs[np.diff(self.wanted.indptr)[proofs] > 0]
        return asked

    def theorems_in(self, proofs: Array) -> Array:
        """Returns a mask of the theorems that these proofs prove or use, except the common ones."""
        is_in = np.zeros(len(self.pool), bool)
        is_in[self._data.conjectures[proofs]] = True
        is_in[self._data.uses.take(proofs).values] = True
        return is_in & ~self.is_common

    def uses_in(self, proofs: Array) -> sparse.csr_array:
        """Returns [theorems, theorems]: the lemmas of each theorem that these proofs prove."""
        pairs = self.wanted[proofs].tocoo()
        rows = self._data.conjectures[proofs][pairs.row]
        shape = len(self.pool), len(self.pool)
        return sparse.csr_array((pairs.data, (rows, pairs.col)), shape=shape).minimum(1)

    def visible(self, proofs: Array, theorems: Array) -> Array:
        """Returns [proofs, theorems]: false for a proof's own theorem, and for any later one."""
        return self._sees(self._data.conjectures[proofs, None], theorems)

    def _sees(self, conjectures: Array, theorems: Array) -> Array:
        ranks = self._data.ranks
        sees: Array = (theorems != conjectures) & ~(ranks[theorems] > ranks[conjectures])
        return sees
