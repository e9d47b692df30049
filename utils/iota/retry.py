"""Errors on a run's own files, such as a full disk: the role says so, waits and tries again."""

import errno
import math
import time
from collections.abc import Callable
from typing import TypeVar

from utils.errors import describe
from utils.files import is_passing
from utils.log import log
from utils.train.run import Run

_ROUTINE = (errno.ENOENT, errno.ESTALE)
"""Errors on a file that another process has just replaced. They are logged only if they persist."""

_SHORTEST_PAUSE = 0.001
_LONGEST_PAUSE = 0.5
_SECONDS_BETWEEN_WARNINGS = 60

Result = TypeVar("Result")


class Retry:
    """Backs off exponentially between attempts that fail on a run's own files."""

    def __init__(self, run: Run) -> None:
        self.description: str | None = None
        """The error that keeps happening, if one does."""
        self._run = run
        self._pause = _SHORTEST_PAUSE
        self._warned_at: dict[int | None, float] = {}

    def back_off(self, error: OSError) -> None:
        """Warn and sleep, or raise the error again if it is not about the run's own files."""
        if not self._run.holds(error.filename):
            raise error
        if error.errno not in _ROUTINE or self._pause == _LONGEST_PAUSE:
            self.description = describe(error)
            now = time.monotonic()
            last = self._warned_at.get(error.errno)
            if last is None or now - last > _SECONDS_BETWEEN_WARNINGS:
                log.warning(f"{self.description}; trying again")
                self._warned_at[error.errno] = now
        time.sleep(self._pause)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def reset(self) -> None:
        self.description = None
        self._pause = _SHORTEST_PAUSE


def retrying(action: Callable[[], Result], run: Run, seconds: float = math.inf) -> Result:
    """Call `action` until it succeeds, for up to `seconds` after its first failure.

    This is for a role's start and end, so only errors that may pass are tried again.
    """
    retry = Retry(run)
    deadline = math.inf
    while True:
        try:
            return action()
        except OSError as error:
            if not is_passing(error) or time.monotonic() > deadline:
                raise
            deadline = min(deadline, time.monotonic() + seconds)
            retry.back_off(error)
