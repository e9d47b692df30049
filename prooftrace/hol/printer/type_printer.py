"""Prints types in HOL Light's notation."""

from decimal import Decimal

from prooftrace.hol.limits import any_depth
from prooftrace.hol.printer.syntax import ELIDED
from prooftrace.hol.types import Type, TypeApplication, TypeVariable

_MAX_TYPE_NODES = 1_000
_CHARACTERS_PER_NODE = 32  # A longer name counts as several nodes.
_MAX_FINITE_SIZE = 2**128

# Each operator's symbol and precedence, then the precedences of its left and right contexts.
_TYPE_INFIXES = {
    "fun": ("->", 0, 1, 0),
    "sum": ("+", 2, 3, 2),
    "prod": ("#", 4, 5, 4),
    "cart": ("^", 6, 6, 7),
}


@any_depth
def show_type(ty: Type, concise: bool = False) -> str:
    """Write a type. If `concise`, that is `A list` where HOL Light prints `(A)list`."""
    budget = _MAX_TYPE_NODES

    def show(ty: Type, context: int) -> str:
        nonlocal budget
        assert isinstance(ty, TypeVariable | TypeApplication)
        name = ty.name if isinstance(ty, TypeVariable) else ty.operator.name
        budget -= 1 + len(name) // _CHARACTERS_PER_NODE
        if budget < 0:
            return ELIDED
        if isinstance(ty, TypeVariable):
            return name
        arguments = ty.arguments
        if size := _finite_size(ty):
            return digits(size)
        if name in _TYPE_INFIXES and len(arguments) == 2:
            symbol, precedence, left, right = _TYPE_INFIXES[name]
            text = show(arguments[0], left) + symbol + show(arguments[1], right)
            return bracketed(text, context > precedence)
        inside = ",".join([show(part, 0) for part in arguments])
        if concise and inside.replace(" ", "_").isidentifier():
            return f"{inside} {name}"
        return bracketed(inside, bool(arguments)) + name

    return show(ty, 0)


def _finite_size(ty: Type) -> int | None:
    """Return the number that a type such as `((1)tybit0)tybit1` spells, or None."""
    low = 0
    weight = 1
    while isinstance(ty, TypeApplication) and weight < _MAX_FINITE_SIZE:
        if ty.operator.name == "1" and not ty.arguments:
            return low + weight
        if ty.operator.name not in ("tybit0", "tybit1") or len(ty.arguments) != 1:
            break
        if ty.operator.name == "tybit1":
            low += weight
        weight *= 2
        ty = ty.arguments[0]
    return None


def digits(number: int) -> str:
    return str(Decimal(number))  # str() refuses an integer of more than 4,300 digits.


def bracketed(text: str, needed: bool) -> str:
    return f"({text})" if needed else text
