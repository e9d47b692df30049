"""Runs a role as a process on this machine. The other engines use the same process on a node."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import asdict

from utils.clock import running_seconds
from utils.iota.launch.contract import Cause, Ending, Job, JobOutput, RoleSpec
from utils.iota.launch.watchdog import ALARM, PIPE_VARIABLE, HangMonitor
from utils.signals import Suspension

_THREAD_POOLS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
_LINES_KEPT = 10_000
_SECONDS_TO_SHOW_THREADS = 5.0
_SECONDS_TO_DRAIN_STDERR = 1.0


class RoleProcess:
    """A role in a process group of its own, which Ctrl-C reaches only through the launcher."""

    def __init__(self, spec: RoleSpec) -> None:
        self._started = running_seconds()
        self._monitor = HangMonitor()
        self._has_hung = False
        self._is_reaped = False
        self._lines: deque[str] = deque(maxlen=_LINES_KEPT)
        environment = dict.fromkeys(_THREAD_POOLS, str(spec.threads)) | os.environ
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", spec.module, spec.role],
            cwd=spec.folder,
            env=environment | {PIPE_VARIABLE: str(self._monitor.write_end)},
            pass_fds=[self._monitor.write_end],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            process_group=0,
        )
        self._reader = threading.Thread(target=self._communicate, args=[spec], daemon=True)
        self._reader.start()

    def poll(self) -> JobOutput:
        code = self._process.poll()
        if code is None:
            self._end_if_hung()
        ending = None if code is None else self._clean_up(code)
        lines = [self._lines.popleft() for _ in range(len(self._lines))]
        return JobOutput(lines, ending)

    def stop(self) -> None:
        self._process.terminate()
        self.signal_group(signal.SIGCONT)  # A stop may have cut the end of a suspension short.

    def kill(self) -> None:
        self.signal_group(signal.SIGKILL)
        self._process.wait()
        self._is_reaped = True
        self._monitor.close()

    def signal_group(self, number: int) -> None:
        """Send a signal to the role, and to the processes that its Task has started."""
        if not self._is_reaped:  # The group's id may be another's by now.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    def _clean_up(self, code: int) -> Ending:
        ending = Ending.of(code, running_seconds() - self._started)
        self.kill()  # This ends the processes that the Task has started.
        self._reader.join(_SECONDS_TO_DRAIN_STDERR)
        if self._has_hung and ending.is_death:
            return Ending(Cause.HUNG, "hung for longer than *_iota_hang_seconds", ending.seconds)
        return ending

    def _end_if_hung(self) -> None:
        """Make a role that hangs show its threads and end. One that cannot even do so is killed."""
        overdue = self._monitor.seconds_overdue()
        if overdue > 0 and not self._has_hung:
            self._process.send_signal(ALARM)
            self._has_hung = True
        elif overdue > _SECONDS_TO_SHOW_THREADS:
            self._process.send_signal(signal.SIGKILL)

    def _communicate(self, spec: RoleSpec) -> None:
        """Send the spec, and collect the log. Stdin stays open, or else the role would stop."""
        with contextlib.suppress(BrokenPipeError), self._process as process:
            print(json.dumps(asdict(spec)), file=process.stdin, flush=True)
            for line in process.stderr or ():
                self._lines.append(line.rstrip("\n"))


class LocalEngine:
    """Runs the roles on this machine, and passes on Ctrl-Z, which reaches only the launcher."""

    def __init__(self) -> None:
        self._roles: dict[str, RoleProcess] = {}
        self._suspension = Suspension(self._signal_roles)

    def start(self, name: str, spec: Callable[[], RoleSpec]) -> Job:
        with self._suspension.deferred():
            self._roles[name] = RoleProcess(spec())
        return self._roles[name]

    def close(self) -> None:
        self._suspension.close()

    def _signal_roles(self, number: int) -> None:
        for role in self._roles.values():
            role.signal_group(number)
