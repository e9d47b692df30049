"""What the core's constants of logic, arithmetic and finite sets compute, on Python's values.

A number is an int or a Fraction, a finite set a frozenset, and a function a callable. A value of a
datatype is a tuple: its constructor's name, and then its arguments.
"""

import functools
import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

Value = Any

MAX_ELEMENTS = 2500
"""The most values that a bounded variable may range over."""

_MAX_BITS = 200_000  # of a power or a factorial
_MAX_PRIME = 10**7


class NoValueError(Exception):
    """A term's value is unspecified, is not computable, or would take too much work."""


def call(function: Value, argument: Value) -> Value:
    """Applies a function. A finite set is a predicate too."""
    return argument in function if type(function) is frozenset else function(argument)


def elements(value: Value) -> frozenset[Value]:
    """Returns a set's elements, if it is known to be finite."""
    if type(value) is frozenset:
        return value
    if isinstance(value, Comprehension):
        return value.listed()
    raise NoValueError


class Comprehension:
    """The value of `{x | P x}`: a predicate, whose elements can be listed if `P` bounds them."""

    def __init__(
        self, holds: Callable[[Value], bool], listed: Callable[[], frozenset[Value]]
    ) -> None:
        self._holds = holds
        self.listed = functools.cache(listed)

    def __call__(self, element: Value) -> bool:
        return self._holds(element)


def numbers_between(first: int, last: int) -> range:
    if last - first >= MAX_ELEMENTS:
        raise NoValueError
    return range(first, last + 1)


def _power(base: int | Fraction, exponent: int) -> int | Fraction:
    if exponent * (max(abs(base.numerator), base.denominator).bit_length() - 1) > _MAX_BITS:
        raise NoValueError
    return base**exponent


def _factorial(number: int) -> int:
    if number * number.bit_length() > _MAX_BITS:
        raise NoValueError
    return math.factorial(number)


def _remainder(dividend: int, divisor: int) -> int:
    return dividend % abs(divisor) if divisor else dividend


def _quotient(dividend: int, divisor: int) -> int:
    return (dividend - _remainder(dividend, divisor)) // divisor if divisor else 0


def _is_prime(number: int) -> bool:
    if number > _MAX_PRIME:
        raise NoValueError
    return number > 1 and all(number % each for each in range(2, math.isqrt(number) + 1))


def _root(square: int | Fraction) -> Fraction:
    """Returns a rational square root. HOL Light's `sqrt` is an odd function."""
    root = Fraction(math.isqrt(abs(square.numerator)), math.isqrt(square.denominator))
    if root * root != abs(square):
        raise NoValueError
    return root if square >= 0 else -root


def _natural(number: int) -> int:
    if number < 0:
        raise NoValueError
    return number


def _total(values: Value, function: Value) -> Value:
    return sum(call(function, each) for each in elements(values))


def _curried_congruence(modulus: int) -> Value:
    return lambda left: lambda right: _remainder(left - right, modulus) == 0


_ORDERED_RING: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "pow": _power,
    "abs": abs,
    "max": max,
    "min": min,
    "le": operator.le,
    "lt": operator.lt,
    "ge": operator.ge,
    "gt": operator.gt,
    "of_num": lambda number: number,
    "sgn": lambda number: (number > 0) - (number < 0),
}
_DIVISIBILITY: dict[str, Callable[..., Value]] = {
    "divides": lambda divisor, dividend: _remainder(dividend, divisor) == 0,
    "coprime": lambda pair: math.gcd(*pair[1:]) == 1,
    "gcd": lambda pair: math.gcd(*pair[1:]),
    "lcm": lambda pair: math.lcm(*pair[1:]),
    "mod": _curried_congruence,
}

PRIMITIVES: dict[str, Callable[..., Value]] = {
    "T": lambda: True,
    "F": lambda: False,
    "~": operator.not_,
    "SUC": lambda number: number + 1,
    "PRE": lambda number: max(0, number - 1),
    "+": operator.add,
    "-": lambda left, right: max(0, left - right),
    "*": operator.mul,
    "EXP": _power,
    "DIV": _quotient,
    "MOD": _remainder,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "MAX": max,
    "MIN": min,
    "EVEN": lambda number: number % 2 == 0,
    "ODD": lambda number: number % 2 == 1,
    "FACT": _factorial,
    "prime": _is_prime,
    **{f"{ty}_{name}": each for ty in ("int", "real") for name, each in _ORDERED_RING.items()},
    **{f"{ty}_{name}": each for ty in ("num", "int") for name, each in _DIVISIBILITY.items()},
    "div": _quotient,
    "rem": _remainder,
    "real_inv": lambda number: 1 / Fraction(number) if number else 0,
    "real_div": lambda left, right: left / Fraction(right) if right else 0,
    "DECIMAL": lambda left, right: Fraction(left, right) if right else 0,
    "sqrt": _root,
    "real_of_int": lambda number: number,
    "num_of_int": _natural,
    "==": lambda left, right: lambda relation: call(call(relation, left), right),
    "FST": lambda pair: pair[1],
    "SND": lambda pair: pair[2],
    "LET": call,
    "LET_END": lambda value: value,
    "IN": lambda element, values: call(values, element),
    "EMPTY": frozenset,
    "INSERT": lambda element, values: elements(values) | {element},
    "DELETE": lambda values, element: elements(values) - {element},
    "UNION": lambda left, right: elements(left) | elements(right),
    "INTER": lambda left, right: frozenset(x for x in elements(left) if call(right, x)),
    "DIFF": lambda left, right: frozenset(x for x in elements(left) if not call(right, x)),
    "IMAGE": lambda function, values: frozenset(call(function, x) for x in elements(values)),
    "SUBSET": lambda left, right: all(call(right, x) for x in elements(left)),
    "FINITE": lambda values: elements(values) is not None,
    "CARD": lambda values: len(elements(values)),
    "..": lambda first, last: frozenset(numbers_between(first, last)),
    "nsum": _total,
    "isum": _total,
    "sum": _total,
}
"""Each function takes all its constant's arguments, but for those of a set or a relation."""

_TAKE_NONE = {"T", "F", "EMPTY"}
_TAKE_ONE = {
    *"~ SUC PRE EVEN ODD FACT prime real_inv sqrt real_of_int num_of_int".split(),  # noqa: SIM905
    *"FST SND LET_END FINITE CARD".split(),  # noqa: SIM905
    *(f"{ty}_{name}" for ty in ("int", "real") for name in ("neg", "abs", "of_num", "sgn")),
    *(f"{ty}_{name}" for ty in ("num", "int") for name in ("coprime", "gcd", "lcm", "mod")),
}


def arity_of(name: str) -> int:
    """Returns the number of arguments that a primitive's function takes."""
    if name in _TAKE_NONE:
        return 0
    return 1 if name in _TAKE_ONE else 2
