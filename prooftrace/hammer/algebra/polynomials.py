"""Reads terms as polynomials with rational coefficients, and formulas as their signs."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

from prooftrace.hammer.building import NUMBER_TYPES, TermBuilder
from prooftrace.hammer.shapes import (
    head_of,
    literal_value,
    numeral_value,
    operands,
    spine,
    type_name,
)
from prooftrace.hol.terms import Term
from prooftrace.hol.types import Type

Monomial = tuple[int, ...]
"""The numbers of the atoms that it multiplies, in order, with repeats."""

_MAX_EXPONENT = 12  # A higher power is an atom.
_MAX_TERMS = 300  # A product with more is an atom.

_OPERATIONS = {"+": "add", "*": "mul", "EXP": "pow", "SUC": "suc"}
_OPERATIONS |= {"<=": "le", "<": "lt", ">=": "ge", ">": "gt"}


class Polynomial:
    """A polynomial. `terms` has its nonzero coefficients."""

    def __init__(self, terms: Mapping[Monomial, Fraction | int]) -> None:
        self.terms = {key: Fraction(value) for key, value in sorted(terms.items()) if value}

    def __add__(self, other: "Polynomial") -> "Polynomial":
        terms = dict(self.terms)
        for monomial, coefficient in other.terms.items():
            terms[monomial] = terms.get(monomial, 0) + coefficient
        return Polynomial(terms)

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + other.scaled(-1)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        terms: dict[Monomial, Fraction] = {}
        for left, first in self.terms.items():
            for right, second in other.terms.items():
                monomial = times(left, right)
                terms[monomial] = terms.get(monomial, 0) + first * second
        return Polynomial(terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(tuple(self.terms.items()))

    def scaled(self, factor: Fraction | int) -> "Polynomial":
        return Polynomial({key: factor * value for key, value in self.terms.items()})

    def primitive(self) -> "Polynomial":
        """Returns the positive multiple whose coefficients are coprime integers."""
        values = self.terms.values()
        denominator = math.lcm(*(each.denominator for each in values))
        return self.scaled(
            Fraction(denominator, math.gcd(*(each.numerator for each in values)) or 1)
        )

    @property
    def degree(self) -> int:
        return max(map(len, self.terms), default=0)

    @property
    def constant(self) -> Fraction:
        return self.terms.get((), Fraction(0))

    @property
    def atoms(self) -> set[int]:
        return {atom for monomial in self.terms for atom in monomial}


ONE = Polynomial({(): 1})


def times(left: Monomial, right: Monomial) -> Monomial:
    return tuple(sorted(left + right))


def product(factors: Sequence[Polynomial]) -> Polynomial:
    return functools.reduce(Polynomial.__mul__, factors, ONE)


def operation_of(term: Term) -> str:
    """Returns the name of a term's operation whatever its type of number, such as "add" or "le"."""
    name = head_of(term)
    prefix, _, rest = name.partition("_")
    return rest if prefix in ("int", "real") else _OPERATIONS.get(name, "")


class NumberFact(NamedTuple):
    """The fact `smaller <= larger`, or with `<` or `=`."""

    smaller: Term
    relation: Literal["<=", "<", "="]
    larger: Term

    @property
    def type(self) -> Type:
        return self.smaller.type


def comparisons(claim: Term, holds: bool = True) -> Iterator[NumberFact]:
    """Yields the comparisons of numbers that follow at once if a claim holds, or if it fails."""
    name, parts = head_of(claim), spine(claim)[1]
    if name == "~":
        yield from comparisons(parts[0], not holds)
    elif name == ("/\\" if holds else "\\/"):
        for part in parts:
            yield from comparisons(part, holds)
    elif name == "==>" and not holds:
        yield from comparisons(parts[0])
        yield from comparisons(parts[1], holds=False)
    elif name == "=" and holds and type_name(parts[0].type) in NUMBER_TYPES:
        yield NumberFact(parts[0], "=", parts[1])
    elif (operation := operation_of(claim)) in ("le", "lt", "ge", "gt"):
        smaller, larger = parts if (operation in ("le", "lt")) == holds else parts[::-1]
        is_strict = (operation in ("lt", "gt")) == holds
        yield NumberFact(smaller, "<" if is_strict else "<=", larger)


