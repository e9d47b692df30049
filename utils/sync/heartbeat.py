"""Who is alive. Each process keeps changing a file; an observer times it by its own clock."""

import functools
import os
import socket
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from utils.clock import running_seconds
from utils.errors import DamagedFileError
from utils.files import names_in, read_json, write_json
from utils.iota.settings import IotaSettings
from utils.sync.directory import Claims
from utils.sync.effort import Effort

State = Literal["running", "stopped", "failed", "out of time", "finished"]
"""How a process left: on a signal, on an error, at the end of `--minutes`, or of `--steps`."""

Beat = dict[str, Any]

NO_VALIDATION_DATA = "validation data"
"""A TST that is waiting for this will never score."""

_REQUIRED = {"role", "host", "pid", "state", "doing", "count"}
_OPTIONAL: Beat = {
    **{"machine": "", "interval": 0.25, "time": None, "waiting_for": None, "trouble": None},
    **{"made": 0, "idle": 0, "seconds": {}},
}
_SHORTEST_DELAY = 1.0
_READS_A_SECOND = 50


class Heartbeat:
    """A thread that keeps rewriting this process's file in each of `places`."""

    def __init__(
        self, places: Sequence[Claims], role: str, process_id: str, settings: IotaSettings
    ) -> None:
        self.doing = "starting"
        self.waiting_for: str | None = None
        self.trouble: str | None = None
        self.effort = Effort()
        self._paths = [place.alive / f"{process_id}.json" for place in places]
        self._interval = min(settings.heartbeat_interval, settings.heartbeat_timeout / 4)
        self._beat = {
            "role": role,
            "host": socket.gethostname(),
            "machine": _machine(),
            "pid": os.getpid(),
            "interval": self._interval,
        }
        self._count = 0
        self._stopping = threading.Event()
        for path in self._paths:
            write_json(path, self._content("running"), indent=None)
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)
        self._thread.start()

    def stop(self, state: State) -> None:
        self._stopping.set()
        self._thread.join()
        self.doing, self.waiting_for = state, None
        self._write(state)

    def _keep_beating(self) -> None:
        while not self._stopping.wait(self._interval):
            self._write("running")

    def _write(self, state: State) -> None:
        self._count += 1
        content = self._content(state)
        failures = 0
        for path in self._paths:
            try:
                write_json(path, content, indent=None)
            except OSError:  # The role itself reports a directory in trouble.
                failures += 1
        if failures:  # Or observers would take the gap in the count for a slow file system.
            self._count -= 1

    def _content(self, state: State) -> Beat:
        now = {
            "state": state,
            "doing": self.doing,
            "waiting_for": self.waiting_for,
            "trouble": self.trouble,
            "count": self._count + 1,
            "time": time.time(),  # Only ever shown to people.
        }
        return self._beat | now | self.effort.summary()


def read_beat(directory: Claims, process_id: str) -> Beat:
    """Empty if there is none that can be read."""
    try:
        beat = read_json(directory.alive / f"{process_id}.json")
    except (FileNotFoundError, IsADirectoryError, DamagedFileError):
        return {}
    return _OPTIONAL | beat if beat.keys() >= _REQUIRED else {}


class LivenessMonitor:
    """A process is given the benefit of the doubt until `timeout` after it was first seen."""

    def __init__(self, directory: Claims, timeout: float) -> None:
        self.beats: dict[str, Beat] = {}
        self.seen_beating: set[str] = set()
        self.delay = 0.0
        """The longest time for which the file system has been seen to hide a heartbeat."""
        self._directory, self._timeout = directory, timeout
        self._changed: dict[str, float] = {}
        self._gone: set[str] = set()
        self._looked_at = running_seconds()

    def refresh(self) -> None:
        began, names = running_seconds(), names_in(self._directory.alive)
        ids = [name.removesuffix(".json") for name in names if name.endswith(".json")]
        beats = {process_id: read_beat(self._directory, process_id) for process_id in ids}
        now = running_seconds()
        changed = {key for key, beat in beats.items() if self.beats.get(key) != beat}
        beating = {key for key in changed if beats[key] and self.beats.get(key)}
        for key in beating:
            # A frozen process skips no beats. Many at once have been held back by a cache.
            unseen = (beats[key]["count"] - self.beats[key]["count"] - 1) * beats[key]["interval"]
            if unseen - (now - self._looked_at) >= _SHORTEST_DELAY:
                self.delay = max(self.delay, unseen)
        self._changed = {key: now if key in changed else self._changed[key] for key in beats}
        self.seen_beating = (self.seen_beating | beating) & beats.keys()
        self._gone = {key for key, beat in beats.items() if beat and _is_gone_from_here(beat)}
        self.beats, self._looked_at = beats, began

    def is_due(self) -> bool:
        """The more processes, the rarer a look, so that watching them costs no more."""
        period = min(len(self.beats) / _READS_A_SECOND, self._timeout / 4)
        return running_seconds() - self._looked_at >= period

    def silence(self, process_id: str) -> float:
        return running_seconds() - self._changed[process_id]

    def is_alive(self, process_id: str) -> bool:
        running = self.beats.get(process_id, {}).get("state") == "running"
        return running and process_id not in self._gone and self.silence(process_id) < self._timeout

    def is_gone(self, process_id: str) -> bool:
        """Known to have ended, where silence alone could also mean that it is frozen."""
        return process_id in self._gone

    def alive(self, role: str) -> list[str]:
        return [key for key in self.beats if self.is_alive(key) and self.beats[key]["role"] == role]


@functools.cache
def _machine() -> str:
    """Processes that agree on this see the same pids. Host names do not tell containers apart."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return ""


def _is_gone_from_here(beat: Beat) -> bool:
    """Spares the time-out for a process that was killed on this machine."""
    if not beat["machine"] or beat["machine"] != _machine():
        return False
    try:
        os.kill(beat["pid"], 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
