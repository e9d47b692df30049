"""The operations that a search is written in. They count its budget, and end it when it is over."""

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

_DEFAULT_VALUE = 0.5
"""The value of every state, under a policy that only scores."""
_OVERSAMPLING = 4
"""`Branch.best` looks at this many times as many choices as it returns: few give one theorem."""


class SearchOver(BaseException):
    """Ends a search when the goal is proved, or the budget or the candidates run out."""


class SearchAttempt:
    """What all branches of one search of one problem share: policy, budget and random draws."""

    def __init__(self, problem: Problem, policy: Policy, budget: Budget, seed: int = 0) -> None:
        self._started = time.monotonic()
        self._cpu_started = time.process_time()
        # This thread's clock, so that neither other processes nor other threads use up the budget.
        self._deadline = time.thread_time() + budget.seconds
        self._timed_out = False
        self.policy = policy
        self.budget = budget
        self.steps = 0
        self.generator = generator_for(problem, seed)
        self.tree: list[Node] = []
        self._problem = problem
        self._furthest: ProofState | None = None

    def start(self) -> "Branch":
        """Returns a branch on which no step has been taken."""
        state = ProofState(self._problem)
        self._visit(state)
        return Branch(self, state)

    def count(self, state: ProofState) -> None:
        """Charges the budget for a step that has been applied to `state`."""
        self.steps += 1
        self._visit(state)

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

    def _visit(self, state: ProofState) -> None:
        """Remembers the state if it is the best so far, and raises SearchOver if that is due."""
        if state.proved or not self._furthest or len(state.steps) > len(self._furthest.steps):
            self._furthest = state
        # A state without candidates has every theorem that any other branch could come to.
        if state.proved or not state.offering or self.steps >= self.budget.steps:
            raise SearchOver
        self.check_time()


class Branch:
    """A state, with the policy that scores it. A *choice* is an index into `scores()`."""

    def __init__(self, attempt: SearchAttempt, state: ProofState) -> None:
        self.attempt = attempt
        self.state = state

    @cached_property
    def scorer(self) -> Scorer:
        return self.attempt.policy(self.state)

    def scores(self) -> np.ndarray:
        """Returns a score for each open candidate. There is at least one."""
        self.attempt.check_time()
        return self.scorer()

    def candidate(self, choice: int) -> Candidate:
        candidate: Candidate = self.state.candidates[self.state.open()[choice]]
        return candidate

    def take(self, *choices: int) -> None:
        """Applies candidates in turn, each for one step of the budget."""
        for candidate in [self.candidate(choice) for choice in choices]:
            self.state.apply(candidate.step)
            self.attempt.count(self.state)

    def fork(self) -> "Branch":
        """Returns an independent copy. That costs no step."""
        twin = Branch(self.attempt, self.state.fork())
        if isinstance(self.scorer, Follower):
            twin.scorer = self.scorer.fork(twin.state)
        return twin

    def draw(self, scores: np.ndarray, temperature: float) -> int:
        """Returns a choice at random, by the softmax of the scores."""
        cumulative = np.exp(log_priors(scores, temperature)).cumsum()
        return int(cumulative.searchsorted(self.attempt.generator.random() * cumulative[-1]))

    def best(self, scores: np.ndarray, count: int) -> list[int]:
        """Returns the choices that score highest, best first. No two give the same theorem."""
        if count == 1:
            return [int(scores.argmax())]
        skipped = max(0, len(scores) - _OVERSAMPLING * count)
        choices = np.sort(scores.argpartition(skipped)[skipped:])
        choices = choices[np.argsort(-scores[choices].astype(float), kind="stable")]
        by_theorem: dict[object, int] = {}
        for choice, number in zip(choices.tolist(), self.state.open()[choices], strict=True):
            by_theorem.setdefault(self.state.candidates[number].theorem, choice)
        return list(by_theorem.values())[:count]


def judge(branches: Sequence[Branch]) -> list[Judgement]:
    """Returns the scores and the value of each branch, from one call of the model."""
    branches[0].attempt.check_time()
    followers = [branch.scorer for branch in branches if isinstance(branch.scorer, Follower)]
    if followers:
        return type(followers[0]).judge(followers)
    return [Judgement(branch.scores(), _DEFAULT_VALUE) for branch in branches]


def successors(branches: Sequence[Branch], parents: Sequence[int]) -> list[Branch]:
    """Returns the branch at each index in `parents`, or a fork of it where an index repeats."""
    return [
        branches[parent].fork() if parent in parents[:index] else branches[parent]
        for index, parent in enumerate(parents)
    ]


def log_priors(scores: np.ndarray, temperature: float = 1.0) -> np.ndarray:
    """Returns the log-softmax of the scores at this temperature."""
    shifted = (scores.astype(float) - float(scores.max())) / temperature
    logs: np.ndarray = shifted - np.log(np.exp(shifted).sum())
    return logs
