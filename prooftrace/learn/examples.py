"""Training examples: states of a proof attempt, with candidates that are right and wrong."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from prooftrace.hol.steps import Step
from prooftrace.models.prover import Prover
from prooftrace.problems.features import FEATURE_BITS
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState
from prooftrace.problems.teacher import Teacher

CANDIDATES = 32
_MOST_RIGHT, _HARDEST_WRONG = 8, 14


class Examples(NamedTuple):
    """One state, or with a leading dimension, several."""

    features: np.ndarray  # [CANDIDATES, FEATURE_BITS / 8]
    rules: np.ndarray  # [CANDIDATES]
    right: np.ndarray  # [CANDIDATES]
    wrong: np.ndarray  # [CANDIDATES]; padding is neither right nor wrong
    missing: np.ndarray  # []: steps still to take

    @classmethod
    def blank(cls, *count: int) -> "Examples":
        return cls(
            np.zeros((*count, CANDIDATES, FEATURE_BITS // 8), np.uint8),
            np.zeros((*count, CANDIDATES), np.uint8),
            np.zeros((*count, CANDIDATES), np.bool_),
            np.zeros((*count, CANDIDATES), np.bool_),
            np.zeros(count, np.float32),
        )

    @classmethod
    def stacked(cls, examples: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.stack, zip(*examples, strict=True)))


def examples_of(
    problem: Problem,
    applied: Sequence[Step] | None,
    prover: Prover,
    generator: np.random.Generator,
) -> Iterator[Examples]:
    """The states along a rollout's steps or, without any, along the recorded proof.

    The recorded proof says what is right in both. It is followed in a random order, since any of
    its steps that can be taken is as right as the next.
    """
    state, teacher = ProofState(problem), Teacher(problem, problem.proof)
    following = prover.follow(state)
    while not state.proved and (applied is None or len(state.steps) < len(applied)):
        missing = teacher.missing(state)
        right = teacher.right_candidates(state, missing)
        if right:
            scores = following()
            yield _sampled(state, following.described, scores, right, len(missing), generator)
        if applied is not None:
            state.apply(applied[len(state.steps)])
        else:
            steps = [state.candidates[number].step for number in right] or teacher.next_steps(state)
            state.apply(steps[generator.integers(len(steps))])


def _sampled(
    state: ProofState,
    features: np.ndarray,
    scores: np.ndarray,
    right_numbers: list[int],
    missing: int,
    generator: np.random.Generator,
) -> Examples:
    """Of hundreds of wrong candidates, those that the model likes best and some at random."""
    numbers = state.open()
    is_wrong = np.ones(len(numbers), np.bool_)
    right = generator.permutation(np.searchsorted(numbers, right_numbers))
    is_wrong[right] = False
    ranked = np.argsort(-scores, kind="stable")
    wrong = ranked[is_wrong[ranked]]
    generator.shuffle(wrong[_HARDEST_WRONG:])
    chosen = np.concatenate([right[:_MOST_RIGHT], wrong])[:CANDIDATES]
    example, count = Examples.blank(), len(chosen)
    example.features[:count] = features[chosen]
    example.rules[:count] = [state.candidates[n].step.rule for n in numbers[chosen].tolist()]
    example.wrong[:count] = is_wrong[chosen]
    example.right[:count] = ~is_wrong[chosen]
    example.missing[...] = missing
    return example


class ReplayBuffer:
    """The newest `capacity` examples. Making one costs ten times what learning from it does."""

    def __init__(self, capacity: int) -> None:
        self._examples, self._capacity, self._added = Examples.blank(capacity), capacity, 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, example: Examples) -> None:
        for column, value in zip(self._examples, example, strict=True):
            column[self._added % self._capacity] = value
        self._added += 1

    def sample(self, count: int, generator: np.random.Generator) -> Examples:
        rows = generator.integers(len(self), size=count)
        return Examples(*(column[rows] for column in self._examples))
