"""Finds Positivstellensatz certificates: that some polynomial constraints have no solution.

A certificate is a few products of the constraints and of squares. Each has a known sign, and
together they contradict linear arithmetic over the monomials, which HOL Light can check.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.optimize

from prooftrace.hammer.algebra.polynomials import ONE, Polynomial, product
from prooftrace.hammer.algebra.squares import coefficient_matrix, monomials_up_to, square_roots

_MAX_ATOMS = 10
_MAX_CONSTRAINTS = 16
_MAX_COLUMNS = 1500  # of a linear program
_MAX_FACTORS = 3  # constraints in one product
_UNUSED = 1e-9  # A product with so small a coefficient is no part of the certificate.


class Constraint(NamedTuple):
    """The fact that a polynomial is `>=`, `>` or `=` zero."""

    polynomial: Polynomial
    sign: str


class Product(NamedTuple):
    """The product of some inequalities, by their indices, and of the square of `root`."""

    factors: tuple[int, ...]
    root: Polynomial = ONE


class Multiple(NamedTuple):
    """An equation, by its index, times a monomial."""

    equation: int
    multiplier: Polynomial


class CertificateSearch:
    """Looks for a certificate of one degree: the constraints' own, or `extra_degree` more."""

    def __init__(self, constraints: Sequence[Constraint], extra_degree: int = 0) -> None:
        self._constraints = constraints[:_MAX_CONSTRAINTS]
        polynomials = [each.polynomial for each in self._constraints]
        self._atoms = sorted(set().union(*(each.atoms for each in polynomials)))
        self._degree = max([2, *(each.degree for each in polynomials)]) + extra_degree
        self.columns = 0
        """The sizes of the linear programs so far, as a measure of the work."""

    def find(self) -> list[Product | Multiple] | None:
        """Returns the parts of a certificate that linear arithmetic does not know, or None."""
        if len(self._atoms) > _MAX_ATOMS:
            return None
        products = list(itertools.islice(self._products(), _MAX_COLUMNS))
        multiples = list(itertools.islice(self._multiples(), _MAX_COLUMNS))
        plain = list(itertools.islice(self._plain_squares(products), _MAX_COLUMNS))
        found = self._linear_program([*products, *plain], multiples)
        if found is None and (solved := self._solved_squares(products, multiples)):
            found = self._linear_program([*products, *solved], multiples)
        return found

    def _products(self) -> Iterator[Product]:
        signed = [n for n, each in enumerate(self._constraints) if each.sign != "="]
        for count in range(_MAX_FACTORS + 1):
            for factors in itertools.combinations_with_replacement(signed, count):
                if self._spare_degree(factors) >= 0:
                    yield Product(factors)

    def _multiples(self) -> Iterator[Multiple]:
        for index, constraint in enumerate(self._constraints):
            if constraint.sign == "=":
                for monomial in monomials_up_to(self._atoms, self._spare_degree([index])):
                    yield Multiple(index, Polynomial({monomial: 1}))

    def _plain_squares(self, products: Sequence[Product]) -> Iterator[Product]:
        """Yields each product times the squares of monomials, and of their sums and differences."""
        for factors, _ in products:
            basis = monomials_up_to(self._atoms, self._spare_degree(factors) // 2)
            monomials = [Polynomial({each: 1}) for each in basis]
            yield from (Product(factors, each) for each in monomials[1:])
            for left, right in itertools.combinations(monomials, 2):
                yield from (Product(factors, right - left), Product(factors, right + left))

    def _solved_squares(
        self, products: Sequence[Product], multiples: Sequence[Multiple]
    ) -> list[Product]:
        """Returns the products with squares that a semidefinite program suggests."""
        distinct = [each for each in products if len(set(each.factors)) == len(each.factors) <= 2]
        roots = square_roots(
            weights=[self._polynomial(each) for each in distinct],
            positive=[self._polynomial(each) for each in distinct if self._is_strict(each)],
            zero=[self._polynomial(each) for each in multiples],
            atoms=self._atoms,
            degree=self._degree + self._degree % 2,
        )
        solved = (Product(distinct[n].factors, root.primitive()) for n, root in roots)
        return [each for each in dict.fromkeys(solved) if each.root.degree]

    def _linear_program(
        self, products: Sequence[Product], multiples: Sequence[Multiple]
    ) -> list[Product | Multiple] | None:
        """Finds a small combination that vanishes, although its strict products are positive."""
        parts: list[Product | Multiple] = [*products, *multiples, *multiples]
        polynomials = [*map(self._polynomial, products), *map(self._polynomial, multiples)]
        rows = {key: n for n, key in enumerate({k: 0 for p in polynomials for k in p.terms})}
        matrix = coefficient_matrix(polynomials, rows)
        matrix = np.hstack([matrix, -matrix[:, len(products) :]])  # A multiple has either sign.
        self.columns += len(parts)
        is_strict = [isinstance(each, Product) and self._is_strict(each) for each in parts]
        costs = np.array([_cost(each) for each in parts])
        solution = scipy.optimize.linprog(
            costs, A_eq=np.vstack([matrix, is_strict]), b_eq=np.eye(len(rows) + 1)[-1]
        )
        if not solution.success:
            return None
        return [parts[n] for n in np.flatnonzero((solution.x > _UNUSED) & (costs > 0))]

    def _spare_degree(self, factors: Sequence[int]) -> int:
        return self._degree - sum(self._constraints[n].polynomial.degree for n in factors)

    def _is_strict(self, part: Product) -> bool:
        return part.root == ONE and all(self._constraints[n].sign == ">" for n in part.factors)

    def _polynomial(self, part: Product | Multiple) -> Polynomial:
        if isinstance(part, Multiple):
            return self._constraints[part.equation].polynomial * part.multiplier
        factors = [self._constraints[n].polynomial for n in part.factors]
        return product([*factors, part.root, part.root])


def _cost(part: Product | Multiple) -> float:
    """Returns about how long a part is in a script. What linear arithmetic knows is free."""
    if isinstance(part, Multiple):
        return part.multiplier.degree
    if part.root == ONE:
        return len(part.factors) if len(part.factors) > 1 else 0
    digits = sum(len(str(each)) for each in part.root.terms.values())
    return len(part.factors) + digits / 2
