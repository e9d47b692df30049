"""The table that keeps one object for each type and term, so that equality is identity.

Weak references would double the cost of making a term. So the table holds its entries strongly,
and whenever it has doubled it drops those that nothing else refers to. Terms must be made from
one thread at a time.
"""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any, NoReturn, Self, TypeVar

TABLE: dict[object, Any] = {}

_SMALLEST_SWEEP = 200_000
_sweep_at = _SMALLEST_SWEEP
_kept = 0  # by the last sweep

Value = TypeVar("Value")


class Interned:
    """An immutable value that only its `mk_` function makes."""

    __slots__ = ()

    def __init__(self, *_: object) -> None:
        raise TypeError(f"make a {type(self).__name__} with its mk_ function")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("types and terms cannot be pickled: a copy would equal nothing")


def remember(key: object, value: Value) -> Value:
    TABLE[key] = value
    if len(TABLE) > _sweep_at:
        sweep()
    return value


@contextlib.contextmanager
def no_sweeps() -> Iterator[None]:
    """Put off sweeps during work that keeps nearly all its terms, where they would find nothing."""
    global _sweep_at
    if len(TABLE) > max(_SMALLEST_SWEEP, 2 * _kept):  # What earlier such work has left.
        sweep()
    _sweep_at = sys.maxsize
    try:
        yield
    finally:
        _sweep_at = max(_SMALLEST_SWEEP, 2 * len(TABLE))


def sweep() -> None:
    """Drop every entry that only the table refers to."""
    global _sweep_at, _kept
    probe = {None: object()}
    unused = sys.getrefcount(probe[None])
    keys = list(TABLE)
    while keys:  # Newest first, so that a term lets go of its parts before their turn comes.
        key = keys.pop()
        if sys.getrefcount(TABLE[key]) == unused:
            del TABLE[key]
    _kept = len(TABLE)
    _sweep_at = max(_SMALLEST_SWEEP, 2 * _kept)
