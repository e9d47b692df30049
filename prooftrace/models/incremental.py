"""The incremental scorer: runs a model on one state as a search grows it, reusing earlier work."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from prooftrace.models.heads import PointerLogits
from prooftrace.models.reader import IncrementalReader
from prooftrace.models.transcript import pointers_of
from prooftrace.problems.forking import forked
from prooftrace.problems.state import ProofState
from prooftrace.search.contract import Follower, Judgement

if TYPE_CHECKING:
    from prooftrace.models.prover import Prover

FAVOURITES = 8
"""At least this many of the best candidates are scored again at every step."""
_ROUND_ROBIN = ((0.0, 16), (-3.0, 64), (-math.inf, 256))
"""Pairs of a score and a count: while the best score is that high, so many others are, in turn."""


def top_indices(scores: np.ndarray, count: int) -> np.ndarray:
    """Returns the indices of the `count` highest scores, in no order."""
    if len(scores) <= count:
        return np.arange(len(scores))
    return np.argpartition(scores, -count)[-count:]


class SearchContext(NamedTuple):
    """What a search tells the model, so that no work is done twice or in vain."""

    pointer_logits: PointerLogits | None  # from tokens that were each read once
    scores_only: bool  # there is one state, with no padding, and its value will not be read


class IncrementalScorer(Follower):
    """A model's scores for one growing state, of which only some are computed at each step.

    A long search has tens of thousands of open candidates, so this keeps each one's last score. At
    each step it scores the new candidates, the best ones, and some of the others in turn: few
    while the best score is high, and many once it is not. The scores come from the model's own
    forward pass, so the model should be in eval mode.
    """

    def __init__(self, prover: "Prover", state: ProofState) -> None:
        self._prover = prover
        self._state = state
        self._describer = prover.embedder.describer(state)
        self._device = next(prover.parameters()).device
        self._reader = None if prover.reader is None else IncrementalReader(prover.reader, state)
        # Both are by candidate number.
        self._mlp_scores = np.empty(0, np.float32)  # without the pointer heads' logits
        self._scores = np.empty(0, np.float32)
        self._pointers = pointers_of(state.problem, [])
        self._next_in_turn = 0

    def fork(self, state: ProofState) -> Self:
        twin = forked(self, "_mlp_scores", "_scores")
        twin._state = state
        twin._describer = self._describer.fork(state)
        twin._reader = self._reader and self._reader.fork(state)
        return twin

    def __call__(self) -> np.ndarray:
        scores, _ = self._forward([self], scores_only=True)
        return scores[0]

    @classmethod
    def judge(cls, followers: Sequence[Self]) -> list[Judgement]:
        scores, logits = cls._forward(followers, scores_only=False)
        return list(map(Judgement, scores, logits.sigmoid().tolist()))

    def describe(self, numbers: np.ndarray) -> np.ndarray:
        """Returns a row of feature bytes for each of these open candidates."""
        return self._describer(numbers, self._scores)

    def teacher_force(self, number: int) -> None:
        """Gives the best open score to a candidate that a teacher takes in the policy's place.

        This is for teacher forcing. The evidence features would otherwise distrust all that follows
        from the step.
        """
        self._scores[number] = self._scores[self._state.open()].max()

    @classmethod
    @torch.inference_mode()
    def _forward(
        cls, scorers: Sequence[Self], scores_only: bool
    ) -> tuple[list[np.ndarray], torch.Tensor]:
        """Returns each state's scores and value logit, from one call of the model."""
        prover = scorers[0]._prover
        device = scorers[0]._device
        opens = [scorer._state.open() for scorer in scorers]
        dues = [scorer._select_due(numbers) for scorer, numbers in zip(scorers, opens, strict=True)]
        described, present = _padded([f.describe(d) for f, d in zip(scorers, dues, strict=True)])
        pointer_logits = [scorer._pointer_logits() for scorer in scorers]
        context = SearchContext(_due_logits(pointer_logits, dues), scores_only)
        batch, values = prover(described, torch.from_numpy(present).to(device), context)
        if context.pointer_logits is not None:
            batch = batch - context.pointer_logits.scores
        scores = []
        for index, mlp_scores in enumerate(batch.float().numpy(force=True)):
            scorer = scorers[index]
            due = dues[index]
            scorer._update(due, mlp_scores[: len(due)], pointer_logits[index])
            scores.append(scorer._scores.take(opens[index]))
        return scores, values

    def _pointer_logits(self) -> PointerLogits | None:
        """Returns the pointer heads' logits for every candidate, if the model has such heads."""
        if self._reader is None or self._prover.pointers is None:
            return None
        steps = [candidate.step for candidate in self._state.candidates[len(self._pointers) :]]
        self._pointers = np.concatenate([self._pointers, pointers_of(self._state.problem, steps)])
        tokens = self._reader()[None]
        candidates = torch.from_numpy(self._pointers[None]).to(tokens.device)
        logits: PointerLogits = self._prover.pointers(tokens[:, -1], tokens, candidates)
        return logits

    def _select_due(self, numbers: np.ndarray) -> np.ndarray:
        """Returns those of the open candidates that are to be scored now."""
        old = numbers[: numbers.searchsorted(len(self._scores))]
        scores = self._scores[old]
        best = scores.max(initial=-math.inf)
        count = next(count for least, count in _ROUND_ROBIN if not best < least)
        if len(old) <= FAVOURITES + count:
            return numbers
        is_due = np.zeros(len(numbers), np.bool_)
        is_due[len(old) :] = True
        is_due[top_indices(scores, FAVOURITES + count // 4)] = True
        start = int(old.searchsorted(self._next_in_turn)) % len(old)
        is_due[start : start + count] = True
        self._next_in_turn = old[min(start + count, len(old)) - 1] + 1
        return numbers.compress(is_due)

    def _update(
        self, due: np.ndarray, mlp_scores: np.ndarray, pointer_logits: PointerLogits | None
    ) -> None:
        new = np.zeros(len(self._state.candidates) - len(self._mlp_scores), np.float32)
        self._mlp_scores = np.concatenate([self._mlp_scores, new])
        self._mlp_scores[due] = mlp_scores
        self._scores = self._mlp_scores
        if pointer_logits is not None:
            self._scores = self._mlp_scores + pointer_logits.scores[0].float().numpy(force=True)


def _padded(described: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the states' rows as one batch, and which of its rows are not padding."""
    if len(described) == 1:
        return described[0][None], np.ones((1, len(described[0])), np.bool_)
    batch = np.zeros((len(described), *max(rows.shape for rows in described)), np.uint8)
    present = np.zeros(batch.shape[:2], np.bool_)
    for index, rows in enumerate(described):
        batch[index, : len(rows)] = rows
        present[index, : len(rows)] = True
    return batch, present


def _due_logits(
    pointer_logits: Sequence[PointerLogits | None], dues: Sequence[np.ndarray]
) -> PointerLogits | None:
    """Returns the pointer heads' logits of the candidates that are due, as one batch."""
    states = [logits for logits in pointer_logits if logits is not None]
    if not states:
        return None
    scores = [logits.scores[0, due] for logits, due in zip(states, dues, strict=True)]
    values = torch.cat([logits.values for logits in states])
    return PointerLogits(pad_sequence(scores, batch_first=True), values)
