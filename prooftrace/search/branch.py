"""The moves that a search has. They keep its budget, and end it when it is over."""

import time
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from prooftrace.problems.problem import Problem
from prooftrace.problems.state import Candidate, ProofState
from prooftrace.search.contract import (
    Budget,
    Follower,
    Judgement,
    Node,
    Policy,
    Scorer,
    SearchResult,
    generator_for,
)

_NO_OPINION = 0.5
"""The value of every state, under a policy that only scores."""


class SearchOver(BaseException):
    """Passes through a search when the goal is proved, or the budget or the candidates run out."""


class Attempt:
    """One search of one problem: what its branches share."""

    def __init__(self, problem: Problem, policy: Policy, budget: Budget, seed: int = 0) -> None:
        self._started, self._cpu_started = time.monotonic(), time.process_time()
        # This thread's clock, so that neither other processes nor other threads use up the budget.
        self._deadline = time.thread_time() + budget.seconds
        self._timed_out = False
        self.policy, self.budget, self.steps = policy, budget, 0
        self.generator = generator_for(problem, seed)
        self.tree: list[Node] = []
        self._problem = problem
        self._furthest: ProofState | None = None

    def start(self) -> "Branch":
        """A branch on which no step has been taken."""
        state = ProofState(self._problem)
        self._reach(state)
        return Branch(self, state)

    def count(self, state: ProofState) -> None:
        """A step has been applied to `state`."""
        self.steps += 1
        self._reach(state)

    def check_time(self) -> None:
        if time.thread_time() >= self._deadline:
            self._timed_out = True
            raise SearchOver

    def result(self) -> SearchResult:
        state = self._furthest
        proof = state.proof() if state and state.proved else []
        return SearchResult(
            problem=self._problem.name,
            applied=state.steps if state else [],
            proof=proof if self._problem.is_proved_by(proof) else None,
            steps=self.steps,
            seconds=time.monotonic() - self._started,
            cpu_seconds=time.process_time() - self._cpu_started,
            tree=self.tree,
            timed_out=self._timed_out,
        )

    def _reach(self, state: ProofState) -> None:
        if state.proved or not self._furthest or len(state.steps) > len(self._furthest.steps):
            self._furthest = state
        # A state without candidates has every theorem that any other branch could come to.
        if state.proved or not state.offering or self.steps >= self.budget.steps:
            raise SearchOver
        self.check_time()


class Branch:
    """A state, with the policy that follows it. A choice is a place in `scores()`."""

    def __init__(self, attempt: Attempt, state: ProofState) -> None:
        self.attempt, self.state = attempt, state

    @cached_property
    def scorer(self) -> Scorer:
        return self.attempt.policy(self.state)

    def scores(self) -> np.ndarray:
        """One for each open candidate. There is at least one."""
        self.attempt.check_time()
        return self.scorer()

    def candidate(self, choice: int) -> Candidate:
        candidate: Candidate = self.state.candidates[self.state.open()[choice]]
        return candidate

    def take(self, *choices: int) -> None:
        """Apply candidates in turn, each for one step of the budget."""
        for candidate in [self.candidate(choice) for choice in choices]:
            self.state.apply(candidate.step)
            self.attempt.count(self.state)

    def fork(self) -> "Branch":
        """A copy that goes its own way. It costs no step."""
        twin = Branch(self.attempt, self.state.fork())
        if isinstance(self.scorer, Follower):
            twin.scorer = self.scorer.fork(twin.state)
        return twin

    def draw(self, scores: np.ndarray, temperature: float) -> int:
        """A choice at random, by the softmax of the scores."""
        running = np.exp(log_priors(scores, temperature)).cumsum()
        return int(running.searchsorted(self.attempt.generator.random() * running[-1]))

    def best(self, scores: np.ndarray, count: int) -> list[int]:
        """The choices that score highest, best first, without two that give one theorem."""
        if count == 1:
            return [int(scores.argmax())]
        spare = max(0, len(scores) - 4 * count)  # Seldom do many steps give the same.
        choices = np.sort(scores.argpartition(spare)[spare:])
        choices = choices[np.argsort(-scores[choices].astype(float), kind="stable")]
        giving: dict[object, int] = {}
        for choice, number in zip(choices.tolist(), self.state.open()[choices], strict=True):
            giving.setdefault(self.state.candidates[number].theorem, choice)
        return list(giving.values())[:count]


def judge(branches: Sequence[Branch]) -> list[Judgement]:
    """The scores and the value of each, from one call of the model."""
    branches[0].attempt.check_time()
    followers = [branch.scorer for branch in branches if isinstance(branch.scorer, Follower)]
    if followers:
        return type(followers[0]).judge(followers)
    return [Judgement(branch.scores(), _NO_OPINION) for branch in branches]


def successors(branches: Sequence[Branch], parents: Sequence[int]) -> list[Branch]:
    """The branch at each of the places `parents`, or a fork of it where a place comes again."""
    return [
        branches[parent].fork() if parent in parents[:place] else branches[parent]
        for place, parent in enumerate(parents)
    ]


def log_priors(scores: np.ndarray, temperature: float = 1.0) -> np.ndarray:
    shifted = (scores.astype(float) - float(scores.max())) / temperature
    logs: np.ndarray = shifted - np.log(np.exp(shifted).sum())
    return logs
