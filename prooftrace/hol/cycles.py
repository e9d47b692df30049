"""Turns off Python's cycle collector during work that makes many terms."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def no_cycle_collection() -> Iterator[None]:
    """Pause the collector. Terms hold no cycles, and looking for some takes a third of a replay."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.freeze()  # With the next line, this ages all objects at once, with no search.
            gc.unfreeze()
            gc.enable()
