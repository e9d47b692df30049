"""What runs inside a Slurm job: one role, for as long as the launcher keeps renewing its lease."""

import contextlib
import signal
import socket
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from submitit import JobEnvironment
from submitit.helpers import Checkpointable

from utils.errors import DamagedFileError
from utils.files import read_json, write_json
from utils.iota.launch.contract import STOPPED, Cause, Ending, RoleSpec
from utils.iota.launch.local import RoleProcess
from utils.log import say

_POLL_SECONDS = 0.1


def ending_file(folder: Path, job_id: str) -> Path:
    """Return the file in which a job tells the launcher how its role ended."""
    return folder / f"{job_id}_ending.json"


class _Lease:
    """A file that the launcher keeps rewriting. It holds each role's spec, up to date."""

    def __init__(self, path: Path, patience: float) -> None:
        self._path = path
        self._patience = patience
        self._renewed_at = time.monotonic()
        self._content: dict[str, Any] = {}
        self._is_renewed = False

    def holds(self) -> bool:
        """Read the file again, and return whether it has changed within `patience` seconds."""
        with contextlib.suppress(OSError, DamagedFileError):
            content = read_json(self._path)
            if content != self._content:
                self._is_renewed = bool(self._content)
                self._content = content
                self._renewed_at = time.monotonic()
        return time.monotonic() - self._renewed_at < self._patience

    def has_order_for(self, name: str) -> bool:
        """An order counts only once the file has changed: the launcher may have died long ago."""
        return self._is_renewed and name in self._content["orders"]

    def spec_of(self, name: str) -> RoleSpec:
        return RoleSpec(**self._content["orders"][name])


@dataclass
class RoleJob(Checkpointable):
    """The callable that submitit runs in a job. It has no state, so a requeue calls it as it is."""

    name: str
    lease: Path
    patience: float

    def __call__(self) -> None:
        job_id = JobEnvironment().job_id
        signals: set[int] = set()
        path = ending_file(self.lease.parent, job_id)
        path.unlink(missing_ok=True)
        # submitit's own handler requeues at once. The role must save first.
        requeue = signal.signal(signal.SIGUSR2, lambda number, _: signals.add(number))
        signal.signal(signal.SIGTERM, lambda number, _: signals.add(number))
        say(f"{self.name} runs on {socket.gethostname()}, as job {job_id}")
        ending = self._run(signals)
        write_json(path, asdict(ending))
        if signal.SIGUSR2 in signals and ending.cause == Cause.STOPPED:
            say(f"{self.name} must give up its node; requeuing job {job_id}")
            signal.signal(signal.SIGUSR2, requeue)
            signal.raise_signal(signal.SIGUSR2)
        sys.exit(0 if ending.cause == Cause.DONE else 1)

    def _run(self, signals: set[int]) -> Ending:
        lease = _Lease(self.lease, self.patience)
        process = None
        while True:
            stopping = bool(signals) or not lease.holds()
            if process is None and stopping:
                return Ending.of(STOPPED)
            if process is None and lease.has_order_for(self.name):
                process = RoleProcess(lease.spec_of(self.name))
            if process is not None:
                if stopping:
                    process.stop()
                lines, ending = process.poll()
                for line in lines:
                    say(line)
                if ending:
                    return ending
            time.sleep(_POLL_SECONDS)
