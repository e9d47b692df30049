"""A baseline policy that learns nothing: it gives each candidate points by a few fixed rules."""

from array import array

import numpy as np

from prooftrace.hol.steps import NONE, Substitution
from prooftrace.hol.terms import sides, subterms
from prooftrace.problems.legal import terms_of
from prooftrace.problems.state import Candidate, ProofState

_GOAL = 1000.0
_NO_PARENT = 4.0
"""For REFL, ASSUME or BETA on a hint."""
_KNOWN_SIDE = 1.0
"""For each side of the result that is a subterm of the goal or of a hint."""
_STRAY_HYPOTHESIS = -2.0
"""For each hypothesis that the goal lacks."""
_ABSENT_VARIABLE = -4.0
"""For a substitution that replaces a variable which its theorem lacks."""
_REUSE = -0.5
"""For each earlier use of one of its inputs: a recorded proof uses most of them once."""


class Heuristic:
    """The Scorer of one growing state. The class itself is a Policy."""

    def __init__(self, state: ProofState) -> None:
        self._state = state
        hypotheses, conclusion = state.problem.goal
        hinted = [term for hint in state.problem.hints for term in terms_of(hint)]
        self._known = set(subterms(conclusion, *hypotheses, *hinted))
        self._points = array("d")  # of each candidate, for what never changes
        self._inputs = array("q")  # each candidate's left, right and hint

    def __call__(self) -> np.ndarray:
        state = self._state
        for candidate in state.candidates[len(self._points) :]:
            self._points.append(self._points_of(candidate))
            self._inputs.extend(candidate.step[1:])
        # Each table of uses has a last entry of 0, for NONE.
        theorem_uses = np.zeros(len(state.theorems) + 1)
        hint_uses = np.zeros(len(state.problem.hints) + 1)
        for step in state.steps:
            theorem_uses[step.parents] += 1
            hint_uses[step.operand] += step.operand != NONE
        numbers = state.open()
        left, right, hint = np.frombuffer(self._inputs, np.int64).reshape(-1, 3)[numbers].T
        uses = theorem_uses[left] + theorem_uses[right] + hint_uses[hint]
        scores: np.ndarray = np.frombuffer(self._points)[numbers] + _REUSE * uses
        return scores

    def _points_of(self, candidate: Candidate) -> float:
        state = self._state
        problem = state.problem
        step, theorem, _ = candidate
        if problem.is_goal(theorem):
            return _GOAL
        both = sides(theorem.conclusion) or (theorem.conclusion, theorem.conclusion)
        points = _KNOWN_SIDE * sum(side in self._known for side in both)
        points += _STRAY_HYPOTHESIS * len(theorem.hypotheses - problem.goal[0])
        if step.left == NONE:
            points += _NO_PARENT
        elif step.operand != NONE and isinstance(hint := problem.hints[step.operand], Substitution):
            hypotheses, conclusion = state.theorems[step.left]
            if state.terms.variables_of(*hint) & ~state.terms.variables_of(conclusion, *hypotheses):
                points += _ABSENT_VARIABLE
        return points
