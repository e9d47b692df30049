"""Proposes steps for nonlinear arithmetic: clearing fractions and roots, and certificates."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction

from prooftrace.hammer.algebra.polynomials import (
    ONE,
    NumberFact,
    Polynomial,
    Ring,
    comparisons,
    operation_of,
    product,
)
from prooftrace.hammer.building import TermBuilder
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.proposers.quoting import (
    Template,
    quotable_subterms,
    undischarge_all,
)
from prooftrace.hammer.proposers.transfer import cited
from prooftrace.hammer.shapes import (
    constants_of,
    numeral_value,
    operands,
    spine,
    type_name,
)
from prooftrace.hammer.tactics import SPLIT_AND_TIDY, UNDISCHARGE_ALL, Tactic
from prooftrace.hol.terms import Term, mk_eq, sides
from prooftrace.hol_light.described import Goal

_SIGNED = ("int", "real")
_MAX_ATOMS = 4  # roots, or denominators, whose facts one tactic adds
_MAX_POWER = 4  # of a fraction that is cleared

_POSITIVE_INVERSE = (
    "(MESON[REAL_LT_INV; REAL_MUL_RINV; REAL_LT_REFL] "
    "`!x. &0 < x ==> &0 < inv x /\\ x * inv x = &1`)"
)
_PIECEWISE = {
    **{name: name for name in ("real_abs", "real_max", "real_min")},
    **{name: name.upper() for name in ("int_abs", "int_max", "int_min")},
}

Ratio = tuple[Polynomial, Counter[Polynomial]]
"""A numerator, and the factors of the denominator with their exponents."""


def nonlinear_tactics(goal: Goal, index: LemmaIndex) -> Iterator[Tactic]:
    build = index.builder
    facts = signed_comparisons(goal)
    if not facts and not sides(goal.conclusion):
        return
    ring = Ring(build)
    compared = [side for each in facts for side in (each.smaller, each.larger)]
    compared += [each for each in sides(goal.conclusion) or () if type_name(each.type) in _SIGNED]
    degree = max((ring.polynomial(each).degree for each in compared), default=0)
    parts = list(quotable_subterms(goal, *compared)) if compared else []
    roots = [root for part in parts for root in operands("sqrt", part)]
    divisors = [each for part in parts for each in _divisor(part) if ring.polynomial(each).degree]
    yield from _root_facts(goal, roots, build)
    yield from _inverse_facts(goal, divisors, build)
    yield from _cleared(goal, build) if divisors else ()
    if degree < 2:
        return
    if sides(goal.conclusion) and type_name(ty := spine(goal.conclusion)[1][0].type) in _SIGNED:
        template = f"REWRITE_TAC[GSYM {type_name(ty).upper()}_LE_ANTISYM] THEN CONJ_TAC"
        is_ordered = any(each.relation != "=" for each in facts)
        yield Tactic("antisymmetry", template, weight=1.0 if is_ordered else 0.3)
    elif facts:
        yield Tactic("certificate", "")
    if names := " ".join(_PIECEWISE.get(name, "") for name in constants_of(compared)).strip():
        undischarge = undischarge_all(goal)
        template = f"{undischarge}REWRITE_TAC[{{lemmas}}] THEN {SPLIT_AND_TIDY}"
        yield Tactic("conditional_cases", template, cited(names, index))


def signed_comparisons(goal: Goal) -> list[NumberFact]:
    """Returns what the denied conclusion and the assumptions say of integers, or else of reals."""
    facts = [*comparisons(goal.conclusion, holds=False)]
    facts += [fact for each in goal.assumptions for fact in comparisons(each)]
    signed = [each for each in facts if type_name(each.type) in _SIGNED]
    return [each for each in signed if each.type is signed[0].type]


def _divisor(term: Term) -> list[Term]:
    return operands("real_inv", term) or operands("real_div", term)[1:]


def _root_facts(goal: Goal, squares: Sequence[Term], build: TermBuilder) -> Iterator[Tactic]:
    """Yields a tactic that assumes what each square root is, given that its square is positive."""
    two = build.number(2, build.type("num"))
    known = set(goal.assumptions)
    new = [
        each
        for each in reversed(squares)
        if mk_eq(build.arithmetic("pow", build.applied("sqrt", each.type, each), two), each)
        not in known
    ]
    if new:
        yield _conditional_facts("roots", "SQRT_WORKS", new)


def _inverse_facts(goal: Goal, divisors: Sequence[Term], build: TermBuilder) -> Iterator[Tactic]:
    """Yields tactics that assume what each inverse is, and case splits on a zero divisor."""
    new = [
        each
        for each in dict.fromkeys(reversed(divisors))
        if mk_eq(
            build.arithmetic("mul", each, build.arithmetic("inv", each)), build.number(1, each.type)
        )
        not in goal.assumptions
    ]
    if new:
        yield _conditional_facts("inverses", _POSITIVE_INVERSE, new)
        yield _conditional_facts("inverses", "REAL_MUL_RINV", new)
    for divisor in new[:_MAX_ATOMS]:
        is_zero = mk_eq(divisor, build.number(0, divisor.type))
        if {is_zero, build.negation(is_zero)}.isdisjoint(goal.assumptions):
            template = (
                f"{UNDISCHARGE_ALL}ASM_CASES_TAC {{0}} THENL "
                "[ASM_REWRITE_TAC[real_div; REAL_INV_0]; ALL_TAC]"
            )
            yield Tactic("cases", template, terms=(is_zero,))


def _conditional_facts(kind: str, theorem: str, values: Sequence[Term]) -> Tactic:
    """Returns the tactic that assumes a theorem's conclusion at each value, and leaves the rest."""
    steps = "ALL_TAC"
    values = values[:_MAX_ATOMS]
    for number in reversed(range(len(values))):
        rest = "STRIP_TAC" if steps == "ALL_TAC" else f"STRIP_TAC THEN {steps}"
        steps = (
            f"MP_TAC(SPEC {{{number}}} {theorem}) THEN ANTS_TAC THENL "
            f"[TRY ASM_REAL_ARITH_TAC; {rest}]"
        )
    return Tactic(kind, steps, terms=tuple(values))


