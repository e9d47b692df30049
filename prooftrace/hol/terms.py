"""Terms, well typed by construction.

A bound variable is an index that counts the binders above it, and each term exists once. So two
terms are equal up to the names of bound variables exactly when they are the same object, and no
substitution can capture.
"""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from prooftrace.hol.interning import TABLE, Interned, remember
from prooftrace.hol.limits import MAX_DEPTH, LimitError, LogicError
from prooftrace.hol.types import (
    BOOL,
    FUN,
    TYPE_VARIABLE_BITS,
    Type,
    TypeApplication,
    TypeVariable,
    is_instance,
    mk_fun,
    mk_vartype,
    type_variables,
)

MAX_LOOSE = 1_000
"""The most variables of enclosing binders that one subterm may mention."""

_MAX_SIZE = 2**59
_MASK_BITS = 60
_bits = itertools.cycle([1 << bit for bit in range(TYPE_VARIABLE_BITS, _MASK_BITS)])

Loose = frozenset[tuple[int, Type]]
_CLOSED: Loose = frozenset()


@dataclass(frozen=True, eq=False, slots=True)
class Constant:
    """A declared constant. Two theories' constants differ even if their names agree."""

    name: str
    generic_type: Type


class Term(Interned):
    """A variable, a constant, an application or an abstraction.

    size:  nodes when written out as a tree, capped at 2**59
    mask:  the bits of its free variables and type variables; bits are shared, so it only rules out
    loose: index and type of each variable that is bound outside it; empty in a whole term
    """

    __slots__ = ("depth", "loose", "mask", "size", "type")
    type: Type
    size: int
    depth: int
    mask: int
    loose: Loose


class Var(Term):
    """A free variable. One name at two types is two variables. `bit` is its own bit in a mask."""

    __slots__ = ("bit", "name")
    name: str
    bit: int


class Bound(Term):
    """A bound variable, as a de Bruijn index: 0 is that of the nearest binder."""

    __slots__ = ("index",)
    index: int


class Const(Term):
    """A constant at one instance of its generic type."""

    __slots__ = ("constant",)
    constant: Constant


class Comb(Term):
    """A function applied to an argument."""

    __slots__ = ("argument", "function")
    function: Term
    argument: Term


class Abs(Term):
    """A lambda abstraction. `name` is what its variable was first called, and is only printed."""

    __slots__ = ("body", "domain", "name")
    name: str
    domain: Type
    body: Term


def _fill_leaf(leaf: Term, ty: Type) -> None:
    leaf.type, leaf.size, leaf.depth, leaf.mask, leaf.loose = ty, 1, 1, ty.mask, _CLOSED


def mk_var(name: str, ty: Type) -> Var:
    made: Var | None = TABLE.get((name, ty))
    if made is None:
        made = object.__new__(Var)
        _fill_leaf(made, ty)
        made.name, made.bit = name, next(_bits)
        made.mask |= made.bit
        remember((name, ty), made)
    return made


def mk_bound(index: int, ty: Type) -> Bound:
    made: Bound | None = TABLE.get((index, ty))
    if made is None:
        if not 0 <= index < MAX_DEPTH:
            raise LogicError(f"a bound variable has the index {index}")
        made = object.__new__(Bound)
        _fill_leaf(made, ty)
        made.index, made.loose = index, frozenset([(index, ty)])
        remember((index, ty), made)
    return made


def mk_const(constant: Constant, ty: Type) -> Const:
    made: Const | None = TABLE.get((constant, ty))
    if made is None:
        if not is_instance(ty, constant.generic_type):
            raise LogicError(f"{constant.name} is used at a type that is no instance of its own")
        made = object.__new__(Const)
        _fill_leaf(made, ty)
        made.constant = constant
        remember((constant, ty), made)
    return made


