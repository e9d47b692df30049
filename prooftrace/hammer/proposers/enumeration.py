"""Proposes to take a variable through all the values that its bounds allow.

Each tactic here leaves a goal `!n. n < k ==> ...`, which `computation.py` then expands.
"""

import math
from collections.abc import Collection, Iterator, Sequence

from prooftrace.hammer.algebra.bounds import Bounds
from prooftrace.hammer.building import TermBuilder
from prooftrace.hammer.evaluation.primitives import MAX_ELEMENTS
from prooftrace.hammer.evaluation.testing import Claim, Tester
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.proposers.quoting import Template, assumptions_about, nameable_variables
from prooftrace.hammer.shapes import (
    constants_of,
    head_of,
    operands,
    type_name,
)
from prooftrace.hammer.tactics import INSTANCES, Citation, Tactic
from prooftrace.hol.terms import Term, Var, free_variables, mk_eq
from prooftrace.hol.types import BOOL
from prooftrace.hol_light.described import Goal

_MAX_SINGLES = 2  # variables that are each tried alone
_FEW_LEFT = 4  # An enumeration that leaves so many cases open has half the prior.
_DENIED_WEIGHT = 0.6

_FACTORS = "MESON[DIVIDES_LE; divides; MULT_SYM] `a * b = n ==> a <= n /\\ b <= n \\/ n = 0`"


def enumerations(goal: Goal, index: LemmaIndex) -> Iterator[Tactic]:
    whole = [each for each in nameable_variables(goal) if type_name(each.type) in ("num", "int")]
    if not whole:
        return
    build = index.builder
    ranges = _ranges(goal, whole, build)
    yield from _within_bounds(goal, ranges, index)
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
            if set(chosen) >= set(free_variables(*goal.terms)):
                left = 0
            elif len(chosen) == 1:
                left = _cases_left(goal, chosen[0], ranges[chosen[0]], index)
            else:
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
        limits.append(below(counter, build.number(len(values), variable.type), build))
        generalized = (
            f"SPEC_TAC({template.slot(counter)},{template.slot(variable)}) THEN {generalized}"
        )
    if len(limits) == 1 and limits[0] in about and not any(x.start for x in ranges.values()):
        others = [each for each in about if each is not limits[0]]
        moved = "".join(f"UNDISCH_TAC {template.slot(each)} THEN " for each in [*others, *limits])
        return Tactic("enumerate", moved + generalized.removesuffix(" THEN "), terms=template.terms)
    hints = tuple(filter(None, map(_divisor_bound, about)))
    proof = f"{INSTANCES} THEN TRY ASM_ARITH_TAC" if hints else "ALL_TAC"
    steps = (
        f"SUBGOAL_THEN {template.slot(build.conjunction(limits))} (fun th -> {moved}MP_TAC th) "
        f"THENL [{proof}; {generalized}{nesting(ranges)}]"
    )
    return Tactic("enumerate", steps, hints, template.terms)


def below(counter: Term, limit: Term, build: TermBuilder) -> Term:
    """Returns `n < k`, or for an integer `&0 <= n /\\ n < k`."""
    is_less = build.arithmetic("lt", counter, limit)
    if type_name(counter.type) == "num":
        return is_less
    return build.conjunction(
        [build.arithmetic("le", build.number(0, limit.type), counter), is_less]
    )


def nesting(variables: Collection[Var]) -> str:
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