def _cleared(goal: Goal, build: TermBuilder) -> Iterator[Tactic]:
    """Yields a tactic that puts an inequality's two sides over one positive denominator."""
    if operation_of(goal.conclusion) not in ("le", "lt", "ge", "gt"):
        return
    [(smaller, relation, larger)] = comparisons(goal.conclusion)
    if type_name(smaller.type) != "real":
        return
    ring = Ring(build)
    difference = build.arithmetic("sub", larger, smaller)
    numerator, factors = _fraction(difference, ring)
    powers = [ring.power(ring.term(each, smaller.type), count) for each, count in factors.items()]
    if powers:
        above = ring.term(numerator, smaller.type)
        equation = mk_eq(difference, build.arithmetic("div", above, ring.joined("mul", powers)))
        order = "LT" if relation == "<" else "LE"
        template = Template()
        turn = (
            "REWRITE_TAC[real_ge; real_gt] THEN " if spine(goal.conclusion)[1][0] is larger else ""
        )
        steps = (
            f"{turn}GEN_REWRITE_TAC I [GSYM REAL_SUB_{order}] THEN "
            f"SUBGOAL_THEN {template.slot(equation)} SUBST1_TAC THENL "
            f"[ALL_TAC; MATCH_MP_TAC REAL_{order}_DIV THEN CONJ_TAC]"
        )
        yield Tactic("clear", steps, terms=template.terms)


def _fraction(term: Term, ring: Ring) -> Ratio:
    """Returns a term as one fraction."""
    operation, parts = operation_of(term), spine(term)[1]
    if operation in ("add", "sub"):
        (left, below_left), (right, below_right) = (_fraction(each, ring) for each in parts)
        common = below_left | below_right
        left *= product(list((common - below_left).elements()))
        right *= product(list((common - below_right).elements()))
        return left + right if operation == "add" else left - right, common
    if operation == "neg":
        numerator, below = _fraction(parts[0], ring)
        return numerator.scaled(-1), below
    fractions = None
    if operation == "mul":
        fractions = [_fraction(each, ring) for each in parts]
    elif operation in ("div", "inv") and ring.polynomial(parts[-1]).degree:
        fractions = [*(_fraction(each, ring) for each in parts[:-1]), *_inverses(parts[-1], ring)]
    elif operation == "div":
        scale = 1 / Fraction(ring.polynomial(parts[1]).constant or 1)
        fractions = [_fraction(parts[0], ring), (ONE.scaled(scale), Counter())]
    elif operation == "pow" and 0 < (count := numeral_value(parts[1]) or 0) <= _MAX_POWER:
        fractions = [_fraction(parts[0], ring)] * count
    if fractions is None:
        return ring.polynomial(term), Counter()
    below = sum((each for _, each in fractions), Counter[Polynomial]())
    return product([each for each, _ in fractions]), below


def _inverses(term: Term, ring: Ring) -> list[Ratio]:
    """Returns the inverses of a term's factors, so that common ones are seen to be common."""
    operation, parts = operation_of(term), spine(term)[1]
    if operation == "mul":
        return [each for part in parts for each in _inverses(part, ring)]
    if operation == "pow" and 0 < (count := numeral_value(parts[1]) or 0) <= _MAX_POWER:
        return _inverses(parts[0], ring) * count
    numerator, below = _fraction(term, ring)
    above = product(list(below.elements()))
    if not numerator.degree:
        return [(above.scaled(1 / Fraction(numerator.constant or 1)), Counter())]
    return [(above, Counter([numerator]))]
