"""The interface between the launcher and an engine, which runs roles but never restarts them."""

import os
import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from utils.cli import BAD_INPUT, DONE
from utils.signals import STOP_SIGNALS

STOPPED = 128 + signal.SIGTERM
"""The exit code of a launched role that has stopped cleanly on a signal."""
DIVERGED = os.EX_DATAERR
"""The exit code of a launched SYN whose updates are no longer finite. A restart would not help."""

TRIAL = "trial"
"""In place of a role: one trial of a sweep, which the engines run in the same way."""

_WRITER_SECONDS_TO_STOP = 60
_WORKER_SECONDS_TO_STOP = 1.5


def seconds_to_stop(role: str) -> float:
    """Return how long a role may take to stop before it is killed. Workers need not save."""
    return _WRITER_SECONDS_TO_STOP if role in ("syn", TRIAL) else _WORKER_SECONDS_TO_STOP


@dataclass(frozen=True)
class RoleSpec:
    """All that a role is started with, including the config, whose file may break in mid-run."""

    role: str
    task: str
    folder: str  # the launcher's working directory
    config: str  # as JSON
    threads: int
    needs_gpu: bool
    minutes: float | None  # that are left
    steps: int | None
    env_steps: int | None = None
    module: str = "utils.iota.launch.child"  # which the process runs


class Cause(StrEnum):
    """Why one life of a role has ended."""

    DONE = "done"  # The run has ended.
    STOPPED = "stopped"  # by a person
    EVICTED = "evicted"  # by the cluster
    KILLED = "killed"  # without warning
    REFUSED = "refused"  # It was given bad input.
    CRASHED = "crashed"
    HUNG = "hung"
    DIVERGED = "diverged"


@dataclass(frozen=True)
class Ending:
    """How one life of a role has ended."""

    cause: Cause
    how: str  # follows the role's name in a message
    seconds: float = 0.0  # that the process lived

    @property
    def is_death(self) -> bool:
        """Whether this ending counts towards the limit on restarts."""
        return self.cause not in (Cause.DONE, Cause.STOPPED, Cause.EVICTED)

    @classmethod
    def of(cls, code: int, seconds: float = 0.0) -> "Ending":
        """Interpret an exit code, which is negative for a signal."""
        if code == DONE:
            return cls(Cause.DONE, "has left", seconds)
        if code == DIVERGED:
            return cls(Cause.DIVERGED, "has diverged", seconds)
        # The signal itself ends only a role that is still starting, and so has nothing to save.
        if code == STOPPED or -code in STOP_SIGNALS:
            return cls(Cause.STOPPED, "was stopped", seconds)
        if code < 0:
            cause = Cause.KILLED if code == -signal.SIGKILL else Cause.CRASHED
            return cls(cause, f"ended with signal {-code} ({signal.strsignal(-code)})", seconds)
        cause = Cause.REFUSED if code == BAD_INPUT else Cause.CRASHED
        return cls(cause, f"ended with exit code {code}", seconds)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Ending":
        return cls(Cause(stored["cause"]), stored["how"], stored.get("seconds", 0.0))


COULD_NOT_START = Ending(Cause.REFUSED, "could not start")


class JobOutput(NamedTuple):
    """The lines that a role has logged since the last poll, and how it ended if it has."""

    lines: list[str]
    ending: Ending | None = None


class Job(Protocol):
    """One life of a role. No method waits for the role."""

    def poll(self) -> JobOutput: ...

    def stop(self) -> None:
        """Ask the role to save and leave."""

    def kill(self) -> None: ...


class Engine(Protocol):
    """Starts roles somewhere: on this machine, on Ray or under Slurm."""

    def start(self, name: str, spec: Callable[[], RoleSpec]) -> Job:
        """Start a role. Call `spec` again once it can really run, which may be hours later."""

    def close(self) -> None: ...
