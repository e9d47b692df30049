"""The errors that the logic raises, and how deep a term may be."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

MAX_DEPTH = 100_000
"""The deepest nesting of a term or a type."""

_FRAMES_PER_LEVEL = 8

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class LogicError(ValueError):
    """A type, term or inference that the logic does not allow."""


class LimitError(LogicError):
    """A type or term that the logic may allow, but that is past one of our limits."""


def any_depth(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let a recursive function, which must be safe to call again, reach MAX_DEPTH.

    From Python 3.11 on, a call from Python to Python takes no C stack, so a high recursion
    limit is safe as long as the recursion passes through no generator and no builtin. The limit
    is raised only for the rare call that needs it: it also guards C code, such as json's.
    """

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except RecursionError:
            pass
        limit = sys.getrecursionlimit()
        # On the last frame the limit could not be put back. There this raises, to an outer call.
        sys.setrecursionlimit(limit)
        sys.setrecursionlimit(limit + _FRAMES_PER_LEVEL * MAX_DEPTH)
        try:
            return function(*args, **kwargs)
        except RecursionError:
            raise LimitError(f"nested more than {MAX_DEPTH:,} deep") from None
        finally:
            sys.setrecursionlimit(limit)

    return call
