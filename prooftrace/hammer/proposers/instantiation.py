"""Proposes to use a quantified assumption at the values that the rest of the goal calls for."""

import itertools
from collections.abc import Iterator, Sequence

from prooftrace.hammer.building import NUMBER_TYPES
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.proposers.quoting import Template, nameable_variables, quotable_subterms
from prooftrace.hammer.shapes import (
    generalized,
    head_of,
    mentions_only,
    numeral_value,
    spine,
    type_name,
)
from prooftrace.hammer.tactics import UNDISCHARGE_ALL, Tactic
from prooftrace.hammer.theories import INT, LOGIC, NUM, NUMERALS, REAL
from prooftrace.hol.terms import Bound, Term, Var, is_free_in, sides, subterms
from prooftrace.hol.types import Type
from prooftrace.hol_light.described import Goal

_MAX_ASSUMPTIONS = 3
_MAX_INSTANCES = 12  # of one assumption
_SAMPLE_POINTS = (0, 1, 2, -1)  # for an identity of polynomials
_ARITHMETIC = LOGIC | NUM | INT | REAL | NUMERALS


def instantiations(goal: Goal, index: LemmaIndex) -> Iterator[Tactic]:
    quantified = [each for each in goal.assumptions if head_of(each) == "!"]
    quotable = [each for each in quantified if mentions_only(nameable_variables(goal), each)]
    for assumption in quotable[:_MAX_ASSUMPTIONS]:
        template = Template()
        take = "FIRST_X_ASSUM"
        if len(quantified) > 1:
            take = f"UNDISCH_TAC {template.slot(assumption)} THEN DISCH_THEN"
        if _is_definition(assumption):
            steps = f"UNDISCH_TAC {{0}} THEN DISCH_THEN(fun th -> {UNDISCHARGE_ALL}REWRITE_TAC[th])"
            yield Tactic("eliminate", steps, terms=(assumption,))
        if rows := _instances(assumption, goal, index):
            if len(rows[0]) == 1:
                use = f"(MP_TAC o C SPEC th) {template.listed([value for [value] in rows])}"
            else:
                use = f"(MP_TAC o C SPECL th) [{'; '.join(map(template.listed, rows))}]"
            yield Tactic("instantiate", f"{take}(fun th -> MAP_EVERY {use})", terms=template.terms)


def _is_definition(assumption: Term) -> bool:
    """Whether it reads `!x y. f x y = ...`, for a variable `f` that the right side has not."""
    left, right = sides(generalized(assumption)[1]) or (assumption, assumption)
    function, arguments = spine(left)
    is_general = bool(arguments) and all(type(each) is Bound for each in arguments)
    return type(function) is Var and is_general and not is_free_in(function, right)


def _instances(assumption: Term, goal: Goal, index: LemmaIndex) -> list[tuple[Term, ...]]:
    """Returns rows of values for the assumption's quantifiers, or for the first of them."""
    binders, body = generalized(assumption)
    others = [each for each in goal.terms if each is not assumption]
    calls = [part for part in quotable_subterms(goal, *others) if _is_call(part)]
    triggers = [part for part in subterms(body) if part.loose and _is_call(part)]
    if not triggers:
        points = [_sample_points(each.domain, index) for each in binders]
        return list(itertools.islice(itertools.product(*points), _MAX_INSTANCES))
    rows: dict[tuple[Term, ...], None] = {}
    columns: list[list[Term]] = [[] for _ in binders]
    for trigger, call in itertools.product(triggers, calls):
        (function, patterns), (called, arguments) = spine(trigger), spine(call)
        if function is called and len(patterns) == len(arguments):
            found: list[list[Term]] = [[] for _ in binders]
            for pattern, argument in zip(patterns, arguments, strict=True):
                for position, value in _solutions(pattern, argument, index):
                    if position < len(binders) and value.type is binders[-1 - position].domain:
                        found[-1 - position].append(value)
                        columns[-1 - position].append(value)
            rows |= dict.fromkeys(itertools.product(*found))
    known = [dict.fromkeys(each) for each in itertools.takewhile(bool, columns)]
    combined = rows or (itertools.product(*known) if known else ())
    return list(itertools.islice(combined, _MAX_INSTANCES))


def _is_call(term: Term) -> bool:
    """Whether it applies a function beyond logic and arithmetic."""
    return bool(spine(term)[1]) and head_of(term) not in _ARITHMETIC


def _solutions(pattern: Term, argument: Term, index: LemmaIndex) -> Iterator[tuple[int, Term]]:
    """Yields the index of a pattern's variable, with a value that may make it the argument.

    A recurrence for `u (n + 1)` is wanted at every number below the argument.
    """
    parts = spine(pattern)[1]
    if type(pattern) is Bound:
        yield pattern.index, argument
    elif head_of(pattern) in ("+", "SUC") and (number := numeral_value(argument)) is not None:
        for variable in [each for each in parts if type(each) is Bound]:
            for value in range(number if number <= _MAX_INSTANCES else 0):
                yield variable.index, index.builder.number(value, argument.type)
    elif head_of(pattern) and head_of(pattern) == head_of(argument):
        for own, other in zip(parts, spine(argument)[1], strict=False):
            yield from _solutions(own, other, index)


def _sample_points(ty: Type, index: LemmaIndex) -> Sequence[Term]:
    points = [each for each in _SAMPLE_POINTS if each >= 0 or type_name(ty) != "num"]
    is_number = type_name(ty) in NUMBER_TYPES
    return [index.builder.number(each, ty) for each in points] if is_number else []
