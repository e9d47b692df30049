"""Proposes to take a variable through all its values: those within a bound, or its remainders.

Each tactic here leaves a goal `!n. n < k ==> ...`, which `computation.py` then expands.
"""

import math
from collections.abc import Collection, Iterator, Sequence

from prooftrace.hammer.algebra.bounds import Bounds
from prooftrace.hammer.building import TermBuilder, applied_to, fresh_variable
from prooftrace.hammer.evaluation.primitives import MAX_ELEMENTS
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.proposers.quoting import Template, assumptions_about, nameable_variables
from prooftrace.hammer.shapes import head_of, numeral_value, operands, spine, type_name
from prooftrace.hammer.tactics import UNDISCHARGE_ALL, Citation, Tactic
from prooftrace.hammer.theories import CASTS
from prooftrace.hol.substitution import mk_abs
from prooftrace.hol.terms import Abs, Term, Var, free_variables, is_free_in, mk_eq, subterms
from prooftrace.hol.types import BOOL
from prooftrace.hol_light.described import Goal

_MAX_SINGLES = 2  # variables that are each tried alone
_FEW_CASES = 30  # An enumeration of so many has half the prior of one of none.

# By type: the remainder, the operations that respect it, and the conversion that knows so.
_REMAINDERS = {
    "num": ("MOD", {"+", "*", "SUC", "EXP"}, "MOD_DOWN_CONV"),
    "int": ("rem", {"int_add", "int_sub", "int_neg", "int_mul", "int_pow"}, "INT_REM_DOWN_CONV"),
}
_AS_REMAINDERS = {
    "num_divides": Citation("DIVIDES_MOD"),
    "num_mod": Citation("CONG"),
    "int_divides": Citation("INT_REM_EQ_0", rule="GSYM"),
    "int_mod": Citation("INT_REM_EQ", rule="GSYM"),
    "EVEN": Citation("EVEN_MOD"),
    "ODD": Citation("ODD_MOD"),
}


def enumerations(goal: Goal, index: LemmaIndex) -> Iterator[Tactic]:
    whole = [each for each in nameable_variables(goal) if type_name(each.type) in _REMAINDERS]
    if whole:
        yield from _as_remainders(goal)
        yield from _by_remainders(goal, whole, index.builder)
        yield from _within_bounds(goal, whole, index.builder) if goal.assumptions else ()


def _within_bounds(goal: Goal, variables: Sequence[Var], build: TermBuilder) -> Iterator[Tactic]:
    """Yields enumerations of all the bounded naturals and of single ones, and shifts of integers."""
    bounds = Bounds(goal.assumptions, build)
    counts = {}
    for variable in variables:
        lowest, highest = bounds.of(variable)
        if lowest is None or highest is None or not 0 <= highest - lowest < MAX_ELEMENTS:
            continue
        if type_name(variable.type) == "int":
            yield _as_natural(variable, min(lowest, 0), goal, build)
        elif highest < MAX_ELEMENTS:
            counts[variable] = highest + 1
    singles = [[each] for each in sorted(counts, key=counts.__getitem__)[:_MAX_SINGLES]]
    for chosen in [list(counts), *singles] if len(counts) > 1 else singles:
        cases = math.prod(counts[each] for each in chosen)
        if cases <= MAX_ELEMENTS:
            limits = [build.arithmetic("lt", v, build.number(counts[v], v.type)) for v in chosen]
            template = Template()
            moved = template.undischarging(goal, assumptions_about(goal, chosen))
            steps = (
                f"SUBGOAL_THEN {template.slot(build.conjunction(limits))} (fun th -> {moved}MP_TAC th) "
                f"THENL [ALL_TAC; {template.generalizing(chosen)}"
                "REWRITE_TAC[IMP_CONJ; RIGHT_FORALL_IMP_THM]]"
            )
            is_all = set(chosen) >= set(free_variables(*goal.terms))
            yield Tactic("enumerate", steps, (), template.terms, _weight(cases, is_all))


def _weight(cases: int, leaves_no_variable: bool) -> float:
    return 1.0 if leaves_no_variable else 0.5 / (1 + cases / _FEW_CASES)


def _as_natural(variable: Var, lowest: int, goal: Goal, build: TermBuilder) -> Tactic:
    """Returns the tactic that writes an integer of at least `lowest` in terms of a natural."""
    natural = fresh_variable("n", build.type("num"), *goal.terms)
    value = build.cast(natural, variable.type)
    if lowest:
        value = build.arithmetic("add", value, build.number(lowest, variable.type))
    claim = build.applied("?", BOOL, mk_abs(natural, mk_eq(variable, value)))
    rules = "GSYM INT_EQ_SUB_RADD; INT_OF_NUM_EXISTS" if lowest else "INT_OF_NUM_EXISTS"
    template = (
        "SUBGOAL_THEN {0} (X_CHOOSE_THEN {1} SUBST_ALL_TAC) THENL "
        f"[REWRITE_TAC[{rules}] THEN TRY ASM_INT_ARITH_TAC; ALL_TAC]"
    )
    return Tactic("enumerate", template, terms=(claim, natural))


