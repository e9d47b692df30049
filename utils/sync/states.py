"""The states that a process reports in its heartbeat. The values are what the files store."""

import contextlib
from dataclasses import dataclass
from enum import StrEnum


class State(StrEnum):
    """Whether a process is running, and otherwise how it ended."""

    RUNNING = "running"
    STOPPED = "stopped"  # by a signal
    FAILED = "failed"  # with an error
    OUT_OF_TIME = "out of time"  # at the end of --minutes
    FINISHED = "finished"  # at the end of --steps
    # An observer infers these two for a process whose last heartbeat says that it is running.
    KILLED = "killed"
    SILENT = "silent"


class Phase(StrEnum):
    """What a running SYN is doing. Every other process also begins as STARTING."""

    STARTING = "starting"
    TRAINING = "training"
    WAITING_FOR_ACK = "waiting for an ACK"
    WAITING_FOR_TST = "waiting for TST to score the last weights"
    SCORING = "scoring the last weights"


class Activity(StrEnum):
    """The three things that a role's time is divided among."""

    WORKING = "working"
    SYNCING = "syncing"
    WAITING = "waiting"


class Awaited(StrEnum):
    """What a worker lacks for its next piece of work."""

    SYN = "SYN"
    DATA = "data"
    ROOM_FOR_ROLLOUTS = "an ACK to use the rollouts"
    VALIDATION_DATA = "validation data"  # A TST that waits for this will never score.


@dataclass(frozen=True)
class AwaitedStep:
    """The step whose weights TST will score next."""

    step: int

    def __str__(self) -> str:
        return f"step {self.step}"


WaitingFor = Awaited | AwaitedStep

Doing = Phase | State | str
"""SYN's phase, the state of a process that has ended, or a worker's line of text for people."""


def parse_waiting_for(stored: str) -> WaitingFor:
    """Return the value that `str` turned into `stored`. Raises ValueError if there is none."""
    with contextlib.suppress(ValueError):
        return Awaited(stored)
    return AwaitedStep(int(str(stored).removeprefix("step ")))


def parse_doing(stored: str) -> Doing:
    """Return the phase or the state that `stored` names, or else the text itself."""
    for enum in (Phase, State):
        with contextlib.suppress(ValueError):
            return enum(stored)
    return stored
