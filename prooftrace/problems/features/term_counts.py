"""Counts, for each term and pattern of a proof attempt, where it occurs and how trusted it is.

A theorem's trust is the score with which the policy chose it: see evidence.py. Each term and each
pattern has a row of COLUMNS bytes, which are listed below.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.steps import Operand
from prooftrace.hol.terms import Abs, Comb, Term, sides
from prooftrace.problems.features.patterns import Patterns
from prooftrace.problems.forking import forked
from prooftrace.problems.legal import terms_of
from prooftrace.problems.problem import Problem

# Three columns each: for the term as a conclusion, as a left side and as a right side.
_TRUST = 0  # the highest trust of a theorem that has it in that role
_THEOREMS = 3  # how many theorems have it in that role
_UNUSED_THEOREMS = 6  # how many that no step has used yet
_OFFERS = 9  # how many candidates so far
_ROLE_COUNT = 3
# The highest trust of a theorem that has it...
_TRUST_AS_HYPOTHESIS = 12
_TRUST_INSIDE_RESULT = 13  # in a right side, or a conclusion that is no equation: yet to rewrite
_TRUST_INSIDE_LEFT = 14
# Whether it is a subterm of the goal, and of how many hints of each kind.
_IN_GOAL = 15
_IN_TERM_HINTS = 16
_IN_SUBSTITUTIONS = 17
_IN_UNUSED_HINTS = 18
# How many hints are this very term, and how many substitutions put it in a variable's place.
_IS_TERM_HINT = 19
_IS_REPLACEMENT = 20
_NOVELTY = 21  # how many of its nodes are in no term of the problem
COLUMNS = 22

INCREMENT = bytes([*range(1, 256), 255])
"""Maps a count to its successor. Counts stop at 255."""


class ConclusionInfo(NamedTuple):
    """The rows and the fixed counts of one conclusion. A side that it lacks has row 0."""

    rows: tuple[int, ...]  # of it and its two sides, and then of their patterns
    counts: bytes  # how many hints contain both sides, and the size of each side


class TermCounts:
    """The table of counts for one proof attempt, with COLUMNS bytes for each row of `patterns`.

    It is flat: a *cell* is `row * COLUMNS + column`. An equation `t = t` says nothing about `t`, so
    it adds no trust.
    """

    def __init__(self, problem: Problem) -> None:
        self._goal_hypotheses, goal = problem.goal
        hinted = [terms_of(hint) for hint in problem.hints]
        stated = []
        for hypotheses, conclusion in (problem.goal, *problem.premises):
            stated += [conclusion, *hypotheses]
        self.patterns = Patterns([*stated, *(term for terms in hinted for term in terms)])
        self._conclusions: dict[Term, ConclusionInfo] = {}
        self._hypothesis_counts: dict[frozenset[Term], bytes] = {}
        self._in_hints = [self.patterns.inside(terms) for terms in hinted]
        self._hints_with: dict[int, int] = {}  # for a row, a bit for each hint that it is inside
        self._table = bytearray()
        self._grow()
        self._count(self.patterns.inside([goal, *self._goal_hypotheses]), _IN_GOAL)
        for number, hint in enumerate(problem.hints):
            self._add_hint(number, hint)

    def fork(self) -> "TermCounts":
        return forked(self, "_table")

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Returns the counts of these rows: [...] -> [..., COLUMNS]."""
        return np.frombuffer(self._table, np.uint8).reshape(-1, COLUMNS).take(rows, 0)

    def conclusion(self, term: Term) -> ConclusionInfo:
        return self._conclusions.get(term) or self._new_conclusion(term)

    def hypothesis_counts(self, hypotheses: frozenset[Term]) -> bytes:
        """Counts the hypotheses that the goal has, those it lacks, and those of them in no hint."""
        return self._hypothesis_counts.get(hypotheses) or self._new_hypothesis_counts(hypotheses)

    def add(self, theorem: Theorem, trust: int) -> None:
        """Records a new theorem."""
        hypotheses, conclusion = theorem
        cells = _role_cells(self.conclusion(conclusion).rows)
        assumed = self._rows_and_patterns(hypotheses)
        self._grow()
        table = self._table
        left, right = sides(conclusion) or (None, conclusion)
        for cell in cells:
            table[cell + _UNUSED_THEOREMS] = INCREMENT[table[cell + _UNUSED_THEOREMS]]
        trusted = [row * COLUMNS + _TRUST_AS_HYPOTHESIS for row in assumed]
        if left is not right:
            for cell in cells:
                table[cell + _THEOREMS] = INCREMENT[table[cell + _THEOREMS]]
                trusted.append(cell + _TRUST)
            self._trust_inside(right, _TRUST_INSIDE_RESULT, trust)
            if left is not None:
                self._trust_inside(left, _TRUST_INSIDE_LEFT, trust)
        for cell in trusted:
            if table[cell] < trust:
                table[cell] = trust

    def offer(self, conclusions: Iterable[ConclusionInfo]) -> None:
        """Records the conclusions of new candidates."""
        self._grow()
        table = self._table
        for (whole, left, right, _, _, _), _ in conclusions:
            cell = whole * COLUMNS + _OFFERS
            table[cell] = INCREMENT[table[cell]]
            if left:
                cell = left * COLUMNS + _OFFERS + 1
                table[cell] = INCREMENT[table[cell]]
                cell = right * COLUMNS + _OFFERS + 2
                table[cell] = INCREMENT[table[cell]]

    def first_use_of_theorem(self, theorem: Theorem) -> None:
        for cell in _role_cells(self.conclusion(theorem.conclusion).rows):
            if self._table[cell + _UNUSED_THEOREMS]:
                self._table[cell + _UNUSED_THEOREMS] -= 1

    def first_use_of_hint(self, number: int) -> None:
        table = self._table
        for row in self._in_hints[number]:
            cell = row * COLUMNS + _IN_UNUSED_HINTS
            if table[cell]:
                table[cell] -= 1

    def _rows_and_patterns(self, terms: Iterable[Term]) -> set[int]:
        entries = map(self.patterns.entry, terms)
        return {row for entry in entries for row in (entry.row, entry.pattern)}

    def _add_hint(self, number: int, hint: Operand) -> None:
        inside = self._in_hints[number]
        is_term = isinstance(hint, Term)
        whole = self._rows_and_patterns(terms_of(hint))
        self._count(whole, _IS_TERM_HINT if is_term else _IS_REPLACEMENT)
        self._count(inside, _IN_TERM_HINTS if is_term else _IN_SUBSTITUTIONS)
        self._count(inside, _IN_UNUSED_HINTS)
        for row in inside:
            self._hints_with[row] = self._hints_with.get(row, 0) | 1 << number

    def _new_conclusion(self, term: Term) -> ConclusionInfo:
        entry = self.patterns.entry
        hints = self._hints_with
        whole = entry(term)
        if equated := sides(term):
            left, right = entry(equated[0]), entry(equated[1])
            rows = whole.row, left.row, right.row, whole.pattern, left.pattern, right.pattern
            together = (hints.get(left.row, 0) & hints.get(right.row, 0)).bit_count()
            counts = _capped(together, equated[0].size, equated[1].size)
            conclusion = ConclusionInfo(rows, counts)
        else:
            rows = whole.row, 0, 0, whole.pattern, 0, 0
            conclusion = ConclusionInfo(rows, _capped(0, 0, term.size))
        self._conclusions[term] = conclusion
        return conclusion

    def _new_hypothesis_counts(self, hypotheses: frozenset[Term]) -> bytes:
        foreign = [self.patterns.entry(term).row for term in hypotheses - self._goal_hypotheses]
        unhinted = sum(row not in self._hints_with for row in foreign)
        self._hypothesis_counts[hypotheses] = _capped(
            len(hypotheses) - len(foreign), len(foreign), unhinted
        )
        return self._hypothesis_counts[hypotheses]

    def _trust_inside(self, term: Term, column: int, trust: int) -> None:
        """Raises a column to at least `trust`, for every subterm of `term` and for its pattern."""
        table = self._table
        entry = self.patterns.entry
        stack = [term]
        while stack:
            term = stack.pop()
            info = entry(term)
            cell = info.row * COLUMNS + column
            if table[cell] < trust:
                table[cell] = trust
                cell = info.pattern * COLUMNS + column
                if table[cell] < trust:
                    table[cell] = trust
                if type(term) is Comb:
                    stack += (term.function, term.argument)
                elif type(term) is Abs:
                    stack.append(term.body)

    def _count(self, rows: set[int], column: int) -> None:
        table = self._table
        for row in rows:
            cell = row * COLUMNS + column
            table[cell] = INCREMENT[table[cell]]

    def _grow(self) -> None:
        """Adds rows for the terms that are new, to this attempt or to a fork of it."""
        start = len(self._table)
        if novelty := self.patterns.novelty[start // COLUMNS :]:
            self._table += bytes(COLUMNS * len(novelty))
            self._table[start + _NOVELTY :: COLUMNS] = novelty


def _role_cells(rows: tuple[int, ...]) -> list[int]:
    """Returns a cell for each of a conclusion's rows: add `_TRUST` or the like for its role's."""
    return [row * COLUMNS + index % _ROLE_COUNT for index, row in enumerate(rows) if row]


def _capped(first: int, second: int, third: int) -> bytes:
    """Returns three counts as bytes. This is in a hot loop, where `min` is slower."""
    return bytes(
        (
            first if first < 255 else 255,
            second if second < 255 else 255,
            third if third < 255 else 255,
        )
    )
