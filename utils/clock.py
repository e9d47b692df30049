"""A clock that stands still while this process is suspended, for time-outs on other processes.

After Ctrl-Z and `fg`, a process that was suspended with this one has not been silent.
"""

import functools
import os
import threading
import time

_TICK = 0.1
_LONGEST_GAP = 0.3


def running_seconds() -> float:
    """Returns a monotonic time, to which a suspension adds at most a fraction of a second."""
    return _clock().now()


class _Clock:
    def __init__(self) -> None:
        self._last_tick = 0.0, time.monotonic()  # by this clock, and by the system's
        threading.Thread(target=self._keep_ticking, daemon=True).start()

    def now(self) -> float:
        seconds, system = self._last_tick
        return seconds + min(time.monotonic() - system, _LONGEST_GAP)

    def _keep_ticking(self) -> None:
        while True:
            time.sleep(_TICK)
            self._last_tick = self.now(), time.monotonic()


_clock = functools.cache(_Clock)
os.register_at_fork(after_in_child=_clock.cache_clear)  # A fork has no ticking thread.
