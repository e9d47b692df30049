"""What every strategy is given, and what it returns."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from prooftrace.hol.steps import Step
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState

Scorer = Callable[[], np.ndarray]
"""A score for each candidate that is open now, in the order of `state.open()`."""

Policy = Callable[[ProofState], Scorer]
"""Starts to follow one state, so that work can be carried over from step to step."""


@dataclass(frozen=True)
class Budget:
    steps: int
    seconds: float = math.inf


@dataclass(frozen=True)
class SearchResult:
    problem: str
    applied: list[Step]  # every step taken, in order, the useless ones too
    proof: list[Step] | None  # only if a fresh replay of it gave the goal
    seconds: float

    @property
    def proved(self) -> bool:
        return self.proof is not None

    @classmethod
    def of(cls, state: ProofState, started: float) -> "SearchResult":
        proof = state.proof() if state.proved else []
        checked = proof if state.problem.is_proved_by(proof) else None
        return cls(state.problem.name, state.steps, checked, time.monotonic() - started)


Strategy = Callable[[Problem, Policy, Budget], SearchResult]


def random_policy(seed: int) -> Policy:
    """Every open candidate is as likely as any other, at every step."""

    def follow(state: ProofState) -> Scorer:
        generator = np.random.default_rng([seed, *state.problem.name.encode(errors="replace")])
        return lambda: generator.random(len(state.open()))

    return follow
