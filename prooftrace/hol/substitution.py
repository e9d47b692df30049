"""Replacing variables in terms. Each function visits a shared subterm once."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from prooftrace.hol.limits import any_depth
from prooftrace.hol.terms import (
    Abs,
    Bound,
    Comb,
    Const,
    Term,
    Var,
    is_free_in,
    mk_binder,
    mk_bound,
    mk_comb,
    mk_const,
    mk_var,
)
from prooftrace.hol.types import Type, TypeInstantiation, TypeVariable

_kept: dict[object, dict[Any, Term]] | None = None


@contextlib.contextmanager
def keeping_results() -> Iterator[None]:
    """Cache results, for work such as a search that makes the same replacements in many terms."""
    global _kept
    outer, _kept = _kept, {}
    try:
        yield
    finally:
        _kept = outer


def _done(replaced: Var | Mapping[Any, Any]) -> dict[Any, Term]:
    """Return the cached results of binding this variable, or of making these replacements."""
    if _kept is None:
        return {}
    return _kept.setdefault(
        replaced if isinstance(replaced, Var) else frozenset(replaced.items()), {}
    )


@any_depth
def mk_abs(variable: Var, body: Term) -> Abs:
    r"""Make `\variable. body`."""
    return mk_binder(variable.name, variable.type, _bind(body, variable, 0, _done(variable)))


def _bind(term: Term, variable: Var, index: int, done: dict[tuple[Term, int], Term]) -> Term:
    if not term.mask & variable.bit:
        return term
    result = done.get((term, index))
    if result is None:
        if type(term) is Comb:
            result = mk_comb(
                _bind(term.function, variable, index, done),
                _bind(term.argument, variable, index, done),
            )
        elif type(term) is Abs:
            result = mk_binder(term.name, term.domain, _bind(term.body, variable, index + 1, done))
        else:
            result = mk_bound(index, term.type) if term is variable else term
        done[term, index] = result
    return result


def primed(variable: Var, is_taken: Callable[[Var], bool]) -> Var:
    """Add primes to the variable's name until it is not taken."""
    while is_taken(variable):
        variable = mk_var(variable.name + "'", variable.type)
    return variable


def unused_variable(abstraction: Abs) -> Var:
    """Return the abstraction's own variable, with primes until it is not free there."""
    own = mk_var(abstraction.name, abstraction.domain)
    return primed(own, lambda variable: is_free_in(variable, abstraction))


@any_depth
def body_at(abstraction: Abs, value: Term) -> Term:
    """Return the body of a whole abstraction, with the whole term `value` for its variable."""
    return _open(abstraction.body, value, 0, {})


def _open(term: Term, value: Term, index: int, done: dict[tuple[Term, int], Term]) -> Term:
    if (index, value.type) not in term.loose:
        return term
    result = done.get((term, index))
    if result is None:
        if type(term) is Comb:
            result = mk_comb(
                _open(term.function, value, index, done), _open(term.argument, value, index, done)
            )
        elif type(term) is Abs:
            result = mk_binder(term.name, term.domain, _open(term.body, value, index + 1, done))
        else:
            result = value
        done[term, index] = result
    return result


@any_depth
def substitute(replacements: Mapping[Var, Term], terms: Sequence[Term]) -> list[Term]:
    """Replace free variables by whole terms of their types, all at once."""
    mask, done = 0, _done(replacements)
    for variable, replacement in replacements.items():
        mask |= variable.bit
        done[variable] = replacement
    return [_substitute(term, mask, done) for term in terms]


def _substitute(term: Term, mask: int, done: dict[Term, Term]) -> Term:
    if not term.mask & mask:
        return term
    result = done.get(term)
    if result is None:
        if type(term) is Comb:
            result = mk_comb(
                _substitute(term.function, mask, done), _substitute(term.argument, mask, done)
            )
        elif type(term) is Abs:
            result = mk_binder(term.name, term.domain, _substitute(term.body, mask, done))
        else:
            return term
        done[term] = result
    return result


@any_depth
def instantiate(replacements: Mapping[TypeVariable, Type], terms: Sequence[Term]) -> list[Term]:
    """Replace type variables by types, all at once."""
    types, done = TypeInstantiation(replacements), _done(replacements)
    return [_instantiate(term, types, done) for term in terms]


def _instantiate(term: Term, types: TypeInstantiation, done: dict[Term, Term]) -> Term:
    if not term.mask & types.mask:
        return term
    result = done.get(term)
    if result is None:
        if type(term) is Comb:
            result = mk_comb(
                _instantiate(term.function, types, done), _instantiate(term.argument, types, done)
            )
        elif type(term) is Abs:
            body = _instantiate(term.body, types, done)
            result = mk_binder(term.name, types.of(term.domain), body)
        elif type(term) is Const:
            result = mk_const(term.constant, types.of(term.type))
        elif type(term) is Var:
            result = mk_var(term.name, types.of(term.type))
        else:
            assert type(term) is Bound
            result = mk_bound(term.index, types.of(term.type))
        done[term] = result
    return result
