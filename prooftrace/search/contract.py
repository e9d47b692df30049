"""What every strategy is given, and what it returns."""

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
"""A score for each candidate that is open now, in the order of `state.open()`."""

Policy = Callable[[ProofState], Scorer]
"""Starts to follow one state, so that work can be carried over from step to step."""


class Judgement(NamedTuple):
    scores: np.ndarray  # as a Scorer gives them; their softmax is the prior
    value: float  # from 0 to 1: how near the state is to a proof


class Follower(ABC):
    """A Scorer with more to offer, for a Policy to return. Searches that branch make use of it.

    The state may have grown by any number of steps between two calls. A search keeps the arrays
    that it is given, and does not write to them.
    """

    @abstractmethod
    def __call__(self) -> np.ndarray:
        """The scores alone."""

    @abstractmethod
    def fork(self, state: ProofState) -> Self:
        """To follow `state`, a new fork of the state that this follows. Both may go on."""

    @classmethod
    @abstractmethod
    def judge(cls, followers: Sequence[Self]) -> list[Judgement]:
        """Several states of one problem and one policy at once. Each has an open candidate."""


@dataclass(frozen=True)
class Budget:
    steps: int  # applied steps, counted over all branches
    seconds: float = math.inf  # of CPU time, in the thread that searches


@dataclass(slots=True)
class Node:
    """A state in a search's tree. Nodes refer to each other by their places in one list."""

    parent: int | None
    step: Step | None  # from the parent's state
    prior: float
    value: float | None = None  # the model's; None if the search ended before it was asked
    visits: int = 0
    total: float = 0.0  # of the values that its visits found
    played: bool = False  # whether the search moved here


@dataclass(frozen=True)
class SearchResult:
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
    """So that a problem's result depends on neither the process nor the problems before it."""
    return np.random.default_rng([seed, *problem.name.encode(errors="replace")])


def random_policy(seed: int) -> Policy:
    """Every open candidate is as likely as any other, at every step."""

    def follow(state: ProofState) -> Scorer:
        generator = generator_for(state.problem, seed)
        return lambda: generator.random(len(state.open()))

    return follow
