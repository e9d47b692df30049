"""Instantiates polymorphic lemmas at the types that may matter, since Z3 has no polymorphism."""

import functools
from collections.abc import Sequence

from prooftrace.hammer.theories import LOGIC
from prooftrace.hol.substitution import instantiate
from prooftrace.hol.terms import Const, Constant, Term, subterms
from prooftrace.hol.types import Type, TypeVariable, match_type, type_variables

_LEADING = 16  # The constants of so many lemmas count as the goal's.
_MAX_TYPINGS = 4  # of one lemma
_SPREADING_TYPINGS = 2  # So many instances of a leading lemma add types of interest,
_MAX_ADDED_TYPES = 2  # until a constant has so many.

_Typing = dict[TypeVariable, Type]
_Types = dict[Constant, dict[Type, None]]  # an ordered set of types for each constant


def monomorphize(goal: Sequence[Term], lemmas: Sequence[Term]) -> list[list[Term]]:
    """Returns the type instances of each lemma. `lemmas` must have the likeliest first."""
    types = _types_of_interest(goal, lemmas[:_LEADING])
    return [_instances(lemma, types) for lemma in lemmas]


def _types_of_interest(goal: Sequence[Term], leading: Sequence[Term]) -> _Types:
    """Returns the types at which each constant is of interest."""
    types: _Types = {}
    for constant in _constants(*goal):
        types.setdefault(constant.constant, {})[constant.type] = None
    for lemma in leading:
        for constant in _constants(*_instances(lemma, types)[:_SPREADING_TYPINGS]):
            known = types.setdefault(constant.constant, {})
            if len(known) < _MAX_ADDED_TYPES:
                known[constant.type] = None
    return types


def _instances(statement: Term, types: _Types) -> list[Term]:
    """Returns the instances of a statement whose constants have types of interest."""
    generic = _generic_constants(statement)
    if not generic:
        return [statement]
    typings: list[_Typing] = [{}]
    for constant in generic:
        wanted = types.get(constant.constant, ())
        wider: list[_Typing] = []
        for typing in typings:
            matches = [match for ty in wanted if (match := match_type(constant.type, ty, typing))]
            wider += matches or [typing]
        typings = wider[:_MAX_TYPINGS]
    return [_instance(statement, tuple(typing.items())) for typing in typings if typing]


@functools.lru_cache(maxsize=4096)
def _instance(statement: Term, typing: tuple[tuple[TypeVariable, Type], ...]) -> Term:
    return instantiate(dict(typing), [statement])[0]


@functools.lru_cache(maxsize=4096)
def _generic_constants(statement: Term) -> list[Const]:
    """Returns the polymorphic constants, those with the most type variables first."""
    generic = [constant for constant in _constants(statement) if constant.type.mask]
    return sorted(generic, key=lambda constant: -len(type_variables(constant.type)))


@functools.lru_cache(maxsize=4096)
def _constants(*terms: Term) -> list[Const]:
    return [p for p in subterms(*terms) if type(p) is Const and p.constant.name not in LOGIC]
