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
"""This signal makes a role dump its threads' stacks and end, without the interpreter lock."""

_SECONDS_BETWEEN_FEEDS = 1.0
_PIPE_CAPACITY = 2**16


class Watchdog:
    """Asks the parent to end this role if `feed` is not called for `seconds`; with 0, never."""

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
    """Times a role's Watchdog from its parent. The role finds `write_end` in `PIPE_VARIABLE`."""

    def __init__(self) -> None:
        read_end, self.write_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._reader = os.fdopen(read_end, "rb", buffering=0)
        self._writer = os.fdopen(self.write_end, "wb", buffering=0)
        self._deadline = math.inf  # Loading the data is not timed.

    def seconds_overdue(self) -> float:
        """Return how long ago the role should have been fed, which is negative if it has been."""
        if reports := self._reader.read(_PIPE_CAPACITY):
            seconds = float(reports.split()[-1])
            self._deadline = running_seconds() + seconds + _SECONDS_BETWEEN_FEEDS
        return running_seconds() - self._deadline

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
