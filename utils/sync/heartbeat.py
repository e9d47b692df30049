"""Heartbeats: each process keeps rewriting a small file that says what it is doing."""

import functools
import os
import socket
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from utils.errors import DamagedFileError
from utils.files import read_json, write_json
from utils.iota.settings import IotaSettings
from utils.sync.directory import Claims
from utils.sync.states import (
    Activity,
    Doing,
    Phase,
    State,
    WaitingFor,
    parse_doing,
    parse_waiting_for,
)
from utils.timers import Timers

_FEWEST_BEATS_PER_TIMEOUT = 4
_INTERVAL_OF_OLDER_FILES = 0.25


@dataclass(frozen=True)
class Beat:
    """The content of a heartbeat file at one moment."""

    role: str
    host: str
    machine: str  # see `_machine`
    pid: int
    interval: float  # seconds between beats
    state: State
    doing: Doing
    waiting_for: WaitingFor | None
    error: str | None  # that the role keeps meeting, or that it failed with
    count: int  # of the beats so far
    time: float | None  # by the process's own clock, so only ever shown to people
    made: int  # steps, updates, rollouts or scorings, as the role may be
    idle_seconds: float  # since the last of those
    seconds: dict[str, float]  # by Activity

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Beat":
        """Fill in the fields that older files lack. Any other gap raises KeyError."""
        waiting_for = stored.get("waiting_for")
        return cls(
            role=stored["role"],
            host=stored["host"],
            machine=stored.get("machine", ""),
            pid=stored["pid"],
            interval=stored.get("interval", _INTERVAL_OF_OLDER_FILES),
            state=State(stored["state"]),
            doing=parse_doing(stored["doing"]),
            waiting_for=parse_waiting_for(waiting_for) if waiting_for else None,
            error=stored.get("trouble"),
            count=stored["count"],
            time=stored.get("time"),
            made=stored.get("made", 0),
            idle_seconds=stored.get("idle", 0),
            seconds=stored.get("seconds", {}),
        )

    def to_json(self) -> dict[str, Any]:
        stored = dict(vars(self))
        stored["waiting_for"] = str(self.waiting_for) if self.waiting_for else None
        stored["trouble"] = stored.pop("error")
        stored["idle"] = stored.pop("idle_seconds")
        return stored

    def has_exited_here(self) -> bool:
        """Return whether the process ran on this machine and is gone, which spares a time-out."""
        if not self.machine or self.machine != _machine():
            return False
        try:
            os.kill(self.pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False


def read_beat(claims: Claims, process_id: str) -> Beat | None:
    """Return a process's last heartbeat, or None if it has none that can be read."""
    try:
        return Beat.from_json(read_json(claims.heartbeat_file(process_id)))
    except (FileNotFoundError, IsADirectoryError, DamagedFileError, KeyError, ValueError):
        return None


class WorkMeter:
    """Counts what a role has made, and times its activities.

    The role's thread writes to it, and the heartbeat's thread reads it.
    """

    def __init__(self) -> None:
        self.made = 0
        self.timing = Timers(otherwise=Activity.WAITING)
        self._made_at = time.monotonic()

    def restart_clocks(self) -> None:
        self.timing.restart()
        self._made_at = time.monotonic()

    def count_one(self) -> None:
        self.made += 1
        self._made_at = time.monotonic()

    def idle_seconds(self) -> float:
        """Return the time since the last thing was made."""
        return time.monotonic() - self._made_at

    def seconds_by_activity(self) -> dict[str, float]:
        spent = self.timing.until_now()
        return {activity: spent.get(activity, 0.0) for activity in Activity}


class Heartbeat:
    """A thread that keeps rewriting this process's heartbeat file in each of `places`.

    The role sets the public attributes, and the next beat reports them.
    """

    def __init__(
        self, places: Sequence[Claims], role: str, process_id: str, settings: IotaSettings
    ) -> None:
        self.doing: Doing = Phase.STARTING
        self.waiting_for: WaitingFor | None = None
        self.error: str | None = None
        self.meter = WorkMeter()
        self._role = role
        self._host = socket.gethostname()
        self._paths = [place.heartbeat_file(process_id) for place in places]
        self._interval = min(
            settings.heartbeat_interval, settings.heartbeat_timeout / _FEWEST_BEATS_PER_TIMEOUT
        )
        self._count = 1
        self._stopping = threading.Event()
        for path in self._paths:
            write_json(path, self._beat(State.RUNNING).to_json(), indent=None)
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)
        self._thread.start()

    def stop(self, state: State) -> None:
        """End the thread, and leave a last beat that says how the process ended."""
        self._stopping.set()
        self._thread.join()
        self.doing = state
        self.waiting_for = None
        self._write(state)

    def _keep_beating(self) -> None:
        while not self._stopping.wait(self._interval):
            self._write(State.RUNNING)

    def _write(self, state: State) -> None:
        self._count += 1
        content = self._beat(state).to_json()
        has_failed = False
        for path in self._paths:
            try:
                write_json(path, content, indent=None)
            except OSError:  # The role itself reports errors of the directory.
                has_failed = True
        if has_failed:  # Observers would take a gap in the count for a slow file system.
            self._count -= 1

    def _beat(self, state: State) -> Beat:
        return Beat(
            role=self._role,
            host=self._host,
            machine=_machine(),
            pid=os.getpid(),
            interval=self._interval,
            state=state,
            doing=self.doing,
            waiting_for=self.waiting_for,
            error=self.error,
            count=self._count,
            time=time.time(),
            made=self.meter.made,
            idle_seconds=self.meter.idle_seconds(),
            seconds=self.meter.seconds_by_activity(),
        )


@functools.cache
def _machine() -> str:
    """Return an id that is shared by the processes that see the same pids.

    A host name would not tell containers apart.
    """
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return ""
