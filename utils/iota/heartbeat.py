"""Who is alive. Each process keeps changing a file; an observer times it by its own clock."""

import contextlib
import os
import socket
import threading
import time
from typing import Any, Literal

from utils.errors import DamagedFileError
from utils.files import names_in, read_json, write_json
from utils.iota.directory import SyncDirectory

_INTERVAL = 0.25

State = Literal["running", "stopped", "out of time", "finished"]
"""How a process left: on a signal, at the end of `--minutes`, or at the end of `--steps`."""

Beat = dict[str, Any]


class Heartbeat:
    def __init__(self, directory: SyncDirectory, role: str, process_id: str) -> None:
        self.doing = "starting"
        self._path = directory.alive / f"{process_id}.json"
        self._beat = {"role": role, "host": socket.gethostname(), "pid": os.getpid()}
        self._count = 0
        self._stopping = threading.Event()
        self._write("running")
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)
        self._thread.start()

    def stop(self, state: State) -> None:
        self._stopping.set()
        self._thread.join()
        self.doing = state
        with contextlib.suppress(OSError):
            self._write(state)

    def _keep_beating(self) -> None:
        while not self._stopping.wait(_INTERVAL):
            with contextlib.suppress(OSError):  # The role reports a directory in trouble.
                self._write("running")

    def _write(self, state: State) -> None:
        self._count += 1
        now = {"state": state, "doing": self.doing, "count": self._count}
        write_json(self._path, self._beat | now)


def read_beat(directory: SyncDirectory, process_id: str) -> Beat:
    """Empty if there is none that can be read."""
    try:
        beat = read_json(directory.alive / f"{process_id}.json")
    except (FileNotFoundError, DamagedFileError):
        return {}
    return beat if beat.keys() >= {"role", "host", "pid", "state", "doing"} else {}


class Census:
    """A process is given the benefit of the doubt until `timeout` after it was first seen."""

    def __init__(self, directory: SyncDirectory, timeout: float) -> None:
        self.beats: dict[str, Beat] = {}
        self.seen_beating: set[str] = set()
        self._directory, self._timeout = directory, timeout
        self._changed: dict[str, float] = {}

    def refresh(self) -> None:
        ids = [name.removesuffix(".json") for name in names_in(self._directory.alive)]
        beats = {process_id: read_beat(self._directory, process_id) for process_id in ids}
        now = time.monotonic()
        changed = {key for key, beat in beats.items() if self.beats.get(key) != beat}
        self._changed = {key: now if key in changed else self._changed[key] for key in beats}
        self.seen_beating = (self.seen_beating | (changed & self.beats.keys())) & beats.keys()
        self.beats = beats

    def silence(self, process_id: str) -> float:
        return time.monotonic() - self._changed[process_id]

    def is_alive(self, process_id: str) -> bool:
        running = self.beats.get(process_id, {}).get("state") == "running"
        return running and self.silence(process_id) < self._timeout

    def alive(self, role: str) -> list[str]:
        return [key for key in self.beats if self.is_alive(key) and self.beats[key]["role"] == role]
