"""Lists the small values of a type, and writes a value as a term."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction

from prooftrace.hammer.building import NUMBER_TYPES, applied_to, fresh_variable
from prooftrace.hammer.evaluation.primitives import NoValueError, Value, elements
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.shapes import is_set, type_name
from prooftrace.hol.substitution import mk_abs
from prooftrace.hol.terms import Const, Term, mk_const, mk_eq
from prooftrace.hol.types import (
    BOOL,
    Type,
    TypeApplication,
    TypeInstantiation,
    domain_of,
    match_type,
)

_MAX_SIZE = 12  # of a small value,
_MAX_NUMBER = 200  # unless it is a number
_MAX_OF_ONE_SIZE = 60
_MAX_FINITE = 32  # values of a type that is enumerated whole


class Table(tuple[Value, ...]):
    """A function that is constant, `(value,)`, or so but for a point: `(value, point, other)`."""

    __slots__ = ()

    def __call__(self, argument: Value) -> Value:
        default, *exception = self
        return exception[1] if exception and exception[0] == argument else default


def identity(value: Value) -> Value:
    return value


class Values:
    """The values of one library's types. A value's size is about the length of its term."""

    def __init__(self, index: LemmaIndex) -> None:
        self._index = index
        self._build = index.builder
        self.of_size = functools.cache(self._of_size)

    def argument_types(self, ty: Type) -> list[Type]:
        """Returns the types of all the arguments that a function of this type takes."""
        types = []
        while type(ty) is TypeApplication and domain_of(ty):
            domain, ty = ty.arguments
            types.append(domain)
        return types

    def smallest(self, ty: Type, count: int) -> list[Value]:
        """Returns up to `count` values of a type, the smallest first."""
        return [values[0] for values in itertools.islice(self.tuples([ty]), count)]

    def all(self, ty: Type) -> list[Value]:
        """Returns every value of a type with few. It raises NoValueError for any other."""
        values = self.smallest(ty, _MAX_FINITE + 1) if self._is_finite(ty, ()) else []
        if not 0 < len(values) <= _MAX_FINITE:
            raise NoValueError
        return values

    def tuples(self, types: Sequence[Type]) -> Iterator[tuple[Value, ...]]:
        """Yields a value for each type, in the order of their total size."""
        if not all(any(self.of_size(ty, size) for size in range(_MAX_SIZE)) for ty in types):
            return
        for size in range(sum(map(_largest_size, types)) + 1):
            yield from self._tuples_of_size(types, size)

    def _tuples_of_size(self, types: Sequence[Type], size: int) -> Iterator[tuple[Value, ...]]:
        if not types:
            yield from [()] if size == 0 else []
            return
        largest = _largest_size(types[0])
        least = max(0, size - sum(map(_largest_size, types[1:])))
        for own in range(least, min(size, largest) + 1):
            if values := self.of_size(types[0], own):
                for others in self._tuples_of_size(types[1:], size - own):
                    yield from ((value, *others) for value in values)

    def _of_size(self, ty: Type, size: int) -> list[Value]:
        return list(itertools.islice(self._generate(ty, size), _MAX_OF_ONE_SIZE))

    def _generate(self, ty: Type, size: int) -> Iterator[Value]:
        name = type_name(ty)
        if ty is BOOL:
            yield from [False, True][size : size + 1]
        elif name in NUMBER_TYPES:
            yield size
            yield from [-size] if size and name != "num" else []
            for denominator in range(2, size + 1) if name == "real" else ():
                fraction = Fraction(size + 1 - denominator, denominator)
                yield from [fraction, -fraction] if fraction.denominator == denominator else []
        elif is_set(ty):
            yield from self._sets(self.argument_types(ty)[0], size)
        elif type(ty) is TypeApplication and name == "fun":
            domain, result = ty.arguments
            yield from [identity] if size == 1 and domain is result else []
            yield from (Table([value]) for value in self.of_size(result, size))
            if size and not has_functions(domain):
                tables = self._tuples_of_size([result, domain, result], size - 1)
                yield from (Table(each) for each in tables if each[0] != each[2])
        else:
            for constructor in self._constructors(ty):
                types = self.argument_types(constructor.type)
                own = 1 if types and name != "prod" else 0
                for parts in self._tuples_of_size(types, size - own) if size >= own else ():
                    yield (constructor.constant.name, *parts)

    def _sets(self, ty: Type, size: int) -> Iterator[Value]:
        """Yields the sets whose largest element is the `size`-th of its type."""
        if size == 0:
            yield frozenset()
        elif not has_functions(ty) and len(values := self.smallest(ty, size)) == size:
            *smaller, largest = values
            for count in range(size):
                for others in itertools.combinations(smaller, count):
                    yield frozenset([*others, largest])

    def _constructors(self, ty: Type) -> list[Const]:
        """Returns a datatype's constructors at this type. Any other type has none."""
        constructors = []
        for constant in self._index.constructors_of(type_name(ty)):
            generic = result = constant.generic_type
            while type(result) is TypeApplication and domain_of(result):
                result = result.arguments[1]
            types = match_type(result, ty) or {}
            constructors.append(mk_const(constant, TypeInstantiation(types).of(generic)))
        return constructors

    def _is_finite(self, ty: Type, enclosing: tuple[Type, ...]) -> bool:
        constructors = [] if ty in enclosing or type_name(ty) == "num" else self._constructors(ty)
        types = [part for each in constructors for part in self.argument_types(each.type)]
        is_built = bool(constructors) and all(self._is_finite(t, (*enclosing, ty)) for t in types)
        return ty is BOOL or is_built

    def term(self, value: Value, ty: Type) -> Term:
        """Writes a value as a term. It raises NoValueError for a function that it did not make."""
        build = self._build
        if ty is BOOL:
            return build.applied("T" if value else "F", BOOL)
        if type_name(ty) in NUMBER_TYPES:
            return build.number(value, ty)
        if type(ty) is TypeApplication and type_name(ty) == "fun":
            return self._function_term(value, ty)
        for constructor in self._constructors(ty):
            if constructor.constant.name == value[0]:
                types = self.argument_types(constructor.type)
                return applied_to(constructor, map(self.term, value[1:], types))
        raise NoValueError

    def _function_term(self, value: Value, ty: TypeApplication) -> Term:
        build = self._build
        domain, result = ty.arguments
        if result is BOOL:
            listed = build.applied("EMPTY", ty)
            for element in sorted(elements(value), reverse=True):
                listed = build.applied("INSERT", ty, self.term(element, domain), listed)
            return listed
        variable = fresh_variable("x", domain)
        if value is identity:
            return mk_abs(variable, variable)
        if type(value) is not Table:
            raise NoValueError
        body = self.term(value[0], result)
        if len(value) > 1:
            test = mk_eq(variable, self.term(value[1], domain))
            body = build.applied("COND", result, test, self.term(value[2], result), body)
        return mk_abs(variable, body)


def _largest_size(ty: Type) -> int:
    if type_name(ty) in NUMBER_TYPES:
        return _MAX_NUMBER
    return 1 if ty is BOOL else _MAX_SIZE


@functools.lru_cache(maxsize=1024)
def has_functions(ty: Type) -> bool:
    """Whether a value of the type may hold a function, which cannot be compared."""
    if type(ty) is not TypeApplication:
        return False
    return type_name(ty) == "fun" or any(map(has_functions, ty.arguments))