class Ring:
    """Turns terms into polynomials and back. Whatever is no ring operation is an atom.

    With `through_casts`, `&n` is read as `n`, so that one polynomial may mix types of number.
    """

    def __init__(self, builder: TermBuilder, through_casts: bool = False) -> None:
        self._build = builder
        self._through_casts = through_casts
        self.atoms: list[Term] = []

    def polynomial(self, term: Term) -> Polynomial:
        operation, parts = operation_of(term), spine(term)[1]
        if (value := literal_value(term)) is not None:
            return Polynomial({(): value})
        if decimal := [numeral_value(each) for each in operands("DECIMAL", term)]:
            return Polynomial({(): Fraction(decimal[0] or 0, decimal[1] or 1)})
        match operation, parts:
            case "of_num", [natural] if self._through_casts:
                return self.polynomial(natural)
            case "suc", [left]:
                return self.polynomial(left) + ONE
            case "neg", [left]:
                return self.polynomial(left).scaled(-1)
            case "add", [left, right]:
                return self.polynomial(left) + self.polynomial(right)
            case "sub", [left, right]:
                return self.polynomial(left) - self.polynomial(right)
            case "mul", [left, right]:
                return self._product(term, [self.polynomial(left), self.polynomial(right)])
            case "pow", [left, right] if (count := numeral_value(right)) is not None:
                if count <= _MAX_EXPONENT:
                    return self._product(term, [self.polynomial(left)] * count)
            case "inv", [right]:
                return self._inverse(right)
            case "div", [left, right]:
                return self.polynomial(left) * self._inverse(right)
        return self._atom(term)

    def _product(self, term: Term, factors: Sequence[Polynomial]) -> Polynomial:
        result = ONE
        for factor in factors:
            result *= factor
            if len(result.terms) > _MAX_TERMS:
                return self._atom(term)
        return result

    def _inverse(self, term: Term) -> Polynomial:
        divisor = self.polynomial(term)
        if divisor.degree == 0 and divisor.constant:
            return Polynomial({(): 1 / divisor.constant})
        return self._atom(self._build.arithmetic("inv", term))

    def _atom(self, term: Term) -> Polynomial:
        if term not in self.atoms:
            self.atoms.append(term)
        return Polynomial({(self.atoms.index(term),): 1})

    def term(self, polynomial: Polynomial, ty: Type) -> Term:
        """Writes a polynomial as a sum less a sum, with the highest degrees first."""
        ordered = sorted(polynomial.terms.items(), key=lambda pair: -len(pair[0]))
        added = [self._monomial(key, value, ty) for key, value in ordered if value > 0]
        taken = [self._monomial(key, -value, ty) for key, value in ordered if value < 0]
        total = self.joined("add", added or [self._build.number(0, ty)])
        return functools.reduce(functools.partial(self._build.arithmetic, "sub"), taken, total)

    def _monomial(self, monomial: Monomial, coefficient: Fraction, ty: Type) -> Term:
        factors = [] if coefficient == 1 and monomial else [self._build.number(coefficient, ty)]
        for atom in dict.fromkeys(monomial):
            factors.append(self.power(self.atoms[atom], monomial.count(atom)))
        return self.joined("mul", factors)

    def power(self, base: Term, exponent: int) -> Term:
        count = self._build.number(exponent, self._build.type("num"))
        return base if exponent == 1 else self._build.arithmetic("pow", base, count)

    def joined(self, operation: str, terms: Sequence[Term]) -> Term:
        """Returns the sum or the product of the terms, nested to the right as HOL Light does."""
        *others, result = terms
        for term in reversed(others):
            result = self._build.arithmetic(operation, term, result)
        return result
