"""Keeping Python's cycle collector away from work that makes many terms."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def no_cycle_collection() -> Iterator[None]:
    """Terms hold no cycles, and looking for some among millions takes a third of a replay."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.freeze()  # With the next line, this makes them old at once, with no search.
            gc.unfreeze()
            gc.enable()
