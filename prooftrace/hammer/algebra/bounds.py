"""Works out the bounds that a goal's assumptions put on whole numbers, by propagating intervals."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from prooftrace.hammer.algebra.polynomials import ONE, Monomial, Polynomial, Ring, comparisons
from prooftrace.hammer.building import TermBuilder
from prooftrace.hammer.shapes import head_of, numeral_value, operands, spine, type_name
from prooftrace.hol.terms import Term, Var

_ROUNDS = 4


class Bounds:
    """The least and the greatest value of each monomial, where the assumptions give one.

    It reasons as linear arithmetic does, and knows too that a divisor or a factor of a positive
    number is no greater than it. HOL Light has still to prove any bound that is used.
    """

    def __init__(self, assumptions: Sequence[Term], builder: TermBuilder) -> None:
        self._ring = Ring(builder, through_casts=True)
        self._lowest: dict[Monomial, Fraction] = {}
        self._highest: dict[Monomial, Fraction] = {}
        facts = [fact for each in assumptions for fact in self._nonnegative(each)]
        for _ in range(_ROUNDS):
            for polynomial in facts:
                self._propagate(polynomial)

    def of(self, variable: Var) -> tuple[int | None, int | None]:
        """Returns the least and the greatest value of a variable. None is no bound."""
        [monomial] = self._ring.polynomial(variable).terms
        lowest, highest = self._low(monomial), self._highest.get(monomial)
        least = None if lowest is None else math.ceil(lowest)
        return least, None if highest is None else math.floor(highest)

    def _nonnegative(self, assumption: Term) -> Iterator[Polynomial]:
        """Yields the polynomials that an assumption makes nonnegative."""
        read = self._ring.polynomial
        for smaller, relation, larger in comparisons(assumption):
            gap = relation == "<" and type_name(smaller.type) != "real"
            room = read(larger) - ONE.scaled(gap)
            yield room - read(smaller)
            if relation == "=":
                yield read(smaller) - room
            for inner in operands("int_abs", smaller):
                yield from (room - read(inner), room + read(inner))
        match operands("num_divides", assumption):
            case [divisor, dividend] if numeral_value(dividend):
                yield read(dividend) - read(divisor)

    def _propagate(self, polynomial: Polynomial) -> None:
        """Bounds each monomial of a nonnegative polynomial by the bounds of the others.

        Nothing is rounded on the way, since HOL Light's linear arithmetic would not follow.
        """
        for monomial, coefficient in polynomial.terms.items():
            others = [self._most(*each) for each in polynomial.terms.items() if each[0] != monomial]
            if not monomial or None in others:
                continue
            room = sum(filter(None, others), Fraction(0)) / abs(coefficient)
            if coefficient < 0:
                self._at_most(monomial, room)
            else:
                self._lowest[monomial] = max(-room, self._lowest.get(monomial, -room))

    def _at_most(self, monomial: Monomial, bound: Fraction) -> None:
        self._highest[monomial] = min(bound, self._highest.get(monomial, bound))
        is_positive = self._lowest.get(monomial, 0) > 0 or len(set(monomial)) == 1
        if len(monomial) > 1 and is_positive and self._is_natural(monomial):
            for atom in monomial:
                self._at_most((atom,), bound)

    def _most(self, monomial: Monomial, coefficient: Fraction) -> Fraction | None:
        if not monomial:
            return coefficient
        bound = self._highest.get(monomial) if coefficient > 0 else self._low(monomial)
        if bound is None and coefficient > 0 and len(monomial) == 1:
            bound = _largest_remainder(self._ring.atoms[monomial[0]])
        return None if bound is None else coefficient * bound

    def _low(self, monomial: Monomial) -> Fraction | None:
        lowest = self._lowest.get(monomial)
        return max(lowest or Fraction(0), Fraction(0)) if self._is_natural(monomial) else lowest

    def _is_natural(self, monomial: Monomial) -> bool:
        atoms = [self._ring.atoms[each] for each in monomial]
        return all(type_name(each.type) == "num" or head_of(each) == "int_abs" for each in atoms)


def _largest_remainder(term: Term) -> Fraction | None:
    modulus = numeral_value(spine(term)[1][1]) if head_of(term) == "MOD" else None
    return Fraction(modulus - 1) if modulus else None
