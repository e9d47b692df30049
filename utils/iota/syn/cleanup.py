"""Keeps the sync directory bounded, however long the run and however often its roles die."""

import contextlib
import time
from pathlib import Path

from utils.files import temporaries_in
from utils.iota.orders import drop_orders_of
from utils.sync.directory import Stamp
from utils.sync.liveness import LivenessMonitor
from utils.sync.states import State
from utils.train.run import Run

# The heartbeats of this many dead processes stay for `iota_status`, for this many time-outs.
_DEAD_KEPT = 8
_DEAD_TIMEOUTS = 6


class Sweeper:
    """Deletes old weights, dead processes' heartbeats and orders, and half-written files."""

    def __init__(self, run: Run) -> None:
        directory = run.directory
        self._directory = directory
        self._timeout = run.iota.heartbeat_timeout
        self._only_syn_writes = {directory.weights, directory.rejected, run.checkpoints.folder}
        self._shared = {directory.root, *directory.folders, run.task.store.folder}
        self._first_seen: dict[tuple[Path, int], float] = {}  # by path and size

    def drop_weights_but(self, kept: list[Stamp]) -> None:
        for stamp in self._directory.stamps():
            if stamp not in kept and stamp < max(kept):
                (self._directory.weights / stamp.file_name).unlink(missing_ok=True)

    def sweep(self, liveness: LivenessMonitor) -> None:
        self._drop_files_of_the_dead(liveness)
        self._drop_temporaries()

    def _drop_files_of_the_dead(self, liveness: LivenessMonitor) -> None:
        dead = [key for key in liveness.process_ids if not liveness.is_alive(key)]
        drop_orders_of(self._directory.orders, dead)
        dead.sort(key=liveness.silent_seconds)
        last_signs = _last_signs_of_lost_roles(liveness, dead)
        for index, process_id in enumerate(dead):
            is_old = liveness.silent_seconds(process_id) > _DEAD_TIMEOUTS * self._timeout
            if (index >= _DEAD_KEPT or is_old) and process_id not in last_signs:
                with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                    self._directory.heartbeat_file(process_id).unlink()

    def _drop_temporaries(self) -> None:
        """Delete SYN's temporary files at once, and a worker's once they have stopped growing.

        A worker that was only frozen writes its file again.
        """
        for folder in self._only_syn_writes:
            for path in temporaries_in(folder):
                path.unlink(missing_ok=True)
        now = time.monotonic()
        first_seen = {}
        for folder in self._shared:
            for path in temporaries_in(folder):
                with contextlib.suppress(FileNotFoundError):
                    file = path, path.stat().st_size
                    first_seen[file] = self._first_seen.get(file, now)
                    if now - first_seen[file] > self._timeout:
                        path.unlink()
        self._first_seen = first_seen


def _last_signs_of_lost_roles(liveness: LivenessMonitor, dead: list[str]) -> set[str]:
    """Return the last process of each role that has none alive, unless it stopped cleanly.

    Its heartbeat says why the run lacks that role. `dead` has the most recent first.
    """
    beats = liveness.beats
    last = {beats[key].role: key for key in reversed(dead) if key in beats}
    return {
        key
        for role, key in last.items()
        if not liveness.alive(role) and beats[key].state in (State.RUNNING, State.FAILED)
    }
