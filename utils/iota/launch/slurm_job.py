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
from utils.iota.launch.contract import STOPPED, Ending, Order
from utils.iota.launch.local import RoleProcess
from utils.log import say

_PAUSE = 0.1


def ending_file(folder: Path, job_id: str) -> Path:
    return folder / f"{job_id}_ending.json"


class _Lease:
    """A file that the launcher keeps rewriting. It holds each role's order, up to date."""

    def __init__(self, path: Path, patience: float) -> None:
        self._path, self._patience = path, patience
        self._renewed = time.monotonic()
        self.content: dict[str, Any] = {}
        self.is_renewed = False

    def holds(self) -> bool:
        with contextlib.suppress(OSError, DamagedFileError):
            if (content := read_json(self._path)) != self.content:
                self.is_renewed = bool(self.content)
                self.content, self._renewed = content, time.monotonic()
        return time.monotonic() - self._renewed < self._patience


@dataclass
class RoleJob(Checkpointable):
    """When Slurm requeues it, it is called again as it was. The run's state is in the run."""

    name: str
    role: str
    lease: Path
    patience: float

    def __call__(self) -> None:
        job_id, signals = JobEnvironment().job_id, set[int]()
        path = ending_file(self.lease.parent, job_id)
        path.unlink(missing_ok=True)
        # submitit's own handler requeues at once. The role must save first.
        requeue = signal.signal(signal.SIGUSR2, lambda number, _: signals.add(number))
        signal.signal(signal.SIGTERM, lambda number, _: signals.add(number))
        say(f"{self.name} runs on {socket.gethostname()}, as job {job_id}")
        ending = self._run(signals)
        write_json(path, asdict(ending))
        if signal.SIGUSR2 in signals and ending.cause == "stopped":
            say(f"{self.name} must give up its place; requeuing job {job_id}")
            signal.signal(signal.SIGUSR2, requeue)
            signal.raise_signal(signal.SIGUSR2)
        sys.exit(ending.cause != "done")

    def _run(self, signals: set[int]) -> Ending:
        lease, process = _Lease(self.lease, self.patience), None
        while True:
            stopping = bool(signals) or not lease.holds()
            if process is None and stopping:
                return Ending.of(STOPPED, 0)
            if process is None and lease.is_renewed:  # The launcher may have died long ago.
                process = RoleProcess(Order(**lease.content["orders"][self.role]))
            if process is not None:
                if stopping:
                    process.stop()
                lines, ending = process.poll()
                for line in lines:
                    say(line)
                if ending:
                    return ending
            time.sleep(_PAUSE)