def mk_comb(function: Term, argument: Term) -> Comb:
    key = (function, argument)
    made: Comb | None = TABLE.get(key)
    if made is None:
        ty = function.type
        if type(ty) is not TypeApplication or ty.operator is not FUN:
            raise LogicError("ill-typed term: what is applied is not a function")
        if ty.arguments[0] is not argument.type:
            raise LogicError("ill-typed term: the argument does not have the function's domain")
        depth = function.depth if function.depth > argument.depth else argument.depth
        if depth >= MAX_DEPTH:
            raise LimitError(f"a term is nested more than {MAX_DEPTH:,} deep")
        size = function.size + argument.size + 1
        made = object.__new__(Comb)
        made.function, made.argument, made.type = function, argument, ty.arguments[1]
        made.depth, made.size = depth + 1, size if size < _MAX_SIZE else _MAX_SIZE
        made.mask = function.mask | argument.mask
        left, right = function.loose, argument.loose
        made.loose = _joined(left, right) if left and right else left or right
        remember(key, made)
    return made


def mk_binder(name: str, domain: Type, body: Term) -> Abs:
    """Make the abstraction that binds index 0 of `body`. To bind a free variable, use `mk_abs`."""
    key = (domain, body)
    made: Abs | None = TABLE.get(key)
    if made is None:
        if body.depth >= MAX_DEPTH:
            raise LimitError(f"a term is nested more than {MAX_DEPTH:,} deep")
        made = object.__new__(Abs)
        made.name, made.domain, made.body = name, domain, body
        made.type, made.loose = mk_fun(domain, body.type), _outside(body.loose, domain)
        made.depth, made.size, made.mask = body.depth + 1, body.size + 1, body.mask | domain.mask
        remember(key, made)
    return made


@functools.lru_cache(maxsize=4096)
def _joined(left: Loose, right: Loose) -> Loose:
    both = left | right
    if len(both) > MAX_LOOSE:
        raise LimitError(f"a subterm mentions more than {MAX_LOOSE:,} enclosing binders")
    return both


@functools.lru_cache(maxsize=4096)
def _outside(loose: Loose, domain: Type) -> Loose:
    if any(index == 0 and ty is not domain for index, ty in loose):
        raise LogicError("ill-typed term: a bound variable does not have its binder's type")
    return frozenset([(index - 1, ty) for index, ty in loose if index]) or _CLOSED


EQUALS = Constant("=", mk_fun(mk_vartype("A"), mk_fun(mk_vartype("A"), BOOL)))


@functools.lru_cache(maxsize=4096)
def _equals_at(ty: Type) -> Const:
    return mk_const(EQUALS, mk_fun(ty, mk_fun(ty, BOOL)))


def mk_eq(left: Term, right: Term) -> Comb:
    return mk_comb(mk_comb(_equals_at(left.type), left), right)


def sides(term: Term) -> tuple[Term, Term] | None:
    """Return the two sides of an equation, or None for any other term."""
    if type(term) is Comb and type(partial := term.function) is Comb:
        head = partial.function
        if type(head) is Const and head.constant is EQUALS:
            return partial.argument, term.argument
    return None


def subterms(*terms: Term, mask: int | None = None) -> Iterator[Term]:
    """Yield each distinct subterm once, leaving out those that have no bit of `mask`."""
    seen: set[Term] = set()
    stack = list(reversed(terms))
    while stack:
        term = stack.pop()
        if term not in seen and (mask is None or term.mask & mask):
            seen.add(term)
            yield term
            if type(term) is Comb:
                stack += (term.argument, term.function)
            elif type(term) is Abs:
                stack.append(term.body)


def free_variables(*terms: Term) -> list[Var]:
    """Return the free variables in the order of their first occurrences."""
    return [term for term in subterms(*terms, mask=-1 << TYPE_VARIABLE_BITS) if type(term) is Var]


def is_free_in(variable: Var, *terms: Term) -> bool:
    return variable in subterms(*terms, mask=variable.bit)


def type_variables_in(term: Term) -> set[TypeVariable]:
    return type_variables(*{part.type for part in subterms(term)})
