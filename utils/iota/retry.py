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
"""A file that another process has just replaced. Worth a word only if it keeps happening."""

_SHORTEST_PAUSE, _LONGEST_PAUSE, _SECONDS_BETWEEN_WARNINGS = 0.001, 0.5, 60

Result = TypeVar("Result")


class Retry:
    def __init__(self, run: Run) -> None:
        self.description: str | None = None
        self._run = run
        self._pause = _SHORTEST_PAUSE
        self._warned_at: dict[int | None, float] = {}

    def sit_out(self, error: OSError) -> None:
        """Raises the error again, unless it is about the run's own files."""
        if not self._run.holds(error.filename):
            raise error
        if error.errno not in _ROUTINE or self._pause == _LONGEST_PAUSE:
            self.description, now = describe(error), time.monotonic()
            last = self._warned_at.get(error.errno)
            if last is None or now - last > _SECONDS_BETWEEN_WARNINGS:
                log.warning(f"{self.description}; trying again")
                self._warned_at[error.errno] = now
        time.sleep(self._pause)
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def clear(self) -> None:
        self.description, self._pause = None, _SHORTEST_PAUSE


def retrying(action: Callable[[], Result], run: Run, seconds: float = math.inf) -> Result:
    """For a role's start and end, where most errors are better told at once."""
    trouble, deadline = Retry(run), math.inf
    while True:
        try:
            return action()
        except OSError as error:
            if not is_passing(error) or time.monotonic() > deadline:
                raise
            deadline = min(deadline, time.monotonic() + seconds)
            trouble.sit_out(error)
