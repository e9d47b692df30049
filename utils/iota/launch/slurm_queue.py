"""What Slurm says of the launcher's jobs. submitit would ask sacct, which not every cluster has."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from utils.log import Throttle

FORGOTTEN = "FORGOTTEN"
"""Our name for the state of a job that squeue no longer lists."""
NO_REASON = "None"  # as squeue prints it

_SECONDS_BETWEEN_LISTINGS = 5.0


class QueueEntry(NamedTuple):
    """A job's state and the reason for it, in Slurm's words."""

    state: str
    reason: str = NO_REASON


class SlurmQueue:
    """Asks squeue once for all jobs. `clusters` is as for `--clusters`, and empty for our own."""

    def __init__(self, clusters: str) -> None:
        self._clusters = clusters
        self._states: dict[str, QueueEntry] = {}
        self._due = Throttle(_SECONDS_BETWEEN_LISTINGS)
        self._abandoned: set[str] = set()
        self._cancelled: set[tuple[str, str]] = set()
        self._is_answering = True

    def add(self, job_id: str) -> None:
        self._states[job_id] = QueueEntry("PENDING")

    def state_and_reason(self, job_id: str) -> QueueEntry:
        if self._due():
            self._refresh()
        return self._states.get(job_id, QueueEntry(FORGOTTEN))

    def cancel(self, job_id: str) -> None:
        _ask(self._clusters, "scancel", job_id)

    def abandon(self, script: Path) -> None:
        """Cancel this script's job if it is ever listed: sbatch got no answer about it."""
        self._abandoned.add(script.name)
        self._is_answering = False

    def is_answering(self) -> bool:
        """Return whether squeue has answered since a script was last abandoned."""
        if self._abandoned and self._due():
            self._refresh()
        return self._is_answering

    def close(self) -> None:
        if self._abandoned:
            self._refresh()

    def _refresh(self) -> None:
        mine = "--all", "--states=all", f"--user={os.getuid()}"
        # With --noheader, squeue may not say which cluster a job is on.
        listing = _ask(self._clusters, "squeue", *mine, "--format=%i|%T|%r|%o")
        if listing.returncode:  # Jobs go on while the controller is away.
            return
        self._states = {}
        self._is_answering = True
        cluster = self._clusters
        for line in listing.stdout.splitlines():
            if line.startswith("CLUSTER: "):
                cluster = line.removeprefix("CLUSTER: ")
            elif "|" in line:
                job_id, state, reason, *_ = line.split("|")
                self._states[job_id] = QueueEntry(state, reason)
                if any(script in line for script in self._abandoned):
                    self._cancel_once(cluster, job_id)

    def _cancel_once(self, cluster: str, job_id: str) -> None:
        if (cluster, job_id) in self._cancelled:
            return
        if _ask(cluster, "scancel", job_id).returncode == 0:
            self._cancelled.add((cluster, job_id))


def _ask(clusters: str, program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    # A user's defaults for these commands are filters, which could hide our jobs.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    where = [f"--clusters={clusters}"] if clusters else []
    command = [program, *where, *arguments]
    return subprocess.run(command, env=env, capture_output=True, errors="replace", check=False)
