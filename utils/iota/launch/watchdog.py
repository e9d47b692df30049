"""Noticing that a launched role hangs, so that the launcher ends it and starts it again.

The role reports progress on a pipe, and its parent keeps the time. A timer in the role would run
on while the run is suspended.
"""

import contextlib
import faulthandler
import math
import os
import signal

from utils.clock import running_seconds
from utils.log import Throttle

PIPE_VARIABLE = "IOTA_WATCHDOG_FD"
ALARM = signal.SIGRTMIN
"""Makes a role show where each of its threads is, and end. That needs no interpreter lock."""

_SECONDS_BETWEEN_FEEDS = 1.0
_PIPE_CAPACITY = 2**16


class Watchdog:
    """The role's side: it is to be ended once it has not been fed for `seconds`; with 0, never."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._due = Throttle(_SECONDS_BETWEEN_FEEDS)
        if seconds:
            faulthandler.register(ALARM, chain=True)
            self._report()

    def feed(self) -> None:
        if self._seconds and self._due():
            self._report()

    def _report(self) -> None:
        with contextlib.suppress(BlockingIOError, BrokenPipeError):  # The parent is away, or dead.
            os.write(int(os.environ[PIPE_VARIABLE]), f"{self._seconds}\n".encode())


class HangMonitor:
    """The parent's side. The role inherits `write_end`, and finds it in `PIPE_VARIABLE`."""

    def __init__(self) -> None:
        read_end, self.write_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._reader = os.fdopen(read_end, "rb", buffering=0)
        self._writer = os.fdopen(self.write_end, "wb", buffering=0)
        self._deadline = math.inf  # Loading the data is not timed.

    def seconds_overdue(self) -> float:
        """Returns how long ago the role should have been fed, which is negative if it has been."""
        if reports := self._reader.read(_PIPE_CAPACITY):
            seconds = float(reports.split()[-1])
            self._deadline = running_seconds() + seconds + _SECONDS_BETWEEN_FEEDS
        return running_seconds() - self._deadline

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
