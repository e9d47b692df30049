"""The interface between searches and models: what a search is given, and what it returns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from prooftrace.hol.steps import Step
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState

Scorer = Callable[[], np.ndarray]
"""Returns a score for each candidate that is open now, in the order of `state.open()`."""

Policy = Callable[[ProofState], Scorer]
"""Returns a Scorer for one growing state, so that work can be carried over from step to step."""


class Judgement(NamedTuple):
    """A model's output for one state."""

    scores: np.ndarray  # as a Scorer gives them; their softmax is the prior
    value: float  # from 0 to 1: how near the state is to a proof


class Follower(ABC):
    """A Scorer that also gives values, forks, and scores in batches, for searches that branch.

    The state may have grown by any number of steps between two calls. A search keeps the arrays
    that it is given, and does not write to them.
    """

    @abstractmethod
    def __call__(self) -> np.ndarray:
        """Returns the scores alone."""

    @abstractmethod
    def fork(self, state: ProofState) -> Self:
        """Returns a copy for `state`, a new fork of this object's state. Both may go on."""

    @classmethod
    @abstractmethod
    def judge(cls, followers: Sequence[Self]) -> list[Judgement]:
        """Judges several states of one problem and policy at once. Each has an open candidate."""


@dataclass(frozen=True)
class Budget:
    """The limits of one search."""

    steps: int  # applied steps, counted over all branches
    seconds: float = math.inf  # of CPU time, in the thread that searches


@dataclass(slots=True)
class Node:
    """A state in a search's tree. Nodes refer to each other by their indices in one list."""

    parent: int | None
    step: Step | None  # from the parent's state
    prior: float
    value: float | None = None  # the model's; None if the search ended before it was asked
    visits: int = 0
    total: float = 0.0  # of the values that its visits found
    played: bool = False  # whether the search moved here


@dataclass(frozen=True)
class SearchResult:
    """What one search found, and what it cost."""

    problem: str
    applied: list[Step]  # of one branch, the proving or else the longest; useless steps too
    proof: list[Step] | None  # only if a fresh replay of it gave the goal
    steps: int  # applied in all branches
    seconds: float
    cpu_seconds: float
    tree: Sequence[Node] = ()  # from a search that keeps one; the root is first
    timed_out: bool = False  # whether the budget's seconds ended it

    @property
    def proved(self) -> bool:
        return self.proof is not None


Strategy = Callable[[Problem, Policy, Budget], SearchResult]


def generator_for(problem: Problem, seed: int) -> np.random.Generator:
    """Returns a generator whose draws depend on neither the process nor earlier problems."""
    return np.random.default_rng([seed, *problem.name.encode(errors="replace")])


def random_policy(seed: int) -> Policy:
    """Returns a policy under which every open candidate is as likely as any other."""

    def follow(state: ProofState) -> Scorer:
        generator = generator_for(state.problem, seed)
        return lambda: generator.random(len(state.open()))

    return follow
