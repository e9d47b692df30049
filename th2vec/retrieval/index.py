"""Computes the signals that a lemma suits a goal. A small network, the blend, combines them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from th2vec.formulas import Formulas
from th2vec.ragged import Array
from th2vec.retrieval.similarity import Similarity, constants, patterns, tree_features

LOGIT_UNIT = 4.0  # Networks take and give logits divided by this, which keeps them near 1.

_VOTERS = 32  # the nearest proofs that vote for their lemmas
_RIDGE_VOTERS = 160  # the nearest proofs that vote with weights from ridge regression
_RIDGE = 0.5
_KERNEL = {tree_features: 0.64, patterns: 0.2, constants: 0.16}  # the weight of each cosine
_SIMILARITY_SCALE = 6
_MIN_LOGIT = -30  # relative to the goal's best


class Vectors(NamedTuple):
    """The towers' outputs for some formulas. A logit is `goal @ lemma + bias`."""

    goals: Array  # of unit length
    lemmas: Array
    biases: Array


class Signals(NamedTuple):
    """The blend's input features, each an array of shape [goals, theorems]."""

    network: Array  # the towers' log-probability, in LOGIT_UNITs
    alike: Array  # the cosine of the two, when both go through the goal tower
    features_in_goal: Array  # the share of the lemma's tree features that the goal has, by IDF
    features: Array  # the cosine by TF-IDF
    patterns_in_goal: Array  # the same two, for chains of constants
    patterns: Array
    constants_in_goal: Array  # the same two, for constants
    constants: Array
    votes: Array  # the root of the share of the nearest proofs, by features, that use it
    fitted_votes: Array  # the same, with weights that make the voters add up to the goal
    popularity: Array  # the log count of the visible proofs that use it

    def stacked(self) -> Array:
        """Returns [goals, theorems, signals], each scaled to vary about as much as the first."""
        stacked = np.stack(self, axis=-1, dtype=np.float32)
        stacked[..., 1:-1] *= _SIMILARITY_SCALE
        return stacked


class RetrievalIndex:
    """Indexes a library's statements and proofs, to compute the `Signals` of any goal.

    `uses` is [theorems, theorems]: the lemmas of each proof, with an empty row for a held-out one.
    """

    def __init__(self, theorems: Formulas, uses: sparse.csr_array) -> None:
        counts = np.diff(uses.indptr)
        self._uses = uses
        self._can_vote = counts > 0
        # A proof that uses many lemmas gives each a smaller vote.
        self._weighted = uses.multiply(counts.clip(1).astype(np.float32)[:, None] ** -0.5).tocsr()
        self._similarities = {kind: Similarity(theorems, self._can_vote, kind) for kind in _KERNEL}
        parts = [
            similarity.vectors() * _KERNEL[kind] ** 0.5
            for kind, similarity in self._similarities.items()
        ]
        self._vectors = sparse.hstack(parts, format="csr")

    def signals(
        self, goals: Formulas, goal_vectors: Array, theorems: Vectors, visible: Array
    ) -> Signals:
        """`visible` is [goals, theorems]. Only the theorems that are visible to a goal vote."""
        logits = goal_vectors @ theorems.lemmas.T + theorems.biases
        logits -= logits.max(axis=1, keepdims=True, where=visible, initial=-1e3)
        logits = logits.clip(_MIN_LOGIT, 0)
        logits -= np.log((np.exp(logits) * visible).sum(axis=1, keepdims=True).clip(1))
        alike = goal_vectors @ theorems.goals.T
        voters = visible & self._can_vote
        shares = {kind: similarity.shares(goals) for kind, similarity in self._similarities.items()}
        kernel = sum(_KERNEL[kind] * cosines for kind, (_, cosines) in shares.items())
        ballots = _top_shares(shares[tree_features][1] ** 2 * voters, _VOTERS)
        return Signals(
            logits / LOGIT_UNIT,
            alike,
            *shares[tree_features],
            *shares[patterns],
            *shares[constants],
            votes=np.sqrt((ballots @ self._uses).toarray()),
            fitted_votes=np.sqrt((self._ridge_weights(kernel * voters) @ self._weighted).clip(0)),
            popularity=np.log1p(voters.astype(np.float32) @ self._uses) / LOGIT_UNIT,
        )

    def _ridge_weights(self, kernel: Array) -> Array:
        """Regresses each goal on its nearest voters, so that ten alike do not count as ten."""
        weights = np.zeros_like(kernel)
        nearest = _top_shares(kernel, _RIDGE_VOTERS)
        for goal, voters in enumerate(np.split(nearest.indices, nearest.indptr[1:-1])):
            vectors = self._vectors[voters]
            gram = (vectors @ vectors.T).toarray() + _RIDGE * np.eye(len(voters))
            weights[goal, voters] = np.linalg.solve(gram, kernel[goal, voters])
        return weights


def _top_shares(weights: Array, count: int) -> sparse.csr_array:
    """Keeps the `count` largest weights of each row, and scales them to sum to 1."""
    count = min(count, weights.shape[1])
    columns = np.argpartition(-weights, count - 1, axis=1)[:, :count]
    shares = np.take_along_axis(weights, columns, axis=1)
    shares /= shares.sum(axis=1, keepdims=True) + 1e-9
    starts = np.arange(len(weights) + 1) * count
    largest = sparse.csr_array((shares.ravel(), columns.ravel(), starts), shape=weights.shape)
    largest.eliminate_zeros()
    return largest
