"""The matrix of which proofs use which lemmas, and filters for uses that say nothing of a goal."""

import numpy as np
from scipy import sparse

from th2vec.ragged import Array, Ragged

# A lemma is frequent if this share of the proofs uses it, and at least so many.
_FREQUENT_SHARE = 0.005
_FREQUENT_COUNT = 20
_ALWAYS_ROUTINE_SHARE = 0.25  # Every use of a lemma that more of the proofs use is routine.
_COMPANION_JACCARD = 0.5  # Two lemmas are companions if their sets of proofs overlap by more.
_COMPANIONS_PRESENT = 0.6  # A use is routine if this share of the companions is there too.


def use_matrix(uses: Ragged, theorems: int) -> sparse.csr_array:
    """Returns [proofs, theorems], with 1 where a proof uses a theorem."""
    ones = np.ones(len(uses.values), np.float32)
    return sparse.csr_array((ones, (uses.owners, uses.values)), shape=(len(uses), theorems))


def most_used(uses: sparse.csr_array, count: int) -> Array:
    """Returns the `count` most used lemmas, but at most a tenth, so a small library keeps some."""
    counts = uses.sum(axis=0)
    return np.argsort(-counts, kind="stable")[: min(count, np.count_nonzero(counts) // 10)]


def without_routine(uses: sparse.csr_array) -> sparse.csr_array:
    """Removes routine uses: REAL_ARITH and MESON bring in dozens of lemmas, whatever the goal.

    A lemma's companions are those that much the same proofs use. Its use is routine where most
    of them are there too. So ADD_SYM still counts in a proof that did without ARITH_RULE.
    """
    counts = uses.sum(axis=0)
    proofs = uses.shape[0]
    frequent = np.flatnonzero(counts >= max(_FREQUENT_COUNT, _FREQUENT_SHARE * proofs))
    used = uses[:, frequent].toarray()
    counts = counts[frequent]
    both = used.T @ used
    companions = both > _COMPANION_JACCARD * (counts + counts[:, None] - both)
    np.fill_diagonal(companions, False)
    sizes = companions.sum(axis=0)
    is_routine = (sizes > 1) & (used @ companions >= _COMPANIONS_PRESENT * sizes)
    rows, columns = np.nonzero(used * (is_routine | (counts > _ALWAYS_ROUTINE_SHARE * proofs)))
    routine = sparse.csr_array((used[rows, columns], (rows, frequent[columns])), shape=uses.shape)
    return uses - routine
