"""Turns a Positivstellensatz certificate for a goal into a tactic.

Finding one takes far longer than proposing any other tactic, so it is done as part of the attempt.
This module imports SciPy's solvers, which a goal without nonlinear arithmetic never needs.
"""

from collections.abc import Sequence
from typing import NamedTuple

from prooftrace.hammer.algebra.certificates import CertificateSearch, Constraint, Multiple, Product
from prooftrace.hammer.algebra.polynomials import ONE, NumberFact, Ring, comparisons, operation_of
from prooftrace.hammer.building import TermBuilder
from prooftrace.hammer.proposers.nonlinear import signed_comparisons
from prooftrace.hammer.proposers.quoting import nameable_variables
from prooftrace.hammer.shapes import head_of, mentions_only, type_name
from prooftrace.hammer.tactics import INSTANCES, Citation, Tactic
from prooftrace.hol.terms import Term, mk_eq
from prooftrace.hol_light.described import Goal

_EFFORT = 0.015  # of a search that solves no linear program
_EFFORT_PER_COLUMN = 4e-5
_MAX_PARTS = 24  # of a certificate. HOL Light would take too long to check more.
_NEVER_NEGATIVE = ("real_of_num", "int_of_num", "real_abs", "int_abs")


class _Sign(NamedTuple):
    """The fact that `term` is `>=`, `>` or `=` zero."""

    term: Term
    sign: str


def certified(goal: Goal, build: TermBuilder, extra_degree: int) -> tuple[Tactic | None, float]:
    """Returns a tactic that closes the goal by a certificate, or None, and the effort spent."""
    variables = nameable_variables(goal)
    facts = [x for x in signed_comparisons(goal) if mentions_only(variables, x.smaller, x.larger)]
    if not facts:
        return None, _EFFORT
    ring = Ring(build)
    signs = [_sign(each, build) for each in facts]
    polynomials = [ring.polynomial(each.term) for each in signs]
    signs += [_Sign(atom, ">=") for atom in ring.atoms if head_of(atom) in _NEVER_NEGATIVE]
    polynomials += [ring.polynomial(each.term) for each in signs[len(polynomials) :]]
    kept = [n for n, each in enumerate(polynomials) if each.degree]
    constraints = [Constraint(polynomials[n], signs[n].sign) for n in kept]
    search = CertificateSearch(constraints, extra_degree)
    parts = search.find()
    effort = _EFFORT + _EFFORT_PER_COLUMN * search.columns
    if not parts or len(parts) > _MAX_PARTS:
        return None, effort
    denied = len(list(comparisons(goal.conclusion, holds=False)))
    used = [n for part in parts for n in (part.factors if isinstance(part, Product) else part[:1])]
    needs_denial = any(kept[n] < denied for n in used)
    return _tactic(parts, [signs[n] for n in kept], needs_denial, ring, build), effort


def _sign(fact: NumberFact, build: TermBuilder) -> _Sign:
    """Returns a comparison as a sign. Between integers, `a < b` is `b - a - 1 >= 0`.

    The term is never a product, which the tactic would take for one of the certificate's.
    """
    smaller, relation, larger = fact
    is_plain = smaller is build.number(0, fact.type) and operation_of(larger) != "mul"
    term = larger if is_plain else build.arithmetic("sub", larger, smaller)
    if relation == "<" and type_name(fact.type) == "int":
        return _Sign(build.arithmetic("sub", term, build.number(1, fact.type)), ">=")
    return _Sign(term, relation.replace("<", ">"))


def _tactic(
    parts: Sequence[Product | Multiple],
    signs: Sequence[_Sign],
    needs_denial: bool,
    ring: Ring,
    build: TermBuilder,
) -> Tactic:
    ty = signs[0].term.type
    prefix = type_name(ty).upper()
    arithmetic = f"ASM_{prefix}_ARITH_TAC"
    squares = [part.root for part in parts if isinstance(part, Product) and not part.factors]
    if len(squares) == len(parts):
        lemmas = tuple(Citation(f"{prefix}_LE_POW_2", (ring.term(each, ty),)) for each in squares)
        return Tactic("certificate", f"{INSTANCES} THEN {arithmetic}", lemmas)
    claim = build.conjunction([_claim(part, signs, ring, build) for part in parts])
    template = (
        f"{'REFUTE_THEN ASSUME_TAC THEN ' if needs_denial else ''}SUBGOAL_THEN {{0}} MP_TAC THENL "
        f"[REPEAT(CONJ_TAC ORELSE MATCH_MP_TAC {prefix}_LE_MUL ORELSE "
        f"MATCH_MP_TAC {prefix}_LT_MUL) THEN REWRITE_TAC[{{lemmas}}]; ALL_TAC] THEN {arithmetic}"
    )
    lemmas = Citation(f"{prefix}_LE_POW_2"), Citation(f"{prefix}_ENTIRE")
    return Tactic("certificate", template, lemmas, (claim,))


def _claim(
    part: Product | Multiple, signs: Sequence[_Sign], ring: Ring, build: TermBuilder
) -> Term:
    ty = signs[0].term.type
    zero = build.number(0, ty)
    if isinstance(part, Multiple):
        multiplier = ring.term(part.multiplier, ty)
        return mk_eq(build.arithmetic("mul", signs[part.equation].term, multiplier), zero)
    factors = [signs[n].term for n in part.factors]
    is_strict = part.root == ONE and all(signs[n].sign == ">" for n in part.factors)
    if part.root != ONE:
        factors.append(ring.power(ring.term(part.root, ty), 2))
    return build.arithmetic("lt" if is_strict else "le", zero, ring.joined("mul", factors))
