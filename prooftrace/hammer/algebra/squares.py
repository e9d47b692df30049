"""Proposes the squares for a certificate, by semidefinite programming.

The solver's answer is in floating point, and HOL Light needs an exact one. So the answer is only
rounded to candidates, among which a linear program then chooses.
"""

import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np
import scipy.linalg

from prooftrace.hammer.algebra.polynomials import Monomial, Polynomial, times
from prooftrace.hammer.algebra.sdp import feasible_point
from th2vec.ragged import Array

_MAX_SIZE = 80  # of all the Gram matrices together
_MAX_MONOMIALS = 150
_ZERO_EIGENVALUE = 1e-4  # relative to the largest
_BASIS_DENOMINATOR = 60
_DENOMINATORS = (2, 8, 60, 1000)  # Each row of a factorization is rounded to each.


def monomials_up_to(atoms: Sequence[int], degree: int) -> list[Monomial]:
    powers = (itertools.combinations_with_replacement(atoms, each) for each in range(degree + 1))
    return list(itertools.chain.from_iterable(powers))


def square_roots(
    weights: Sequence[Polynomial],
    positive: Sequence[Polynomial],
    zero: Sequence[Polynomial],
    atoms: Sequence[int],
    degree: int,
) -> Iterator[tuple[int, Polynomial]]:
    """Looks for sums of squares `s` that make `sum(s[i] * weights[i]) + p + z` vanish.

    There `p` is a convex combination of `positive`, and `z` a linear one of `zero`. It yields
    polynomials whose squares are likely to make up such an `s[i]`, each with its `i`. The first
    weight must be 1.
    """
    bases = [monomials_up_to(atoms, (degree - each.degree) // 2) for each in weights]
    blocks = list(zip(weights, bases, strict=True))
    blocks += [(each, monomials_up_to(atoms, 0)) for each in positive]
    elsewhere = {key for each in zero for key in each.terms}
    elsewhere |= {key for block in blocks[1:] for key, *_ in _entries(*block)}
    blocks[0] = weights[0], _needed(bases[0], elsewhere)
    starts = np.cumsum([0, *(len(basis) for _, basis in blocks)])
    rows = {key: row for row, key in enumerate(sorted(elsewhere | _products(blocks[0][1])))}
    if starts[-1] > _MAX_SIZE or len(rows) > _MAX_MONOMIALS:
        return
    identity = np.zeros((len(rows), starts[-1], starts[-1]))
    for start, block in zip(starts, blocks, strict=False):
        for key, row, column, value in _entries(*block):
            identity[rows[key], start + row, start + column] += value
    is_positive = np.arange(starts[-1]) >= starts[len(weights)]
    gram = _solve(identity, coefficient_matrix(zero, rows), np.diag(is_positive.astype(float)))
    if gram is None:
        return
    for index, (_, basis) in enumerate(blocks[: len(weights)]):
        own = slice(starts[index], starts[index + 1])
        threshold = _ZERO_EIGENVALUE * min(1.0, gram.max())
        yield from ((index, root) for root in _rounded_roots(gram[own, own], basis, threshold))


def coefficient_matrix(polynomials: Sequence[Polynomial], rows: dict[Monomial, int]) -> Array:
    """Returns the coefficients, [monomials, polynomials], each column scaled to at most 1."""
    matrix = np.zeros((len(rows), len(polynomials)))
    for column, polynomial in enumerate(polynomials):
        largest = max(map(abs, polynomial.terms.values()), default=1)
        for key, value in polynomial.terms.items():
            matrix[rows[key], column] = value / largest
    return matrix


def _entries(
    weight: Polynomial, basis: Sequence[Monomial]
) -> Iterator[tuple[Monomial, int, int, float]]:
    """Yields what each entry of a Gram matrix adds to each monomial's coefficient."""
    largest = max(map(abs, weight.terms.values()))
    scaled = [(key, float(value / largest)) for key, value in weight.terms.items()]
    for (row, left), (column, right) in itertools.product(enumerate(basis), repeat=2):
        for key, value in scaled:
            yield times(key, left + right), row, column, value


def _products(basis: Sequence[Monomial]) -> set[Monomial]:
    return {times(left, right) for left in basis for right in basis}


def _needed(basis: list[Monomial], elsewhere: set[Monomial]) -> list[Monomial]:
    """Drops each monomial whose square nothing could cancel."""
    while True:
        mixed = elsewhere | set(itertools.starmap(times, itertools.combinations(basis, 2)))
        kept = [each for each in basis if times(each, each) in mixed]
        if len(kept) == len(basis):
            return kept
        basis = kept


def _solve(identity: Array, free: Array, normalization: Array) -> Array | None:
    """Finds X for which `<identity[i], X>` lie in the span of `free`'s columns."""
    flat = identity.reshape(len(identity), -1)
    if free.size:
        flat = scipy.linalg.null_space(free.T).T @ flat
    if not flat.size:
        return None
    weights, vectors = np.linalg.eigh(flat @ flat.T)
    is_independent = weights > 1e-12 * weights.max()
    independent = (vectors[:, is_independent] / np.sqrt(weights[is_independent])).T @ flat
    constraints = np.concatenate([independent.reshape(-1, *normalization.shape), [normalization]])
    return feasible_point(constraints, np.eye(len(constraints))[-1])


def _rounded_roots(
    gram: Array, basis: Sequence[Monomial], threshold: float
) -> Iterator[Polynomial]:
    """Yields polynomials with small coefficients, whose squares' cone should hold `gram`.

    Where an inequality is tight, `gram` is singular, and rounding must not leave its range. So a
    rational basis of the range comes first, and the rest is rounded in terms of that.
    """
    eigenvalues, vectors = np.linalg.eigh(gram) if basis else (np.zeros(0), gram)
    span = vectors[:, eigenvalues > threshold].T
    if not len(span):
        return
    pivots = scipy.linalg.qr(span, pivoting=True)[2][: len(span)]
    monomials = [Polynomial({each: 1}) for each in basis]
    echelon = np.linalg.solve(span[:, pivots], span)
    rational = [_combination(row, monomials, _BASIS_DENOMINATOR) for row in echelon]
    yield from rational
    for left, right in itertools.combinations(rational, 2):
        yield from (left + right, left - right)
    reduced = gram[np.ix_(pivots, pivots)]
    for _ in rational:  # Each round completes one square, as in Cholesky's method.
        pivot = np.diag(reduced).argmax()
        row = reduced[pivot] / reduced[pivot, pivot]
        yield from (_combination(row, rational, each) for each in _DENOMINATORS)
        reduced = reduced - np.outer(reduced[pivot], row)


def _combination(row: Array, polynomials: Sequence[Polynomial], denominator: int) -> Polynomial:
    factors = [Fraction(float(each)).limit_denominator(denominator) for each in row]
    return sum(map(Polynomial.scaled, polynomials, factors), start=Polynomial({}))
