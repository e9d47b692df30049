"""A model that follows one state through a search."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from prooftrace.models.heads import PointerLogits
from prooftrace.models.reader import Reading
from prooftrace.models.transcript import pointers_of
from prooftrace.problems.forking import forked
from prooftrace.problems.state import ProofState
from prooftrace.search.contract import Follower, Judgement

if TYPE_CHECKING:
    from prooftrace.models.prover import Prover

FAVOURITES = 8
"""At least so many of the best candidates are scored afresh at every step."""
_IN_TURN = ((0.0, 16), (-3.0, 64), (-math.inf, 256))
"""While the best score is at least the first number, so many of the others are too."""


def best_places(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` highest, in no order."""
    if len(scores) <= count:
        return np.arange(len(scores))
    return np.argpartition(scores, -count)[-count:]


class SearchContext(NamedTuple):
    """What a search tells the model, so that no work is done twice or in vain."""

    pointed: PointerLogits | None  # from tokens that were each read once
    scores_only: bool  # there is one state, with no padding, and its value will not be read


class Following(Follower):
    """Keeps each candidate's last score, since a long search has tens of thousands open.

    At each step it scores the new candidates, its favourites, and some of the others in turn: few
    while it is sure of the best one, and many once it is not. The scores come from the
    model's own forward pass, so the model should be in eval mode.
    """

    def __init__(self, prover: "Prover", state: ProofState) -> None:
        self._prover, self._state = prover, state
        self._describer = prover.embedder.describer(state)
        self._device = next(prover.parameters()).device
        self._reading = None if prover.reader is None else Reading(prover.reader, state)
        # By candidate number. The first is without the pointer heads.
        self._own_scores, self._scores = np.empty(0, np.float32), np.empty(0, np.float32)
        self._pointers = pointers_of(state.problem, [])
        self._turn = 0

    def fork(self, state: ProofState) -> Self:
        twin = forked(self, "_own_scores", "_scores")
        twin._state, twin._describer = state, self._describer.fork(state)
        twin._reading = self._reading and self._reading.fork(state)
        return twin

    def __call__(self) -> np.ndarray:
        return self._forward([self], scores_only=True)[0][0]

    @classmethod
    def judge(cls, followers: Sequence[Self]) -> list[Judgement]:
        scores, logits = cls._forward(followers, scores_only=False)
        return list(map(Judgement, scores, logits.sigmoid().tolist()))

    def describe(self, numbers: np.ndarray) -> np.ndarray:
        """A row of bytes for each of these open candidates."""
        return self._describer(numbers, self._scores)

    def vouch_for(self, number: int) -> None:
        """A teacher takes this candidate. Trust it as if the policy had, in place of its best."""
        self._scores[number] = self._scores[self._state.open()].max()

    @classmethod
    @torch.inference_mode()
    def _forward(
        cls, followers: Sequence[Self], scores_only: bool
    ) -> tuple[list[np.ndarray], torch.Tensor]:
        """Returns each state's scores and value logit, from one call of the model."""
        prover, device = followers[0]._prover, followers[0]._device
        opens = [follower._state.open() for follower in followers]
        dues = [follower._due(numbers) for follower, numbers in zip(followers, opens, strict=True)]
        described, present = _padded([f.describe(d) for f, d in zip(followers, dues, strict=True)])
        pointed = [follower._point() for follower in followers]
        context = SearchContext(_due_logits(pointed, dues), scores_only)
        batch, values = prover(described, torch.from_numpy(present).to(device), context)
        if context.pointed is not None:
            batch = batch - context.pointed.scores
        scores = []
        for index, own_scores in enumerate(batch.float().numpy(force=True)):
            follower, due = followers[index], dues[index]
            follower._update(due, own_scores[: len(due)], pointed[index])
            scores.append(follower._scores.take(opens[index]))
        return scores, values

    def _point(self) -> PointerLogits | None:
        """Returns the pointer heads' logits for every candidate, if the model has such heads."""
        if self._reading is None or self._prover.pointers is None:
            return None
        steps = [candidate.step for candidate in self._state.candidates[len(self._pointers) :]]
        self._pointers = np.concatenate([self._pointers, pointers_of(self._state.problem, steps)])
        tokens = self._reading()[None]
        candidates = torch.from_numpy(self._pointers[None]).to(tokens.device)
        logits: PointerLogits = self._prover.pointers(tokens[:, -1], tokens, candidates)
        return logits

    def _due(self, numbers: np.ndarray) -> np.ndarray:
        """Of the open candidates, those to be scored now."""
        old = numbers[: numbers.searchsorted(len(self._scores))]
        scores = self._scores[old]
        best = scores.max(initial=-math.inf)
        count = next(count for least, count in _IN_TURN if not best < least)
        if len(old) <= FAVOURITES + count:
            return numbers
        is_due = np.zeros(len(numbers), np.bool_)
        is_due[len(old) :] = is_due[best_places(scores, FAVOURITES + count // 4)] = True
        start = int(old.searchsorted(self._turn)) % len(old)
        is_due[start : start + count] = True
        self._turn = old[min(start + count, len(old)) - 1] + 1
        return numbers.compress(is_due)

    def _update(self, due: np.ndarray, own: np.ndarray, pointed: PointerLogits | None) -> None:
        new = np.zeros(len(self._state.candidates) - len(self._own_scores), np.float32)
        self._own_scores = np.concatenate([self._own_scores, new])
        self._own_scores[due] = own
        self._scores = self._own_scores
        if pointed is not None:
            self._scores = self._own_scores + pointed.scores[0].float().numpy(force=True)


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
    pointed: Sequence[PointerLogits | None], dues: Sequence[np.ndarray]
) -> PointerLogits | None:
    """Returns the pointer heads' logits of the candidates that are due, as one batch."""
    states = [logits for logits in pointed if logits is not None]
    if not states:
        return None
    scores = [logits.scores[0, due] for logits, due in zip(states, dues, strict=True)]
    values = torch.cat([logits.values for logits in states])
    return PointerLogits(pad_sequence(scores, batch_first=True), values)
