"""Proposes to take a variable through all its values: those within a bound, or its remainders.

Each tactic here leaves a goal `!n. n < k ==> ...`, which `computation.py` then expands.
"""

import math
from collections.abc import Collection, Iterator, Sequence

from prooftrace.hammer.algebra.bounds import Bounds
from prooftrace.hammer.building import TermBuilder, applied_to, fresh_variable
from prooftrace.hammer.evaluation.primitives import MAX_ELEMENTS
from prooftrace.hammer.evaluation.testing import Claim, Tester
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.proposers.quoting import Template, assumptions_about, nameable_variables
from prooftrace.hammer.shapes import (
    constants_of,
    head_of,
    numeral_value,
    operands,
    spine,
    type_name,
)
from prooftrace.hammer.tactics import INSTANCES, UNDISCHARGE_ALL, Citation, Tactic
from prooftrace.hammer.theories import CASTS
from prooftrace.hol.terms import Abs, Term, Var, free_variables, is_free_in, mk_eq, subterms
from prooftrace.hol.types import BOOL
from prooftrace.hol_light.described import Goal

_MAX_SINGLES = 2  # variables that are each tried alone
_FEW_CASES = 30  # With no more, remainders are not worth trying too.
_FEW_LEFT = 4  # An enumeration that leaves so many cases open has half the prior.
_DENIED_WEIGHT = 0.6

_FACTORS = "MESON[DIVIDES_LE; divides; MULT_SYM] `a * b = n ==> a <= n /\\ b <= n \\/ n = 0`"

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
    if not whole:
        return
    build = index.builder
    ranges = _ranges(goal, whole, build)
    yield from _as_remainders(goal)
    yield from _within_bounds(goal, ranges, index)
    if len(ranges) < len(whole) or math.prod(map(len, ranges.values())) > _FEW_CASES:
        yield from _by_remainders(goal, whole, build)
    if not ranges and goal.assumptions and set(whole) == set(free_variables(*goal.terms)):
        # A claim such as `39 <= n` bounds its counterexamples.
        denial = build.negation(goal.conclusion)
        refuted = Goal(build.applied("F", BOOL), (denial, *goal.assumptions), goal.packed)
        for tactic in _within_bounds(refuted, _ranges(refuted, whole, build), index):
            template = f"REFUTE_THEN ASSUME_TAC THEN {tactic.template}"
            yield tactic._replace(template=template, weight=tactic.weight * _DENIED_WEIGHT)


def _ranges(goal: Goal, variables: Sequence[Var], build: TermBuilder) -> dict[Var, range]:
    """Returns the values of each bounded variable, from 0 or from its least if that is negative."""
    bounds = Bounds(goal.assumptions, build)
    ranges = {}
    for variable in variables:
        lowest, highest = bounds.of(variable)
        if (
            lowest is not None
            and highest is not None
            and 0 <= highest - min(lowest, 0) < MAX_ELEMENTS
        ):
            ranges[variable] = range(min(lowest, 0), highest + 1)
    return ranges


def _within_bounds(goal: Goal, ranges: dict[Var, range], index: LemmaIndex) -> Iterator[Tactic]:
    """Yields enumerations of all the bounded variables, and of single ones."""
    singles = [[each] for each in sorted(ranges, key=lambda v: len(ranges[v]))[:_MAX_SINGLES]]
    for chosen in [list(ranges), *singles] if len(ranges) > 1 else singles:
        cases = math.prod(len(ranges[each]) for each in chosen)
        if cases <= MAX_ELEMENTS:
            is_all = set(chosen) >= set(free_variables(*goal.terms))
            left = 0 if is_all else _cases_left(goal, chosen[0], ranges[chosen[0]], index)
            if len(chosen) > 1 and not is_all:
                left = cases
            tactic = _enumeration(goal, {each: ranges[each] for each in chosen}, index.builder)
            yield tactic._replace(weight=1 / (1 + left / _FEW_LEFT))


def _cases_left(goal: Goal, variable: Var, values: range, index: LemmaIndex) -> int:
    """Counts the values of a variable that the assumptions about it alone do not rule out."""
    own = [each for each in goal.assumptions if free_variables(each) == [variable]]
    claim = Claim(tuple(own), index.builder.applied("F", BOOL))
    tester = Tester(index)
    if not all(map(tester.evaluator.knows, constants_of(own))):
        return len(values)
    assignments = ({variable: each} for each in values)
    return len(list(tester.failures_among(claim, assignments, fuel=2 * len(values))))


def _enumeration(goal: Goal, ranges: dict[Var, range], build: TermBuilder) -> Tactic:
    """Returns the tactic that leaves the bounds to prove, and the goal for all values within."""
    template = Template()
    about = assumptions_about(goal, list(ranges))
    moved = template.undischarging(goal, about)
    limits, generalized = [], ""
    for variable, values in ranges.items():
        counter: Term = variable
        if values.start:  # It counts from 0 once the offset is added.
            offset = build.number(-values.start, variable.type)
            counter = build.arithmetic("add", variable, offset)
            equation = mk_eq(variable, build.arithmetic("sub", counter, offset))
            moved += f"SUBST1_TAC(INT_ARITH {template.slot(equation)}) THEN "
        limits.append(_below(counter, build.number(len(values), variable.type), build))
        generalized = (
            f"SPEC_TAC({template.slot(counter)},{template.slot(variable)}) THEN {generalized}"
        )
    hints = tuple(filter(None, map(_divisor_bound, about)))
    proof = f"{INSTANCES} THEN TRY ASM_ARITH_TAC" if hints else "ALL_TAC"
    steps = (
        f"SUBGOAL_THEN {template.slot(build.conjunction(limits))} (fun th -> {moved}MP_TAC th) "
        f"THENL [{proof}; {generalized}{_nesting(ranges)}]"
    )
    return Tactic("enumerate", steps, hints, template.terms)


