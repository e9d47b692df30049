"""Where each term occurs in a proof attempt: in the goal, a hint, a theorem or a candidate."""

from array import array

import numpy as np

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.terms import Abs, Comb, Term, sides
from prooftrace.problems.forking import forked
from prooftrace.problems.legal import terms_of
from prooftrace.problems.problem import Problem
from prooftrace.problems.term_index import TermIndex

# Bits 0 to 5 say that a term is a subterm of something.
_IN_GOAL_LEFT, _IN_GOAL_RIGHT, _IN_HYPOTHESIS, _IN_HINT, _IN_PREMISE, _IN_DERIVED = (
    1 << bit for bit in range(6)
)
# Bits 6 to 9 and 10 to 13 say that it is the conclusion, left side, right side or a hypothesis of
# a theorem, and of one that no step has used yet.
_ROLES = [1 << bit for bit in range(6, 10)]
_UNUSED_ROLES = [1 << bit for bit in range(10, 14)]
# Bits 14 to 17 say the same of the goal.
_GOAL_ROLES = [1 << bit for bit in range(14, 18)]
_IS_HINT = 1 << 18
# The conclusion or the left side of an open candidate: what one more step could give.
_OFFERED_ROLES = [1 << 19, 1 << 20]
# Bits 21 to 31 repeat bits 0 to 10, for any term of the same shape.
_SHAPE_SHIFT, _SHAPE_BITS = 21, 0x7FF

# What a context tells of its members. The table takes flags to one bit for each of these.
_OF_MEMBERS = (_ROLES[0], _UNUSED_ROLES[0], _OFFERED_ROLES[0], _UNUSED_ROLES[3], _IS_HINT)
_MEMBER_SHIFT, _MEMBER_BITS = 6, 0x3FFF
_SUMMARY = np.sum(
    [
        (np.arange(_MEMBER_BITS + 1) << _MEMBER_SHIFT & flag != 0) << place
        for place, flag in enumerate(_OF_MEMBERS)
    ],
    axis=0,
    dtype=np.uint32,
)


