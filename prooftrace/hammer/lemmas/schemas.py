"""Lemmas with their quantifiers opened, so that their parts can be matched and instantiated."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from prooftrace.hammer.shapes import Bindings, bound_by, conjuncts, head_of, operands, spine
from prooftrace.hammer.theories import LOGIC, NUMERALS
from prooftrace.hol.substitution import body_at, instantiate, substitute
from prooftrace.hol.terms import Term, Var, free_variables, mk_var
from prooftrace.hol.types import Type, TypeVariable, match_type

_MAX_SCHEMAS = 4  # of one lemma
_MAX_TRIGGERS = 4


class Schema(NamedTuple):
    """One conjunct of a lemma, as `!variables. conditions ==> claim`."""

    variables: tuple[Var, ...]  # only those that come before any condition
    conditions: tuple[Term, ...]
    claim: Term
    triggers: tuple[Term, ...]  # the claim's atoms and their arguments, the largest first


@functools.lru_cache(maxsize=2**12)
def schemas_of(statement: Term) -> list[Schema]:
    schemas = []
    for part in list(conjuncts(statement))[:_MAX_SCHEMAS]:
        variables: list[Var] = []
        while binder := bound_by("!", part):
            # No goal has a variable of such a name.
            variables.append(mk_var(f"{binder.name} {len(variables)}", binder.domain))
            part = body_at(binder, variables[-1])
        conditions: list[Term] = []
        while pair := operands("==>", part):
            conditions += conjuncts(pair[0])
            part = pair[1]
        schemas.append(Schema(tuple(variables), tuple(conditions), part, _triggers(part)))
    return schemas


def _triggers(claim: Term) -> tuple[Term, ...]:
    found = []
    waiting = [claim]
    while waiting:
        term = waiting.pop()
        arguments = spine(term)[1]
        if head_of(term) not in LOGIC | NUMERALS | {""} and free_variables(term):
            found.append(term)
        waiting += arguments
    return tuple(sorted(dict.fromkeys(found), key=lambda term: -term.size)[:_MAX_TRIGGERS])


def merged(these: Bindings | None, those: Bindings | None) -> Bindings | None:
    """Returns both bindings together, or None if they disagree on a value or a type."""
    if these is None or those is None:
        return None
    if any(these.get(variable, value) is not value for variable, value in those.items()):
        return None
    both = these | those
    return None if _typing(both) is None else both


def instances(bindings: Bindings, terms: Sequence[Term], kept: Sequence[Var] = ()) -> list[Term]:
    """Returns the terms at these values, or none if a variable that is not `kept` has no value."""
    types = _typing(bindings)
    variables = [each for each in free_variables(*terms) if each not in kept]
    if types is None or any(x not in bindings or bindings[x].loose for x in variables):
        return []
    typed = [each for each in instantiate(types, variables) if type(each) is Var]
    values = {new: bindings[old] for old, new in zip(variables, typed, strict=True)}
    return substitute(values, instantiate(types, terms))


def _typing(bindings: Bindings) -> dict[TypeVariable, Type] | None:
    types: dict[TypeVariable, Type] | None = {}
    for variable, value in bindings.items():
        if type(variable) is Var and types is not None:
            types = match_type(variable.type, value.type, types)
    return types
