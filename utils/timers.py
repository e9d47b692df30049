"""Timers that say where a process's time goes."""

import contextlib
import time
from collections.abc import Iterator


class Timers:
    """`with timers("data"):` adds to `seconds["data"]`. An inner timer pauses the outer one.

    The time outside all of them goes to `otherwise`, if that is named.
    """

    def __init__(self, otherwise: str = "") -> None:
        self._running = [otherwise]
        self.restart()

    def restart(self) -> None:
        self.seconds: dict[str, float] = {}
        self._since = time.perf_counter()

    def until_now(self) -> dict[str, float]:
        """Return the seconds by name, the running timer's included. Any thread may ask."""
        seconds = dict(self.seconds)
        if name := self._running[-1]:
            seconds[name] = seconds.get(name, 0) + time.perf_counter() - self._since
        return seconds

    @contextlib.contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        self._book()
        self._running.append(name)
        try:
            yield
        finally:
            self._book()
            self._running.pop()

    def _book(self) -> None:
        self.seconds = self.until_now()
        self._since = time.perf_counter()
