"""What the launcher asks of an engine. Whether to start a role again is not the engine's affair."""

import os
import signal
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from utils.cli import BAD_INPUT, DONE
from utils.signals import STOP_SIGNALS

STOPPED = 128 + signal.SIGTERM
"""The exit code of a launched role that has stopped cleanly on a signal."""
DIVERGED = os.EX_DATAERR
"""That of a launched SYN whose updates are no longer finite. A restart would not help."""


def seconds_to_stop(role: str) -> float:
    """How long a role may take before it is killed. Only SYN has anything to save."""
    return 60 if role == "syn" else 1.5


@dataclass(frozen=True)
class Order:
    """All that a role is started with, as JSON. At a restart the config file may be broken."""

    role: str
    task: str
    folder: str  # the launcher's working directory
    config: str
    threads: int
    needs_gpu: bool
    minutes: float | None  # that are left
    steps: int | None


Cause = Literal["done", "stopped", "evicted", "killed", "refused", "crashed", "hung", "diverged"]
"""A person stops a role and a cluster evicts it. It is killed unwarned, and refuses bad input."""


@dataclass(frozen=True)
class Ending:
    cause: Cause
    how: str  # follows the role's name in a message
    seconds: float = 0.0  # that the process lived

    @property
    def is_death(self) -> bool:
        return self.cause not in ("done", "stopped", "evicted")

    @classmethod
    def of(cls, code: int, seconds: float) -> "Ending":
        if code == DONE:
            return cls("done", "has left", seconds)
        if code == DIVERGED:
            return cls("diverged", "has diverged", seconds)
        # The signal itself ends only a role that is still starting, and so has nothing to save.
        if code == STOPPED or -code in STOP_SIGNALS:
            return cls("stopped", "was stopped", seconds)
        if code < 0:
            cause: Cause = "killed" if code == -signal.SIGKILL else "crashed"
            return cls(cause, f"ended with signal {-code} ({signal.strsignal(-code)})", seconds)
        return cls(
            "refused" if code == BAD_INPUT else "crashed", f"ended with exit code {code}", seconds
        )


News = tuple[list[str], Ending | None]
"""The lines that a role has logged since it was last asked, and how it ended if it has."""


class Job(Protocol):
    """One life of a role. No method waits for the role."""

    def poll(self) -> News: ...

    def stop(self) -> None:
        """Ask the role to save and leave."""

    def kill(self) -> None: ...


class Engine(Protocol):
    def start(self, name: str, order: Callable[[], Order]) -> Job:
        """`order` is to be asked again once the role has a place, which may be hours later."""

    def close(self) -> None: ...
