"""How much a role has made, and where its time has gone."""

import time
from typing import Any

from utils.timers import Timers

_ACTIVITIES = "working", "syncing", "waiting"

_cpu_seconds_told = 0.0


def new_cpu_seconds() -> float:
    """What this process has used since it was last asked, by whichever of its roles."""
    global _cpu_seconds_told
    before, _cpu_seconds_told = _cpu_seconds_told, time.process_time()
    return _cpu_seconds_told - before


class Effort:
    """The role's thread writes this, and its heartbeat's thread reads it."""

    def __init__(self) -> None:
        self.made, self._made_at = 0, time.monotonic()
        self.spent = Timers(otherwise="waiting")

    def begin(self) -> None:
        """Time counts from here on."""
        self.spent.restart()
        self._made_at = time.monotonic()

    def count_one(self) -> None:
        self.made, self._made_at = self.made + 1, time.monotonic()

    def summary(self) -> dict[str, Any]:
        """`idle` is the time since the last thing was made."""
        seconds = dict.fromkeys(_ACTIVITIES, 0.0) | self.spent.until_now()
        return {"made": self.made, "idle": time.monotonic() - self._made_at, "seconds": seconds}
