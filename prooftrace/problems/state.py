"""A proof attempt: the theorems so far, and the candidates for the next step."""

from typing import NamedTuple

import numpy as np

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.limits import LogicError
from prooftrace.hol.steps import Step, infer, pruned
from prooftrace.problems.forking import forked
from prooftrace.problems.legal import LegalSteps, terms_of
from prooftrace.problems.problem import Problem
from prooftrace.problems.term_index import TermIndex

_GROWTH = 8
"""A conclusion may be this many times the size of the problem's largest term..."""
_SLACK = 200
"""...plus this many nodes."""


class Candidate(NamedTuple):
    """A legal next step, with the theorem that it would give."""

    step: Step
    theorem: Theorem
    birth: int  # how many steps had been taken when it was offered


class ProofState:
    """The state of one proof attempt, which only grows.

    A candidate's *number* is its index in `candidates`, and never changes. A candidate is *open*
    until its theorem has been derived, by that step or by another.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.terms = TermIndex()
        self.theorems: list[Theorem] = []  # the premises, then one for each step
        self.known: set[Theorem] = set()
        self.steps: list[Step] = []
        self.candidates: list[Candidate] = []
        self.offering: dict[Theorem, tuple[int, ...]] = {}  # the open candidates for a theorem
        self._is_open = bytearray()
        self._operands = (*problem.hints, None)  # the last is for NONE
        self._legal = LegalSteps(problem, self.terms)
        given = [term for hint in problem.hints for term in terms_of(hint)]
        for hypotheses, conclusion in (problem.goal, *problem.premises):
            given += (conclusion, *hypotheses)
        self._largest = _GROWTH * max(term.size for term in given) + _SLACK
        for premise in problem.premises:
            self._add(premise)
        self._offer()

    @property
    def proved(self) -> bool:
        return bool(self.steps) and self.problem.is_goal(self.theorems[-1])

    def open(self) -> np.ndarray:
        """Returns the numbers of the open candidates, in rising order. Scores use this order."""
        return np.frombuffer(self._is_open, np.bool_).nonzero()[0]

    def apply(self, step: Step) -> None:
        """Takes any step that the kernel allows, whether it is a candidate or not."""
        self._add(infer(step, self.theorems, self._operands[step.operand]))
        self.steps.append(step)
        self._offer()

    def fork(self) -> "ProofState":
        """Returns a copy that grows on its own. The two share `terms`, whose rows never change."""
        twin = forked(self, "theorems", "known", "steps", "candidates", "offering", "_is_open")
        twin._legal = self._legal.fork()
        return twin

    def proof(self) -> list[Step]:
        """Returns the steps that the newest theorem depends on."""
        return pruned(self.steps, len(self.problem.premises))

    def _add(self, theorem: Theorem) -> None:
        self._legal.add(len(self.theorems), theorem)
        self.theorems.append(theorem)
        self.known.add(theorem)
        for number in self.offering.pop(theorem, ()):
            self._is_open[number] = False

    def _offer(self) -> None:
        """Runs each newly legal step in the kernel, and keeps the useful ones as candidates."""
        candidates = self.candidates
        offering = self.offering
        now = len(self.steps)
        for step in self._legal.take():
            try:
                theorem = infer(step, self.theorems, self._operands[step.operand])
            except LogicError:
                continue
            if theorem not in self.known and theorem.conclusion.size <= self._largest:
                offering[theorem] = (*offering.get(theorem, ()), len(candidates))
                candidates.append(Candidate(step, theorem, now))
        self._is_open += b"\1" * (len(candidates) - len(self._is_open))
