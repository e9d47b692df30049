"""For each term and pattern of a proof attempt: where it occurs, how often, and how trusted."""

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
_TRUST = 0  # of the best theorem that has it in that place
_THEOREMS = 3
_UNUSED_THEOREMS = 6
_OFFERS = 9  # by the candidates so far
(
    _TRUST_AS_HYPOTHESIS,
    _TRUST_INSIDE_RESULT,  # a right side, or a conclusion that is no equation: yet to be rewritten
    _TRUST_INSIDE_LEFT,
    _IN_GOAL,
    _IN_TERM_HINTS,
    _IN_SUBSTITUTIONS,
    _IN_UNUSED_HINTS,
    _IS_TERM_HINT,
    _IS_REPLACEMENT,
    _NOVELTY,
    COLUMNS,
) = range(12, 23)

MORE = bytes([*range(1, 256), 255])
"""A count's successor. Counts stop at 255."""


class Conclusion(NamedTuple):
    rows: tuple[int, ...]  # of it and its two sides, and then of their patterns
    counts: bytes  # the hints that hold both sides, and the size of each side


class Tallies:
    """COLUMNS bytes for each row of `patterns`. An equation `t = t` says nothing about `t`."""

    def __init__(self, problem: Problem) -> None:
        hinted, (self._granted, goal) = [terms_of(hint) for hint in problem.hints], problem.goal
        stated = [
            term for each in (problem.goal, *problem.premises) for term in (each[1], *each[0])
        ]
        self.patterns = Patterns([*stated, *(term for terms in hinted for term in terms)])
        self._conclusions: dict[Term, Conclusion] = {}
        self._contexts: dict[frozenset[Term], bytes] = {}
        self._in_hints = [self.patterns.inside(terms) for terms in hinted]
        self._hints_with: dict[int, int] = {}  # for a row, a bit for each hint that it is inside
        self._table = bytearray()
        self._grow()
        self._count(self.patterns.inside([goal, *self._granted]), _IN_GOAL)
        for number, hint in enumerate(problem.hints):
            self._add_hint(number, hint)

    def fork(self) -> "Tallies":
        return forked(self, "_table")

    def take(self, rows: np.ndarray) -> np.ndarray:
        """[...] -> [..., COLUMNS]"""
        return np.frombuffer(self._table, np.uint8).reshape(-1, COLUMNS).take(rows, 0)

    def conclusion(self, term: Term) -> Conclusion:
        return self._conclusions.get(term) or self._new_conclusion(term)

    def context(self, hypotheses: frozenset[Term]) -> bytes:
        """How many the goal has, how many it lacks, and how many of those no hint holds."""
        return self._contexts.get(hypotheses) or self._new_context(hypotheses)

    def add(self, theorem: Theorem, trust: int) -> None:
        hypotheses, conclusion = theorem
        places = _places(self.conclusion(conclusion).rows)
        assumed = [row for term in hypotheses for row in self.patterns.entry(term)[:2]]
        self._grow()
        table, (left, right) = self._table, sides(conclusion) or (None, conclusion)
        for place in places:
            table[place + _UNUSED_THEOREMS] = MORE[table[place + _UNUSED_THEOREMS]]
        trusted = [row * COLUMNS + _TRUST_AS_HYPOTHESIS for row in assumed]
        if left is not right:
            for place in places:
                table[place + _THEOREMS] = MORE[table[place + _THEOREMS]]
                trusted.append(place + _TRUST)
            self._trust_inside(right, _TRUST_INSIDE_RESULT, trust)
            if left is not None:
                self._trust_inside(left, _TRUST_INSIDE_LEFT, trust)
        for place in trusted:
            if table[place] < trust:
                table[place] = trust

    def offer(self, conclusions: Iterable[Conclusion]) -> None:
        self._grow()
        table = self._table
        for (whole, left, right, _, _, _), _ in conclusions:
            place = whole * COLUMNS + _OFFERS
            table[place] = MORE[table[place]]
            if left:
                left, right = left * COLUMNS + _OFFERS + 1, right * COLUMNS + _OFFERS + 2
                table[left], table[right] = MORE[table[left]], MORE[table[right]]

    def first_use_of_theorem(self, theorem: Theorem) -> None:
        for place in _places(self.conclusion(theorem.conclusion).rows):
            self._table[place + _UNUSED_THEOREMS] -= self._table[place + _UNUSED_THEOREMS] > 0

    def first_use_of_hint(self, number: int) -> None:
        table = self._table
        for row in self._in_hints[number]:
            place = row * COLUMNS + _IN_UNUSED_HINTS
            table[place] -= table[place] > 0

    def _add_hint(self, number: int, hint: Operand) -> None:
        inside, is_term = self._in_hints[number], isinstance(hint, Term)
        whole = {row for term in terms_of(hint) for row in self.patterns.entry(term)[:2]}
        self._count(whole, _IS_TERM_HINT if is_term else _IS_REPLACEMENT)
        table, hints, bit = self._table, self._hints_with, 1 << number
        column = _IN_TERM_HINTS if is_term else _IN_SUBSTITUTIONS
        for row in inside:
            hints[row] = hints.get(row, 0) | bit
            place, unused = row * COLUMNS + column, row * COLUMNS + _IN_UNUSED_HINTS
            table[place], table[unused] = MORE[table[place]], MORE[table[unused]]

    def _new_conclusion(self, term: Term) -> Conclusion:
        entry, hints = self.patterns.entry, self._hints_with
        row, pattern, _, _, _ = entry(term)
        if equated := sides(term):
            left, right = entry(equated[0]), entry(equated[1])
            rows = row, left[0], right[0], pattern, left[1], right[1]
            together = (hints.get(left[0], 0) & hints.get(right[0], 0)).bit_count()
            counts = _capped(together, equated[0].size, equated[1].size)
            conclusion = Conclusion(rows, counts)
        else:
            rows = row, 0, 0, pattern, 0, 0
            conclusion = Conclusion(rows, _capped(0, 0, term.size))
        self._conclusions[term] = conclusion
        return conclusion

    def _new_context(self, hypotheses: frozenset[Term]) -> bytes:
        foreign = [self.patterns.entry(term)[0] for term in hypotheses - self._granted]
        unhinted = sum(row not in self._hints_with for row in foreign)
        self._contexts[hypotheses] = _capped(len(hypotheses) - len(foreign), len(foreign), unhinted)
        return self._contexts[hypotheses]

    def _trust_inside(self, term: Term, column: int, trust: int) -> None:
        table, entry, stack = self._table, self.patterns.entry, [term]
        while stack:
            term = stack.pop()
            row, pattern, _, _, _ = entry(term)
            if table[row * COLUMNS + column] < trust:
                table[row * COLUMNS + column] = trust
                if table[pattern * COLUMNS + column] < trust:
                    table[pattern * COLUMNS + column] = trust
                if type(term) is Comb:
                    stack += (term.function, term.argument)
                elif type(term) is Abs:
                    stack.append(term.body)

    def _count(self, rows: set[int], column: int) -> None:
        for row in rows:
            self._table[row * COLUMNS + column] = MORE[self._table[row * COLUMNS + column]]

    def _grow(self) -> None:
        """Rows for the terms that are new, to this attempt or to a fork of it."""
        start = len(self._table)
        if novelty := self.patterns.novelty[start // COLUMNS :]:
            self._table += bytes(COLUMNS * len(novelty))
            self._table[start + _NOVELTY :: COLUMNS] = novelty


def _places(rows: tuple[int, ...]) -> list[int]:
    """For a Conclusion's rows, the first column of the table that is about each one's place."""
    return [row * COLUMNS + place % 3 for place, row in enumerate(rows) if row]


def _capped(first: int, second: int, third: int) -> bytes:
    return bytes(
        (
            first if first < 255 else 255,
            second if second < 255 else 255,
            third if third < 255 else 255,
        )
    )
