"""Keeps the sync directory bounded, however long the run and however often its roles die."""

import contextlib
import time
from pathlib import Path

from utils.files import temporaries_in
from utils.sync.directory import Stamp
from utils.sync.heartbeat import LivenessMonitor
from utils.train.run import Run

_DEAD_KEPT, _DEAD_TIMEOUTS = 8, 6
"""Heartbeats of so many dead processes stay for `iota_status`, for so many time-outs."""


class Sweeper:
    def __init__(self, run: Run) -> None:
        self._directory = directory = run.directory
        self._timeout = run.iota.heartbeat_timeout
        self._only_syn_writes = {directory.weights, directory.rejected, run.checkpoints.folder}
        self._shared = {directory.root, *directory.folders, run.task.store.folder}
        self._first_seen: dict[tuple[Path, int], float] = {}

    def drop_weights_but(self, kept: list[Stamp]) -> None:
        for stamp in self._directory.stamps():
            if stamp not in kept and stamp < max(kept):
                (self._directory.weights / stamp.file_name).unlink(missing_ok=True)

    def sweep(self, census: LivenessMonitor) -> None:
        self._drop_the_dead(census)
        self._drop_temporaries()

    def _drop_the_dead(self, census: LivenessMonitor) -> None:
        dead = sorted((key for key in census.beats if not census.is_alive(key)), key=census.silence)
        for number, key in enumerate(dead):
            if number >= _DEAD_KEPT or census.silence(key) > _DEAD_TIMEOUTS * self._timeout:
                with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                    (self._directory.alive / f"{key}.json").unlink()

    def _drop_temporaries(self) -> None:
        """A worker's goes once it has stopped growing. One that was only frozen writes again."""
        for folder in self._only_syn_writes:
            for path in temporaries_in(folder):
                path.unlink(missing_ok=True)
        now, seen = time.monotonic(), {}
        for path in (path for folder in self._shared for path in temporaries_in(folder)):
            with contextlib.suppress(FileNotFoundError):
                file = path, path.stat().st_size
                seen[file] = self._first_seen.get(file, now)
                if now - seen[file] > self._timeout:
                    path.unlink()
        self._first_seen = seen
