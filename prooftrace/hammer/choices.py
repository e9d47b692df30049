"""A subgoal's steps as the policy sees them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prooftrace.hammer.policy import STEP_NUMBERS, Policy
from prooftrace.hammer.shapes import LOGIC, NUMERALS, claim_of, constants_of
from prooftrace.hammer.shortlist import Shortlist
from prooftrace.hammer.sifting import Sifted
from prooftrace.hammer.steps import ARITHMETIC, INDUCTIONS, KINDS, REWRITING, SIFTING, Step
from prooftrace.hol_light.described import Goal

OVERHEAD = 0.003
"""The effort of an attempt that does nothing."""

_FOLLOW_UP = 0.08  # the effort that a step with subgoals is taken to lead to
_RETRY_EFFORT, _RETRY_CHANCE = 4.0, 0.3
_FEWER = 12  # lemmas, with which Z3 looks deeper


class Origin(NamedTuple):
    """How the search came to a subgoal."""

    kinds: tuple[str, ...] = ()  # of the steps, the last first
    growth: float = 1.0  # its size over that of the goal before
    siblings: int = 0
    failed: frozenset[str] = frozenset()  # the kinds that did not close the goal before
    sifted: Sifted | None = None  # what it is known to follow from

    @property
    def depth(self) -> int:
        """In tactics."""
        return sum(kind not in SIFTING for kind in self.kinds)


@dataclass(eq=False)
class Choice:
    step: Step
    rank: int  # among those of its kind
    retries: int
    numbers: list[float]
    chance: float  # by hand
    change: float  # to its logarithm, by the policy

    @property
    def log_chance(self) -> float:
        return math.log(self.chance) + self.change

    @property
    def cost(self) -> float:
        """The effort that it is expected to take, with that of any subgoals."""
        kind = KINDS[self.step.kind]
        own = (self.effort if self.retries else kind.cost) + OVERHEAD
        return own if kind.closes else own + _FOLLOW_UP

    @property
    def worth(self) -> float:
        """The logarithm of proofs for a unit of effort."""
        return self.log_chance - math.log(self.cost)

    @property
    def effort(self) -> float:
        return KINDS[self.step.kind].effort * _RETRY_EFFORT**self.retries


class Situation:
    def __init__(self, goal: Goal, origin: Origin, shortlist: Shortlist, policy: Policy) -> None:
        self.shortlist, self._origin, self._policy = shortlist, origin, policy
        self._level: float | None = None
        self._constants = set(constants_of([claim_of(goal.conclusion)])) - LOGIC - NUMERALS
        scores = (shortlist.scores - np.logaddexp.reduce(shortlist.scores)).tolist()
        self._shares = {lemma.name: s for lemma, s in zip(shortlist.lemmas, scores, strict=True)}
        self._numbers = [
            math.log(goal.conclusion.size) / 2 - 2,
            math.log1p(sum(each.size for each in goal.assumptions)) / 4,
            math.log1p(len(origin.kinds)),
            math.log(origin.growth),
            math.log1p(origin.siblings),
            max(scores, default=0) / 2,
        ]

    def choices(self, steps: Sequence[Step]) -> list[Choice]:
        seen, ranks = Counter[str](), []
        for step in steps:
            ranks.append(seen[step.kind])
            seen[step.kind] += 1
        return self._judged(steps, ranks, 0)

    def after_failure(self, choice: Choice, ran_out: bool) -> list[Choice]:
        """The same with more effort, or with fewer lemmas."""
        step, choices = choice.step, []
        if ran_out and KINDS[step.kind].closes:
            choices += self._judged([step], [choice.rank], choice.retries + 1)
        if step.kind == "sift" and not (choice.retries or self._origin.sifted):
            choices += self.choices([Step("sift_few", "", step.lemmas[:_FEWER])])
        return choices

    def _judged(self, steps: Sequence[Step], ranks: Sequence[int], retries: int) -> list[Choice]:
        pairs = list(zip(steps, ranks, strict=True))
        rows = [self._row(step, rank, retries) for step, rank in pairs]
        chances = [self._chance(step, rank, retries) for step, rank in pairs]
        changes = self._changes([step.kind for step in steps], rows, chances)
        return [
            Choice(step, rank, retries, row, chance, change)
            for (step, rank), row, chance, change in zip(pairs, rows, chances, changes, strict=True)
        ]

    def _changes(
        self, kinds: list[str], rows: list[list[float]], chances: list[float]
    ) -> list[float]:
        """The policy compares one subgoal's steps, and knows nothing of how subgoals compare. So it
        only moves chance among the steps that are first proposed, whose sum stays as it was."""
        changes = self._policy.changes(kinds, np.reshape(rows, (-1, STEP_NUMBERS)))
        if self._level is None:
            self._level = math.log(np.average(np.exp(changes), weights=chances)) if rows else 0.0
        return [change - self._level for change in changes.tolist()]

    def _row(self, step: Step, rank: int, retries: int) -> list[float]:
        shares = [self._shares.get(lemma.name, -8.0) for lemma in step.lemmas]
        return [
            *self._numbers,
            math.log1p(rank) - math.log(step.weight),
            retries,
            math.log1p(len(step.lemmas)) / 2,
            max(shares, default=0) / 4,
            min(1.0, sum(map(math.exp, shares))),
            math.log1p(sum(term.size for term in step.terms)) / 2,
            math.log1p(self._unknown(step)),
            step.kind in self._origin.failed,
            step.kind in self._origin.kinds,
        ]

    def _unknown(self, step: Step) -> int:
        """How many of the claim's constants a procedure takes for variables."""
        knows = KINDS[step.kind].knows
        return 0 if knows is None else len(self._constants - knows)

    def _chance(self, step: Step, rank: int, retries: int) -> float:
        chance = KINDS[step.kind].chance * step.weight / (1 + rank / 2) * _RETRY_CHANCE**retries
        return chance * _in_sequence(step.kind, self._origin) / (1 + self._unknown(step))


def _in_sequence(kind: str, origin: Origin) -> float:
    """What the steps before do to a step's chance."""
    last = next((each for each in origin.kinds if each != "open"), "")
    if kind in INDUCTIONS and INDUCTIONS.intersection(origin.kinds):
        return 0.1
    if kind in INDUCTIONS and REWRITING.intersection(origin.kinds):
        return 0.3
    if last == "strip" and not origin.siblings and kind in REWRITING | SIFTING | ARITHMETIC:
        # It would have done as well before.
        return 0.3 if origin.sifted or kind in REWRITING else 0.1
    return 0.5 if kind in origin.failed or kind == last else 1.0
