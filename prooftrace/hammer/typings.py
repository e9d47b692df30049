"""Z3 knows no polymorphism. So each lemma is given to it at the types that may matter."""

import functools
from collections.abc import Sequence

from prooftrace.hammer.shapes import LOGIC
from prooftrace.hol.substitution import instantiate
from prooftrace.hol.terms import Const, Constant, Term, subterms
from prooftrace.hol.types import Type, TypeVariable, match_type, type_variables

_LEADING = 16  # The constants of so many lemmas count as the goal's.
_TYPINGS = 4  # of one lemma

_Typing = dict[TypeVariable, Type]
_Types = dict[Constant, dict[Type, None]]


def typed_for(goal: Sequence[Term], lemmas: Sequence[Term]) -> list[list[Term]]:
    """The instances of each lemma. The likeliest lemmas come first."""
    types = _types_in(goal, lemmas[:_LEADING])
    return [_typed(lemma, types) for lemma in lemmas]


def _types_in(goal: Sequence[Term], leading: Sequence[Term]) -> _Types:
    """At which each constant is of interest."""
    types: _Types = {}
    for constant in _constants(*goal):
        types.setdefault(constant.constant, {})[constant.type] = None
    for lemma in leading:
        for constant in _constants(*_typed(lemma, types)[:2]):
            if len(known := types.setdefault(constant.constant, {})) < 2:
                known[constant.type] = None
    return types


def _typed(statement: Term, types: _Types) -> list[Term]:
    """Its instances whose constants have types of interest."""
    if not (generic := _generic_constants(statement)):
        return [statement]
    typings: list[_Typing] = [{}]
    for constant in generic:
        wanted = types.get(constant.constant, ())
        wider: list[_Typing] = []
        for typing in typings:
            matches = [match for ty in wanted if (match := match_type(constant.type, ty, typing))]
            wider += matches or [typing]
        typings = wider[:_TYPINGS]
    return [_instance(statement, tuple(typing.items())) for typing in typings if typing]


@functools.lru_cache(maxsize=4096)
def _instance(statement: Term, typing: tuple[tuple[TypeVariable, Type], ...]) -> Term:
    return instantiate(dict(typing), [statement])[0]


@functools.lru_cache(maxsize=4096)
def _generic_constants(statement: Term) -> list[Const]:
    """First those that settle most."""
    generic = [constant for constant in _constants(statement) if constant.type.mask]
    return sorted(generic, key=lambda constant: -len(type_variables(constant.type)))


@functools.lru_cache(maxsize=4096)
def _constants(*terms: Term) -> list[Const]:
    return [p for p in subterms(*terms) if type(p) is Const and p.constant.name not in LOGIC]
