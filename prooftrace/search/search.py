"""The base class of every search, including a user's own."""

import contextlib
from abc import ABC, abstractmethod

from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.substitution import keeping_results
from prooftrace.problems.problem import Problem
from prooftrace.search.branch import Branch, SearchAttempt, SearchOver
from prooftrace.search.contract import Budget, Policy, SearchResult
from prooftrace.search.tuning import Tuning


class Search(ABC):
    """A search strategy. One instance serves many problems, so it keeps nothing about any one."""

    def __init__(self, tuning: Tuning | None = None, seed: int = 0) -> None:
        self.tuning = tuning or Tuning()
        self.seed = seed

    @abstractmethod
    def explore(self, root: Branch) -> None:
        """Takes steps. It need not return: the step that ends the search raises SearchOver."""

    @no_cycle_collection()
    def __call__(self, problem: Problem, policy: Policy, budget: Budget) -> SearchResult:
        attempt = SearchAttempt(problem, policy, budget, self.seed)
        # The replay that decides the result comes after, and so uses no cached substitution.
        with keeping_results(), contextlib.suppress(SearchOver):
            self.explore(attempt.start())
        return attempt.result()
