"""Copies the objects that describe a proof attempt, for a search that branches."""

from copy import copy
from typing import TypeVar

Original = TypeVar("Original")


def forked(original: Original, *growing: str) -> Original:
    """Returns a copy with shallow copies of the `growing` attributes. It shares the others."""
    twin = object.__new__(type(original))
    vars(twin).update(vars(original))
    for name in growing:
        setattr(twin, name, copy(getattr(original, name)))
    return twin
