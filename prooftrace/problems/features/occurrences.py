"""Features that say where a term occurs: in the goal, a hint, a theorem or a candidate.

Each term has a word of 32 flags, which are listed below. Rows and shapes are those of TermIndex.
"""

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
_SHAPE_SHIFT = 21
_SHAPE_BITS = 0x7FF
# The indices of two roles in the lists above.
_CONCLUSION = 0
_HYPOTHESIS = 3

# A set of hypotheses is described by five flags of its members. _SUMMARY packs them into five bits.
_MEMBER_FLAGS = (
    _ROLES[_CONCLUSION],
    _UNUSED_ROLES[_CONCLUSION],
    _OFFERED_ROLES[_CONCLUSION],
    _UNUSED_ROLES[_HYPOTHESIS],
    _IS_HINT,
)
_MEMBER_SHIFT = 6
_MEMBER_BITS = 0x3FFF
_SUMMARY = np.sum(
    [
        (np.arange(_MEMBER_BITS + 1) << _MEMBER_SHIFT & flag != 0) << index
        for index, flag in enumerate(_MEMBER_FLAGS)
    ],
    axis=0,
    dtype=np.uint32,
)


class Occurrences:
    """Keeps the occurrence flags of every term in one proof attempt.

    It also numbers the candidates' sets of hypotheses, less those that the goal has. Set 0 is
    empty.
    """

    def __init__(self, problem: Problem, terms: TermIndex) -> None:
        self._terms = terms
        self._goal_hypotheses, goal = problem.goal
        self._flags = array("I")  # by term row
        self._shape_flags = array("I")  # by shape
        self._offered: set[Theorem] = set()
        # Some flags last only while a theorem is unused or a candidate is open. These are counted.
        self._reference_counts: dict[int, int] = {}
        # The rest only ever gains entries, and so forks can share it.
        self._rows: dict[Term, tuple[int, int, int]] = {}
        self._hypothesis_sets: dict[frozenset[Term], int] = {frozenset(): 0}
        self._members = array("q", [0])  # the rows of all sets' hypotheses, end to end
        self._starts = array("q", [0])  # where each set begins
        left, right = sides(goal) or (goal, goal)
        self._mark_inside([left], _IN_GOAL_LEFT)
        self._mark_inside([right], _IN_GOAL_RIGHT)
        self._mark_inside(list(self._goal_hypotheses), _IN_HYPOTHESIS)
        self._mark_roles(self._goal_hypotheses, goal, _GOAL_ROLES)
        for hint in problem.hints:
            self._mark_inside(terms_of(hint), _IN_HINT)
            for term in terms_of(hint):
                self._mark(term, _IS_HINT)

    def fork(self) -> "Occurrences":
        return forked(self, "_flags", "_shape_flags", "_offered", "_reference_counts")

    def add(self, theorem: Theorem, is_premise: bool) -> None:
        """Records a new theorem. It is unused, and the candidates that gave it are closed."""
        self._mark_inside([theorem.conclusion], _IN_PREMISE if is_premise else _IN_DERIVED)
        self._mark_inside(list(theorem.hypotheses), _IN_HYPOTHESIS)
        self._mark_roles(*theorem, _ROLES)
        self._count_unused(theorem, 1)
        if theorem in self._offered:
            self._offered.remove(theorem)
            for row, role in zip(self._rows[theorem.conclusion], _OFFERED_ROLES, strict=False):
                self._count_flag(self._flags, row, role, -1)

    def use(self, theorem: Theorem) -> None:
        """Records the first use of a theorem."""
        self._count_unused(theorem, -1)

    def offer(self, theorem: Theorem) -> tuple[int, int, int, int]:
        """Records a new candidate's result.

        Returns the rows of its conclusion and of the two sides, and the number of its hypothesis
        set.
        """
        hypotheses, conclusion = theorem
        row, left, right = self._rows.get(conclusion) or self._new_rows(conclusion)
        if theorem not in self._offered:
            self._offered.add(theorem)
            if row >= len(self._flags):
                self._make_room()
            self._count_flag(self._flags, row, _OFFERED_ROLES[0], 1)
            self._count_flag(self._flags, left, _OFFERED_ROLES[1], 1)
        hypothesis_set = self._hypothesis_sets.get(hypotheses)
        if hypothesis_set is None:
            hypothesis_set = self._new_hypothesis_set(hypotheses - self._goal_hypotheses)
            self._hypothesis_sets[hypotheses] = hypothesis_set
        return row, left, right, hypothesis_set

    def of_rows(self, rows: np.ndarray) -> np.ndarray:
        """Returns the 32 flags of each of these terms."""
        shapes = np.frombuffer(self._terms.shapes, np.int64).take(rows)
        of_shapes = np.frombuffer(self._shape_flags, np.uint32).take(shapes)
        return np.frombuffer(self._flags, np.uint32).take(rows) | of_shapes << _SHAPE_SHIFT

    def of_hypothesis_sets(self) -> np.ndarray:
        """Returns 10 bits for each set: the flags that some member has, and those that all have."""
        self._make_room()
        flags = np.frombuffer(self._flags, np.uint32).take(np.frombuffer(self._members, np.int64))
        summary = _SUMMARY.take(flags >> _MEMBER_SHIFT & _MEMBER_BITS)
        starts = np.frombuffer(self._starts, np.int64)
        some: np.ndarray = np.bitwise_or.reduceat(summary, starts)
        some |= np.bitwise_and.reduceat(summary, starts) << 5
        return some

    def _new_rows(self, conclusion: Term) -> tuple[int, int, int]:
        row = self._terms.row(conclusion)
        rows = self._terms.rows
        equated = sides(conclusion)
        found = (row, rows[equated[0]], rows[equated[1]]) if equated else (row, 0, 0)
        self._rows[conclusion] = found
        return found

    def _new_hypothesis_set(self, hypotheses: frozenset[Term]) -> int:
        if not hypotheses:
            return 0
        self._starts.append(len(self._members))
        self._members.extend([self._terms.row(term) for term in hypotheses])
        return len(self._starts) - 1

    def _make_room(self) -> None:
        """Grows both tables to hold every row. There are never more shapes than rows."""
        if len(self._flags) < len(self._terms.shapes):
            zeros = bytes(self._flags.itemsize * len(self._terms.shapes))
            self._flags.frombytes(zeros)
            self._shape_flags.frombytes(zeros)

    def _count_unused(self, theorem: Theorem, change: int) -> None:
        hypotheses, conclusion = theorem
        rows = self._rows.get(conclusion) or self._new_rows(conclusion)
        for row, role in zip(rows, _UNUSED_ROLES, strict=False):
            self._count_flag(self._flags, row, role, change)
        for term in hypotheses - self._goal_hypotheses:
            self._count_flag(
                self._flags, self._terms.rows[term], _UNUSED_ROLES[_HYPOTHESIS], change
            )
        self._count_flag(
            self._shape_flags, self._terms.shapes[rows[0]], _UNUSED_ROLES[_CONCLUSION], change
        )

    def _count_flag(self, table: "array[int]", index: int, flag: int, change: int) -> None:
        """Changes a flag's reference count. The flag is set while that count is not 0.

        Index 0, which stands for no term, stays clear.
        """
        if index:
            # Bit 0 is never a counted flag, so in the key it tells the two tables apart.
            key = index << _SHAPE_SHIFT | flag | (table is self._flags)
            count = self._reference_counts[key] = self._reference_counts.get(key, 0) + change
            table[index] = table[index] | flag if count else table[index] & ~flag

    def _mark(self, term: Term, flag: int) -> bool:
        """Sets a flag permanently. Returns whether it was clear."""
        row = self._terms.row(term)
        if row >= len(self._flags):
            self._make_room()
        if self._flags[row] & flag:
            return False
        self._flags[row] |= flag
        self._shape_flags[self._terms.shapes[row]] |= flag & _SHAPE_BITS
        return True

    def _mark_roles(self, hypotheses: frozenset[Term], conclusion: Term, roles: list[int]) -> None:
        for term, role in zip((conclusion, *(sides(conclusion) or ())), roles, strict=False):
            self._mark(term, role)
        for term in hypotheses:
            self._mark(term, roles[_HYPOTHESIS])

    def _mark_inside(self, stack: list[Term], flag: int) -> None:
        while stack:
            term = stack.pop()
            if self._mark(term, flag):
                if type(term) is Comb:
                    stack += (term.function, term.argument)
                elif type(term) is Abs:
                    stack.append(term.body)
