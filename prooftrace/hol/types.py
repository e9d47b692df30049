"""Types: variables, and operators applied to types."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

from prooftrace.hol.interning import TABLE, Interned, remember
from prooftrace.hol.limits import MAX_DEPTH, LimitError, LogicError, any_depth

TYPE_VARIABLE_BITS = 12
_bits = itertools.cycle([1 << bit for bit in range(TYPE_VARIABLE_BITS)])


@dataclass(frozen=True, eq=False, slots=True)
class TypeOperator:
    """A type constructor. Two theories' operators differ even if their names agree."""

    name: str
    arity: int


class Type(Interned):
    """A type variable, or an operator applied to types.

    `mask` has the bit of every variable inside. Variables share bits, so it only rules one out.
    """

    __slots__ = ("depth", "mask")
    depth: int
    mask: int


class TypeVariable(Type):
    """A type such as `A`, which INST_TYPE may replace."""

    __slots__ = ("name",)
    name: str


class TypeApplication(Type):
    """An operator with its arguments, such as `bool` or `A->bool`."""

    __slots__ = ("arguments", "operator")
    operator: TypeOperator
    arguments: tuple[Type, ...]


def mk_vartype(name: str) -> TypeVariable:
    made: TypeVariable | None = TABLE.get(name)
    if made is None:
        made = object.__new__(TypeVariable)
        made.name, made.depth, made.mask = name, 1, next(_bits)
        remember(name, made)
    return made


def mk_type(operator: TypeOperator, *arguments: Type) -> TypeApplication:
    key = (operator, arguments)
    made: TypeApplication | None = TABLE.get(key)
    if made is None:
        if len(arguments) != operator.arity:
            raise LogicError(
                f"type {operator.name} takes {operator.arity} arguments, not {len(arguments)}"
            )
        made = object.__new__(TypeApplication)
        made.operator, made.arguments, made.depth, made.mask = operator, arguments, 1, 0
        for argument in arguments:
            made.depth = max(made.depth, argument.depth + 1)
            made.mask |= argument.mask
        if made.depth > MAX_DEPTH:
            raise LimitError(f"a type is nested more than {MAX_DEPTH:,} deep")
        remember(key, made)
    return made


FUN = TypeOperator("fun", 2)
BOOL = mk_type(TypeOperator("bool", 0))


def mk_fun(domain: Type, result: Type) -> TypeApplication:
    return mk_type(FUN, domain, result)


def domain_of(ty: Type) -> Type | None:
    """Return the argument type of a function type, or None for any other type."""
    return ty.arguments[0] if type(ty) is TypeApplication and ty.operator is FUN else None


def type_variables(*types: Type) -> set[TypeVariable]:
    seen, stack = set(types), list(types)
    while stack:
        ty = stack.pop()
        if ty.mask and isinstance(ty, TypeApplication):
            stack += [argument for argument in ty.arguments if argument not in seen]
            seen.update(ty.arguments)
    return {ty for ty in seen if isinstance(ty, TypeVariable)}


def match_type(
    generic: Type, ty: Type, known: dict[TypeVariable, Type] | None = None
) -> dict[TypeVariable, Type] | None:
    """Extend a copy of `known` to the substitution that turns `generic` into `ty`, if any does."""
    bindings = known.copy() if known else {}
    seen: dict[Type, Type] = {}
    stack = [(generic, ty)]
    while stack:
        pattern, actual = stack.pop()
        if type(pattern) is TypeVariable:
            if bindings.setdefault(pattern, actual) is not actual:
                return None
        elif not pattern.mask:
            if pattern is not actual:
                return None
        elif pattern in seen:
            if seen[pattern] is not actual:
                return None
        else:
            assert type(pattern) is TypeApplication
            if type(actual) is not TypeApplication or actual.operator is not pattern.operator:
                return None
            seen[pattern] = actual
            stack += zip(pattern.arguments, actual.arguments, strict=True)
    return bindings


def is_instance(ty: Type, generic: Type) -> bool:
    return ty is generic or type(generic) is TypeVariable or match_type(generic, ty) is not None


class TypeInstantiation:
    """Substitutes types for type variables, visiting each shared part once."""

    def __init__(self, replacements: Mapping[TypeVariable, Type]) -> None:
        self.mask = 0
        self._done: dict[Type, Type] = {}
        for variable, replacement in replacements.items():
            self.mask |= variable.mask
            self._done[variable] = replacement

    @any_depth
    def of(self, ty: Type) -> Type:
        return self._done.get(ty) or self._visit(ty)

    def _visit(self, ty: Type) -> Type:
        if ty not in self._done:
            if not ty.mask & self.mask or not isinstance(ty, TypeApplication):
                return ty
            self._done[ty] = mk_type(ty.operator, *[self._visit(part) for part in ty.arguments])
        return self._done[ty]