def _as_remainders(goal: Goal) -> Iterator[Tactic]:
    """Yields the rewriting of divisibility by a numeral, and of congruences, to remainders."""
    names = [
        head_of(part)
        for part in subterms(*goal.terms)
        if head_of(part) in _AS_REMAINDERS
        and spine(part)[1]
        and (head_of(part) in ("EVEN", "ODD") or _literal(spine(part)[1][0]))
    ]
    if lemmas := tuple(_AS_REMAINDERS[name] for name in dict.fromkeys(names)):
        undischarge = UNDISCHARGE_ALL if goal.assumptions else ""
        yield Tactic("remainders", undischarge + "REWRITE_TAC[{lemmas}]", lemmas)


def _by_remainders(goal: Goal, variables: Sequence[Var], build: TermBuilder) -> Iterator[Tactic]:
    """Yields an enumeration of remainders, if the conclusion depends on nothing else."""
    name, _, conversion = _REMAINDERS[type_name(variables[0].type)]
    moduli = [operands(name, part)[-1:] for part in subterms(*goal.terms)]
    for modulus in dict.fromkeys(each for found in moduli for each in found if _literal(each)):
        claims = [each for each in goal.terms if _is_periodic(each, modulus, name)]
        chosen = [each for each in variables if is_free_in(each, *claims)]
        cases = (_literal(modulus) or 0) ** len(chosen)
        is_covered = goal.conclusion in claims and {v.type for v in chosen} == {modulus.type}
        if not is_covered or cases > MAX_ELEMENTS:
            continue
        template = Template()
        moved = [each for each in claims[1:] if set(chosen) & set(free_variables(each))]
        steps = template.undischarging(goal, moved)
        for part in subterms(goal.conclusion, *moved):
            dividend, *rest = operands(name, part) or [part]
            if rest == [modulus] and type(dividend) is not Var and free_variables(part):
                reduced = template.slot(pushed_down(part, chosen, build))
                steps += f"SUBST1_TAC(SYM({conversion} {reduced})) THEN "
        for variable in reversed(chosen):
            steps += _generalized_remainder(template, variable, modulus, goal, build)
        yield Tactic("enumerate", steps.removesuffix(" THEN "), terms=template.terms, weight=1.5)


def _generalized_remainder(
    template: Template, variable: Var, modulus: Term, goal: Goal, build: TermBuilder
) -> str:
    """Returns the steps from a goal about `n MOD k` to one about every `n < k`."""
    is_natural = type_name(variable.type) == "num"
    remainder = build.applied("MOD" if is_natural else "rem", variable.type, variable, modulus)
    fact = build.arithmetic("lt", remainder, modulus)
    if not is_natural:
        is_positive = build.arithmetic("le", build.number(0, variable.type), remainder)
        fact = build.conjunction([is_positive, fact])
    rule = "ARITH_RULE" if is_natural else "INT_ARITH"
    name = template.slot(fresh_variable(variable.name, variable.type, *goal.assumptions))
    return f"MP_TAC({rule} {template.slot(fact)}) THEN SPEC_TAC({template.slot(remainder)},{name}) THEN "


def _is_periodic(term: Term, modulus: Term, name: str) -> bool:
    """Whether each free variable of a term stands only in polynomials, under this remainder."""
    if not free_variables(term):
        return True
    if operands(name, term)[1:] == [modulus]:
        return _is_polynomial(spine(term)[1][0], _REMAINDERS[type_name(modulus.type)][1])
    head, arguments = spine(term)
    if type(head) is Abs:
        arguments.append(head.body)
    return type(head) is not Var and all(_is_periodic(each, modulus, name) for each in arguments)


def _is_polynomial(term: Term, operations: Collection[str]) -> bool:
    if type(term) is Var or _literal(term) is not None:
        return True
    arguments = spine(term)[1]
    if head_of(term) in ("EXP", "int_pow") and free_variables(arguments.pop()):
        return False
    return head_of(term) in operations and all(_is_polynomial(x, operations) for x in arguments)


def pushed_down(remainder: Term, parts: Collection[Term], build: TermBuilder) -> Term:
    """Returns `e MOD k` with `p MOD k` in the place of each of these parts of `e`."""
    dividend, modulus = spine(remainder)[1]
    name = head_of(remainder)

    def reduced(term: Term) -> Term:
        if term in parts:
            return build.applied(name, term.type, term, modulus)
        head, arguments = spine(term)
        return applied_to(head, map(reduced, arguments))

    return build.applied(name, remainder.type, reduced(dividend), modulus)


def _literal(term: Term) -> int | None:
    """Returns the value of a numeral, alone or under a cast."""
    return numeral_value(spine(term)[1][0] if head_of(term) in CASTS and spine(term)[1] else term)