class Occurrences:
    """A context is a set of hypotheses, less those that the goal has. Context 0 is empty."""

    def __init__(self, problem: Problem, terms: TermIndex) -> None:
        self._terms = terms
        self._granted, goal = problem.goal
        self._flags, self._of_shapes = array("I"), array("I")
        self._offered: set[Theorem] = set()
        # Some flags last only while a theorem is unused or a candidate is open. These are counted.
        self._holders: dict[int, int] = {}
        # The rest only ever gains entries, and so forks can share it.
        self._rows: dict[Term, tuple[int, int, int]] = {}
        self._contexts: dict[frozenset[Term], int] = {frozenset(): 0}
        self._members = array("q", [0])  # the rows of all contexts' hypotheses, end to end
        self._starts = array("q", [0])  # where each context begins
        left, right = sides(goal) or (goal, goal)
        self._mark_inside([left], _IN_GOAL_LEFT)
        self._mark_inside([right], _IN_GOAL_RIGHT)
        self._mark_inside(list(self._granted), _IN_HYPOTHESIS)
        self._mark_roles(self._granted, goal, _GOAL_ROLES)
        for hint in problem.hints:
            self._mark_inside(terms_of(hint), _IN_HINT)
            for term in terms_of(hint):
                self._mark(term, _IS_HINT)

    def fork(self) -> "Occurrences":
        return forked(self, "_flags", "_of_shapes", "_offered", "_holders")

    def add(self, theorem: Theorem, is_premise: bool) -> None:
        """A new theorem. It is unused, and the candidates that gave it are closed."""
        self._mark_inside([theorem.conclusion], _IN_PREMISE if is_premise else _IN_DERIVED)
        self._mark_inside(list(theorem.hypotheses), _IN_HYPOTHESIS)
        self._mark_roles(*theorem, _ROLES)
        self._hold_unused(theorem, 1)
        if theorem in self._offered:
            self._offered.remove(theorem)
            for row, role in zip(self._rows[theorem.conclusion], _OFFERED_ROLES, strict=False):
                self._hold(self._flags, row, role, -1)

    def use(self, theorem: Theorem) -> None:
        """The first use of a theorem."""
        self._hold_unused(theorem, -1)

    def offer(self, theorem: Theorem) -> tuple[int, int, int, int]:
        """A new candidate. Gives the rows of its conclusion and of the sides, and its context."""
        hypotheses, conclusion = theorem
        row, left, right = self._rows.get(conclusion) or self._new_rows(conclusion)
        if theorem not in self._offered:
            self._offered.add(theorem)
            if row >= len(self._flags):
                self._make_room()
            self._hold(self._flags, row, _OFFERED_ROLES[0], 1)
            self._hold(self._flags, left, _OFFERED_ROLES[1], 1)
        context = self._contexts.get(hypotheses)
        if context is None:
            context = self._contexts[hypotheses] = self._new_context(hypotheses - self._granted)
        return row, left, right, context

    def of_rows(self, rows: np.ndarray) -> np.ndarray:
        """32 bits for each."""
        shapes = np.frombuffer(self._terms.shapes, np.int64).take(rows)
        of_shapes = np.frombuffer(self._of_shapes, np.uint32).take(shapes)
        return np.frombuffer(self._flags, np.uint32).take(rows) | of_shapes << _SHAPE_SHIFT

    def of_contexts(self) -> np.ndarray:
        """10 bits for each context: what holds for some of its members, and what for all."""
        self._make_room()
        flags = np.frombuffer(self._flags, np.uint32).take(np.frombuffer(self._members, np.int64))
        summary = _SUMMARY.take(flags >> _MEMBER_SHIFT & _MEMBER_BITS)
        starts = np.frombuffer(self._starts, np.int64)
        some: np.ndarray = np.bitwise_or.reduceat(summary, starts)
        some |= np.bitwise_and.reduceat(summary, starts) << 5
        return some

    def _new_rows(self, conclusion: Term) -> tuple[int, int, int]:
        row, rows, equated = self._terms.row(conclusion), self._terms.rows, sides(conclusion)
        found = (row, rows[equated[0]], rows[equated[1]]) if equated else (row, 0, 0)
        self._rows[conclusion] = found
        return found

    def _new_context(self, hypotheses: frozenset[Term]) -> int:
        if not hypotheses:
            return 0
        self._starts.append(len(self._members))
        self._members.extend([self._terms.row(term) for term in hypotheses])
        return len(self._starts) - 1

    def _make_room(self) -> None:
        """There are never more shapes than rows."""
        if len(self._flags) < len(self._terms.shapes):
            zeros = bytes(self._flags.itemsize * len(self._terms.shapes))
            self._flags.frombytes(zeros)
            self._of_shapes.frombytes(zeros)

    def _hold_unused(self, theorem: Theorem, change: int) -> None:
        hypotheses, conclusion = theorem
        rows = self._rows.get(conclusion) or self._new_rows(conclusion)
        for row, role in zip(rows, _UNUSED_ROLES, strict=False):
            self._hold(self._flags, row, role, change)
        for term in hypotheses - self._granted:
            self._hold(self._flags, self._terms.rows[term], _UNUSED_ROLES[3], change)
        self._hold(self._of_shapes, self._terms.shapes[rows[0]], _UNUSED_ROLES[0], change)

    def _hold(self, table: "array[int]", place: int, flag: int, change: int) -> None:
        """Set a flag for as long as something holds it. Place 0, for no term, stays clear."""
        if place:
            key = place << _SHAPE_SHIFT | flag | (table is self._flags)  # Bit 0 is never held.
            count = self._holders[key] = self._holders.get(key, 0) + change
            table[place] = table[place] | flag if count else table[place] & ~flag

    def _mark(self, term: Term, flag: int) -> bool:
        """Set a flag for good. Returns whether it is new."""
        row = self._terms.row(term)
        if row >= len(self._flags):
            self._make_room()
        if self._flags[row] & flag:
            return False
        self._flags[row] |= flag
        self._of_shapes[self._terms.shapes[row]] |= flag & _SHAPE_BITS
        return True

    def _mark_roles(self, hypotheses: frozenset[Term], conclusion: Term, roles: list[int]) -> None:
        for term, role in zip((conclusion, *(sides(conclusion) or ())), roles, strict=False):
            self._mark(term, role)
        for term in hypotheses:
            self._mark(term, roles[3])

    def _mark_inside(self, stack: list[Term], flag: int) -> None:
        while stack:
            term = stack.pop()
            if self._mark(term, flag):
                if type(term) is Comb:
                    stack += (term.function, term.argument)
                elif type(term) is Abs:
                    stack.append(term.body)
