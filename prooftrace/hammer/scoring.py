"""Gives each tactic of a subgoal its features, its prior and its priority.

The prior is the probability that the tactic is part of a proof: a hand-set value, corrected by the
policy. The priority is log(prior / expected effort).
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prooftrace.hammer.lemmas.shortlist import Shortlist
from prooftrace.hammer.policy import TACTIC_FEATURES, HammerPolicy
from prooftrace.hammer.shapes import claim_of, constants_of
from prooftrace.hammer.smt.selection import UnsatCore
from prooftrace.hammer.tactics import (
    ARITHMETIC,
    INDUCTIONS,
    KINDS,
    REWRITING,
    THEN_SIMPLIFY,
    Z3_KINDS,
    Tactic,
)
from prooftrace.hammer.theories import LOGIC, NUMERALS
from prooftrace.hol_light.described import Goal
from th2vec.ragged import Array

OVERHEAD = 0.002
"""The effort of an attempt that does nothing."""

_SUBGOALS_EFFORT = 0.08  # that a tactic which leaves subgoals is expected to lead to
_RETRY_LIMIT_FACTOR = 4.0
_RETRY_PRIOR_FACTOR = 0.3
_RECORDED_MARGIN = 2.0  # A recalled tactic may take so many times the effort that it once took,
_MAX_RECORDED_LIMIT = 0.8  # up to this.
_FEWER_LEMMAS = 12  # for a second question to Z3, which looks deeper among few
_UNLISTED_LOG_PROBABILITY = -8.0  # of a cited lemma that is not on the shortlist


class SubgoalOrigin(NamedTuple):
    """How the search came to a subgoal."""

    kinds: tuple[str, ...] = ()  # of the tactics that led to it, the last first
    growth: float = 1.0  # its size over that of its parent
    siblings: int = 0
    failed: frozenset[str] = frozenset()  # the kinds that had failed on its parent
    core: UnsatCore | None = None  # what Z3 derived it, or a goal above it, from

    @property
    def depth(self) -> int:
        """The number of tactics above it. Questions to Z3 do not count."""
        return sum(kind not in Z3_KINDS for kind in self.kinds)


@dataclass(eq=False)
class ScoredTactic:
    """A tactic that is a candidate for one subgoal, with what decides when it is attempted."""

    tactic: Tactic
    rank: int  # among the subgoal's tactics of its kind
    retries: int
    features: Array
    base_prior: float  # set by hand
    correction: float  # that the policy adds to its logarithm

    @property
    def log_prior(self) -> float:
        return math.log(self.base_prior) + self.correction

    @property
    def effort_limit(self) -> float:
        return _effort_limit(self.tactic, self.retries)

    @property
    def cost(self) -> float:
        """The effort that it is expected to take, with that of any subgoals."""
        return hand_set_cost(self.tactic, self.retries)

    @property
    def priority(self) -> float:
        """The logarithm of the expected number of proofs for a unit of effort."""
        return self.log_prior - math.log(self.cost)


def _effort_limit(tactic: Tactic, retries: int) -> float:
    recorded = min(_RECORDED_MARGIN * tactic.recorded_effort, _MAX_RECORDED_LIMIT)
    return (KINDS[tactic.kind].effort_limit + recorded) * _RETRY_LIMIT_FACTOR**retries


def hand_set_cost(tactic: Tactic, retries: int) -> float:
    kind = KINDS[tactic.kind]
    own = _effort_limit(tactic, retries) if retries else kind.cost + tactic.recorded_effort
    return own + OVERHEAD + (0.0 if kind.closes else _SUBGOALS_EFFORT)


class SubgoalContext:
    """Scores tactics for one subgoal, from its shape, its origin and its ranked lemmas."""

    def __init__(
        self, goal: Goal, origin: SubgoalOrigin, shortlist: Shortlist, policy: HammerPolicy
    ) -> None:
        self.shortlist = shortlist
        self._origin = origin
        self._policy = policy
        self._log_normalizer: float | None = None
        self._constants = set(constants_of([claim_of(goal.conclusion)])) - LOGIC - NUMERALS
        log_softmax = (shortlist.scores - np.logaddexp.reduce(shortlist.scores)).tolist()
        names = [lemma.name for lemma in shortlist.lemmas]
        self._log_probabilities = dict(zip(names, log_softmax, strict=True))
        # Here and in `_features`, the divisors bring each feature to a scale of about 1.
        self._goal_features = [
            math.log(goal.conclusion.size) / 2 - 2,
            math.log1p(sum(each.size for each in goal.assumptions)) / 4,
            math.log1p(len(origin.kinds)),
            math.log(origin.growth),
            math.log1p(origin.siblings),
            max(log_softmax, default=0) / 2,
        ]

    def with_recalled(self, tactics: list[Tactic]) -> list[Tactic]:
        """Adds any tactics from earlier proofs to the proposed ones."""
        return tactics

    def score(self, tactics: Sequence[Tactic]) -> list[ScoredTactic]:
        """Scores tactics for a first attempt. Within a kind, the likeliest must come first."""
        seen = Counter[str]()
        ranks = []
        for tactic in tactics:
            ranks.append(seen[tactic.kind])
            seen[tactic.kind] += 1
        return self._score(tactics, ranks, retries=0)

    def after_failure(self, failed: ScoredTactic, ran_out: bool) -> list[ScoredTactic]:
        """Returns the retries of a tactic: with a higher limit, or with fewer lemmas."""
        tactic = failed.tactic
        retries = []
        if ran_out and KINDS[tactic.kind].closes:
            retries += self._score([tactic], [failed.rank], retries=failed.retries + 1)
        if ran_out and tactic.kind in INDUCTIONS and THEN_SIMPLIFY in tactic.template:
            bare = tactic.template.replace(THEN_SIMPLIFY, "")
            retries += self.score([tactic._replace(template=bare, lemmas=())])
        is_first_question = tactic.kind == "sift" and not (failed.rank or failed.retries)
        if is_first_question and not self._origin.core:
            retries += self.score([Tactic("sift_few", "", tactic.lemmas[:_FEWER_LEMMAS])])
        return retries

    def _score(
        self, tactics: Sequence[Tactic], ranks: Sequence[int], retries: int
    ) -> list[ScoredTactic]:
        pairs = list(zip(tactics, ranks, strict=True))
        rows = [self._features(tactic, rank, retries) for tactic, rank in pairs]
        features = np.reshape(rows, (-1, TACTIC_FEATURES))
        priors = [self._base_prior(tactic, rank, retries) for tactic, rank in pairs]
        corrections = self._corrections([tactic.kind for tactic in tactics], features, priors)
        return [
            ScoredTactic(tactic, rank, retries, features[row], priors[row], corrections[row])
            for row, (tactic, rank) in enumerate(pairs)
        ]

    def _corrections(self, kinds: list[str], features: Array, priors: list[float]) -> list[float]:
        """Returns the policy's corrections, shifted so the first tactics' priors keep their sum.

        The policy compares one subgoal's tactics, and knows nothing of how subgoals compare.
        """
        raw = self._policy.corrections(kinds, features)
        if self._log_normalizer is None:
            mean_factor = np.average(np.exp(raw), weights=priors) if kinds else 1.0
            self._log_normalizer = math.log(mean_factor)
        return [correction - self._log_normalizer for correction in raw.tolist()]

    def _features(self, tactic: Tactic, rank: int, retries: int) -> list[float]:
        """Returns a tactic's TACTIC_FEATURES. Trained weights depend on their order."""
        log_probabilities = [
            self._log_probabilities.get(lemma.name, _UNLISTED_LOG_PROBABILITY)
            for lemma in tactic.lemmas
        ]
        return [
            *self._goal_features,
            math.log1p(rank) - math.log(tactic.weight),
            retries,
            math.log1p(len(tactic.lemmas)) / 2,
            max(log_probabilities, default=0) / 4,
            min(1.0, sum(map(math.exp, log_probabilities))),
            math.log1p(sum(term.size for term in tactic.terms)) / 2,
            math.log1p(self._unknown_constants(tactic)),
            tactic.kind in self._origin.failed,
            tactic.kind in self._origin.kinds,
        ]

    def _unknown_constants(self, tactic: Tactic) -> int:
        """Counts the claim's constants that a decision procedure takes for variables."""
        knows = KINDS[tactic.kind].knows
        return 0 if knows is None else len(self._constants - knows)

    def _base_prior(self, tactic: Tactic, rank: int, retries: int) -> float:
        prior = KINDS[tactic.kind].prior * tactic.weight / (1 + rank / 2)
        prior *= _RETRY_PRIOR_FACTOR**retries
        prior *= _history_factor(tactic.kind, self._origin)
        return prior / (1 + self._unknown_constants(tactic))


def _history_factor(kind: str, origin: SubgoalOrigin) -> float:
    """Returns the factor by which the tactics that led to a subgoal lower a kind's prior."""
    last = next((each for each in origin.kinds if each != "open"), "")
    if kind in INDUCTIONS and INDUCTIONS.intersection(origin.kinds):
        return 0.1
    if kind in INDUCTIONS and REWRITING.intersection(origin.kinds):
        return 0.3
    if last == "strip" and not origin.siblings and kind in REWRITING | Z3_KINDS | ARITHMETIC:
        # It would have done as well before the stripping.
        return 0.3 if origin.core or kind in REWRITING else 0.1
    return 0.5 if kind in origin.failed or kind == last else 1.0