def _below(counter: Term, limit: Term, build: TermBuilder) -> Term:
    """Returns `n < k`, or for an integer `&0 <= n /\\ n < k`."""
    is_less = build.arithmetic("lt", counter, limit)
    if type_name(counter.type) == "num":
        return is_less
    return build.conjunction(
        [build.arithmetic("le", build.number(0, limit.type), counter), is_less]
    )


def _nesting(variables: Collection[Var]) -> str:
    """Returns the step that puts each bound right after its quantifier, as one on a natural."""
    has_integers = any(type_name(each.type) == "int" for each in variables)
    as_naturals = "; GSYM INT_FORALL_POS; INT_OF_NUM_LT" if has_integers else ""
    return f"REWRITE_TAC[IMP_CONJ; RIGHT_FORALL_IMP_THM{as_naturals}]"


def _divisor_bound(assumption: Term) -> Citation | None:
    """Cites what an assumed divisibility, or product, says of the size of a factor."""
    if head_of(assumption) == "num_divides":
        return Citation("ASSUME", term=assumption, rule="MATCH_MP DIVIDES_LE")
    if [head_of(each) for each in operands("=", assumption)] == ["*", "NUMERAL"]:
        return Citation("ASSUME", term=assumption, rule=f"MATCH_MP ({_FACTORS})")
    return None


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
    remainders = [part for part in subterms(*goal.terms) if _modulus(part, name)]
    moduli = list(dict.fromkeys(_modulus(each, name) for each in remainders))
    periods = [*moduli, math.lcm(*moduli)] if name == "MOD" and moduli else moduli
    for period in sorted(set(periods), reverse=True):
        claims = [each for each in goal.terms if _is_periodic(each, period, name)]
        chosen = [each for each in variables if is_free_in(each, *claims)]
        is_covered = goal.conclusion in claims and {v.type for v in chosen} == {variables[0].type}
        if not is_covered or period ** len(chosen) > MAX_ELEMENTS:
            continue
        template = Template()
        moved = [each for each in claims[1:] if set(chosen) & set(free_variables(each))]
        steps = template.undischarging(goal, moved)
        own = [
            x for x in subterms(goal.conclusion, *moved) if x in remainders and free_variables(x)
        ]
        for part in [each for each in own if type(spine(each)[1][0]) is not Var]:
            steps += f"SUBST1_TAC(SYM({conversion} {template.slot(pushed_down(part, chosen, build))})) THEN "
        for smaller in sorted({_modulus(each, name) for each in own} - {period}):
            steps += _to_period(template, chosen, smaller, period, build)
        modulus = build.number(period, chosen[0].type)
        for variable in reversed(chosen):
            steps += _generalized_remainder(template, variable, modulus, goal, build)
        yield Tactic("enumerate", steps + _nesting(chosen), terms=template.terms, weight=1.5)


def _to_period(
    template: Template, variables: Sequence[Var], modulus: int, period: int, build: TermBuilder
) -> str:
    """Returns the steps that write `n MOD 4` as `n MOD 8 MOD 4`, for a period of 8."""
    numbers = [build.number(each, variables[0].type) for each in (modulus, period // modulus)]
    instances = [f"SPECL {template.listed([each, *numbers])} MOD_MOD" for each in variables]
    return "".join(f"SUBST1_TAC(SYM(REWRITE_RULE[ARITH] ({each}))) THEN " for each in instances)


def _modulus(term: Term, name: str) -> int:
    """Returns `k` for a term `e MOD k` with a numeral, and 0 for any other."""
    parts = operands(name, term)
    return _literal(parts[1]) or 0 if len(parts) == 2 else 0


def _generalized_remainder(
    template: Template, variable: Var, modulus: Term, goal: Goal, build: TermBuilder
) -> str:
    """Returns the steps from a goal about `n MOD k` to one about every `n < k`."""
    is_natural = type_name(variable.type) == "num"
    remainder = build.applied("MOD" if is_natural else "rem", variable.type, variable, modulus)
    fact = _below(remainder, modulus, build)
    assume = f"MP_TAC(ARITH_RULE {template.slot(fact)})"
    if not is_natural:
        proof = "SIMP_TAC[INT_REM_POS; INT_LT_REM; INT_OF_NUM_CLAUSES; ARITH]"
        assume = f"SUBGOAL_THEN {template.slot(fact)} MP_TAC THENL [{proof}; ALL_TAC]"
    name = template.slot(fresh_variable(variable.name, variable.type, *goal.assumptions))
    return f"{assume} THEN SPEC_TAC({template.slot(remainder)},{name}) THEN "


def _is_periodic(term: Term, period: int, name: str) -> bool:
    """Whether a term's variables stand only in polynomials, modulo the period or a divisor."""
    if not free_variables(term):
        return True
    if modulus := _modulus(term, name):
        fits = period % modulus == 0 if name == "MOD" else period == modulus
        return fits and _is_polynomial(spine(term)[1][0], _REMAINDERS[type_name(term.type)][1])
    head, arguments = spine(term)
    if type(head) is Abs:
        arguments.append(head.body)
    return type(head) is not Var and all(_is_periodic(each, period, name) for each in arguments)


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
