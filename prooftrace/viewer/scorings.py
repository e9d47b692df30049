"""Records the scores that a search is given, so that a page can show what the search saw.

Scoring the same states again would not do: a scorer keeps old scores, and a search may take several
steps on one scoring.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from prooftrace.hol.steps import Step
from prooftrace.models.incremental import top_indices
from prooftrace.models.prover import Prover
from prooftrace.problems.state import ProofState
from prooftrace.search.branch import log_priors
from prooftrace.search.contract import Follower, Judgement

_KEPT = 1000
"""A scoring keeps so many of the best candidates. Any other has a prior of under 0.1%."""


class Scoring(NamedTuple):
    """What a policy made of one state."""

    numbers: np.ndarray  # of the best candidates
    priors: np.ndarray  # of those: the softmax over all that were open
    value: float | None  # None if it was not asked for

    @classmethod
    def of(cls, state: ProofState, scores: np.ndarray, value: float | None) -> "Scoring":
        best = np.sort(top_indices(scores, _KEPT))
        priors = np.exp(log_priors(scores)[best])
        return cls(state.open()[best].astype(np.int32), priors.astype(np.float32), value)


Scorings = dict[int, Scoring]
"""The scorings of one branch, by the number of steps that it had taken."""


class RecordingPolicy:
    """A prover's policy for one search, which keeps the scorings of every branch."""

    def __init__(self, prover: Prover) -> None:
        self._prover = prover
        self._branches: list[tuple[list[Step], Scorings]] = []

    def __call__(self, state: ProofState) -> Follower:
        return _RecordingScorer(self._prover.follow(state), state, {}, self._branches)

    def scorings_of(self, applied: Sequence[Step]) -> Scorings:
        """Returns the scorings on the branch of these steps. A search may have asked for none."""
        return next((seen for steps, seen in self._branches if steps is applied), {})


class _RecordingScorer(Follower):
    def __init__(
        self,
        scorer: Follower,
        state: ProofState,
        scorings: Scorings,
        branches: list[tuple[list[Step], Scorings]],
    ) -> None:
        self._scorer = scorer
        self._state = state
        self._scorings = scorings
        self._branches = branches
        branches.append((state.steps, scorings))

    def __call__(self) -> np.ndarray:
        scores = self._scorer()
        self._record(scores, None)
        return scores

    def fork(self, state: ProofState) -> Self:
        return type(self)(self._scorer.fork(state), state, dict(self._scorings), self._branches)

    @classmethod
    def judge(cls, followers: Sequence[Self]) -> list[Judgement]:
        scorers = [follower._scorer for follower in followers]
        judgements = type(scorers[0]).judge(scorers)
        for follower, (scores, value) in zip(followers, judgements, strict=True):
            follower._record(scores, value)
        return judgements

    def _record(self, scores: np.ndarray, value: float | None) -> None:
        self._scorings[len(self._state.steps)] = Scoring.of(self._state, scores, value)
