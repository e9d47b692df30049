"""Proposes to decide a claim about remainders by trying them all."""

import math
from collections.abc import Collection, Iterator, Sequence

from prooftrace.hammer.building import TermBuilder, applied_to, fresh_variable
from prooftrace.hammer.evaluation.primitives import MAX_ELEMENTS
from prooftrace.hammer.proposers.enumeration import below, nesting
from prooftrace.hammer.proposers.quoting import (
    Template,
    quotable_subterms,
    undischarge_all,
)
from prooftrace.hammer.shapes import (
    head_of,
    literal_value,
    operands,
    spine,
    type_name,
)
from prooftrace.hammer.tactics import Citation, Tactic
from prooftrace.hol.terms import Abs, Term, Var, free_variables, subterms
from prooftrace.hol_light.described import Goal

# For each remainder, the operations that respect it, and the conversion that knows so.
_OPERATIONS = {
    "MOD": {"+", "*", "SUC", "EXP"},
    "rem": {"int_add", "int_sub", "int_neg", "int_mul", "int_pow"},
}
_CONVERSIONS = {"MOD": "MOD_DOWN_CONV", "rem": "INT_REM_DOWN_CONV"}
_AS_REMAINDERS = {
    "num_divides": Citation("DIVIDES_MOD"),
    "num_mod": Citation("CONG"),
    "int_divides": Citation("INT_REM_EQ_0", rule="GSYM"),
    "int_mod": Citation("INT_REM_EQ", rule="GSYM"),
    "EVEN": Citation("EVEN_MOD"),
    "ODD": Citation("ODD_MOD"),
}


def as_remainders(goal: Goal) -> Iterator[Tactic]:
    """Yields the rewriting of divisibility by a numeral, and of congruences, to remainders."""
    names = [
        head_of(part)
        for part in subterms(*goal.terms)
        if head_of(part) in _AS_REMAINDERS
        and spine(part)[1]
        and (head_of(part) in ("EVEN", "ODD") or literal_value(spine(part)[1][0]))
    ]
    if lemmas := tuple(_AS_REMAINDERS[name] for name in dict.fromkeys(names)):
        undischarge = undischarge_all(goal)
        yield Tactic("remainders", undischarge + "REWRITE_TAC[{lemmas}]", lemmas)


def by_remainders(goal: Goal, build: TermBuilder) -> Iterator[Tactic]:
    """Yields an enumeration of remainders, if the conclusion depends on nothing else.

    The remainders are those of the variables, and of other terms that are no polynomials.
    """
    for name in _OPERATIONS:
        remainders = [part for part in quotable_subterms(goal) if _modulus(part, name)]
        moduli = {_modulus(each, name) for each in remainders}
        periods = {*moduli, math.lcm(*moduli)} if name == "MOD" and moduli else moduli
        for period in sorted(periods, reverse=True):
            fitting = [each for each in remainders if _fits(_modulus(each, name), period, name)]
            claims = [each for each in goal.terms if _depends_only_on(each, fitting)]
            open_claims = [each for each in claims[1:] if free_variables(each)]
            used = [x for x in subterms(goal.conclusion, *open_claims) if x in fitting]
            atoms = list(dict.fromkeys(x for each in used for x in _atoms(spine(each)[1][0], name)))
            if goal.conclusion in claims and atoms and period ** len(atoms) <= MAX_ELEMENTS:
                yield _enumeration(goal, open_claims, used, atoms, period, build)


def _enumeration(
    goal: Goal,
    assumptions: Sequence[Term],
    remainders: Sequence[Term],
    atoms: Sequence[Term],
    period: int,
    build: TermBuilder,
) -> Tactic:
    """Returns the tactic that pushes each remainder down to the atoms, and generalizes those."""
    name = head_of(remainders[0])
    template = Template()
    steps = template.undischarging(goal, assumptions)
    remainders = [each for each in remainders if free_variables(each)]
    for part in [each for each in remainders if spine(each)[1][0] not in atoms]:
        reduced = template.slot(pushed_down(part, atoms, build))
        steps += f"SUBST1_TAC(SYM({_CONVERSIONS[name]} {reduced})) THEN "
    for smaller in sorted({_modulus(each, name) for each in remainders} - {period}):
        steps += _to_period(template, atoms, smaller, period, build)
    variables: list[Var] = []
    for atom in reversed(atoms):
        variables.append(fresh_variable("r", atom.type, *goal.terms, *variables))
        steps += _generalized(template, atom, period, variables[-1], build)
    return Tactic("enumerate", steps + nesting(variables), terms=template.terms, weight=1.5)


def _to_period(
    template: Template, atoms: Sequence[Term], modulus: int, period: int, build: TermBuilder
) -> str:
    """Returns the steps that write `n MOD 4` as `n MOD 8 MOD 4`, for a period of 8."""
    numbers = [build.number(each, atoms[0].type) for each in (modulus, period // modulus)]
    instances = [f"SPECL {template.listed([each, *numbers])} MOD_MOD" for each in atoms]
    return "".join(f"SUBST1_TAC(SYM(REWRITE_RULE[ARITH] ({each}))) THEN " for each in instances)


def _modulus(term: Term, name: str) -> int:
    """Returns `k` for a term `e MOD k` with a numeral, and 0 for any other."""
    parts = operands(name, term)
    return literal_value(parts[1]) or 0 if len(parts) == 2 else 0


def _fits(modulus: int, period: int, name: str) -> bool:
    return period % modulus == 0 if name == "MOD" else period == modulus


def _generalized(
    template: Template, atom: Term, period: int, variable: Var, build: TermBuilder
) -> str:
    """Returns the steps from a goal about `n MOD k` to one about every `r < k`."""
    is_natural = type_name(atom.type) == "num"
    modulus = build.number(period, atom.type)
    remainder = build.applied("MOD" if is_natural else "rem", atom.type, atom, modulus)
    fact = template.slot(below(remainder, modulus, build))
    assume = f"MP_TAC(ARITH_RULE {fact})"
    if not is_natural:
        proof = "SIMP_TAC[INT_REM_POS; INT_LT_REM; INT_OF_NUM_CLAUSES; ARITH]"
        assume = f"SUBGOAL_THEN {fact} MP_TAC THENL [{proof}; ALL_TAC]"
    return f"{assume} THEN SPEC_TAC({template.slot(remainder)},{template.slot(variable)}) THEN "


def _depends_only_on(term: Term, parts: Collection[Term]) -> bool:
    """Whether a term's free variables all stand within these parts."""
    if term in parts or not free_variables(term):
        return True
    head, arguments = spine(term)
    if type(head) is Abs:
        arguments.append(head.body)
    return type(head) is not Var and all(_depends_only_on(each, parts) for each in arguments)


def _atoms(term: Term, name: str) -> Iterator[Term]:
    """Yields the parts with variables that a term is a polynomial in."""
    arguments = spine(term)[1]
    is_power = head_of(term) in ("EXP", "int_pow")
    if head_of(term) in _OPERATIONS[name] and not (is_power and free_variables(arguments.pop())):
        for argument in arguments:
            yield from _atoms(argument, name)
    elif free_variables(term):
        yield term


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
