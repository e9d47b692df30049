"""Always take the candidate that scores highest."""

import time

from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState
from prooftrace.search.contract import Budget, Policy, SearchResult


def best_first(problem: Problem, policy: Policy, budget: Budget) -> SearchResult:
    """A step closes no other, so there is nothing to backtrack to: a mistake costs one step."""
    started = time.monotonic()
    state = ProofState(problem)
    scores = policy(state)
    while not state.proved and len(state.steps) < budget.steps:
        candidates = state.open()
        if len(candidates) == 0 or time.monotonic() - started >= budget.seconds:
            break
        state.apply(state.candidates[candidates[scores().argmax()]].step)
    return SearchResult.of(state, started)
