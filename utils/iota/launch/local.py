"""A role as a process on this machine. The other engines run one of these on a node."""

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
from utils.iota.launch.contract import Ending, Job, News, Order
from utils.iota.launch.watchdog import ALARM, PIPE_VARIABLE, HangMonitor
from utils.signals import Suspension

_THREAD_POOLS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
_LINES_KEPT = 10_000
_SECONDS_TO_SHOW_THREADS = 5.0


class RoleProcess:
    """In a process group of its own, so that Ctrl-C reaches it only through the launcher."""

    def __init__(self, order: Order) -> None:
        self._started = running_seconds()
        self._monitor = HangMonitor()
        self._has_hung = self._is_reaped = False
        self._lines: deque[str] = deque(maxlen=_LINES_KEPT)
        environment = dict.fromkeys(_THREAD_POOLS, str(order.threads)) | os.environ
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "utils.iota.launch.child", order.role],
            cwd=order.folder,
            env=environment | {PIPE_VARIABLE: str(self._monitor.write_end)},
            pass_fds=[self._monitor.write_end],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            process_group=0,
        )
        self._reader = threading.Thread(target=self._converse, args=[order], daemon=True)
        self._reader.start()

    def poll(self) -> News:
        ending = None
        if (code := self._process.poll()) is not None:
            ending = Ending.of(code, running_seconds() - self._started)
            self.kill()  # What the Task has started in its turn.
            self._reader.join(1)
            if self._has_hung and ending.is_death:
                ending = Ending("hung", "hung for longer than *_iota_hang_seconds", ending.seconds)
        elif (overdue := self._monitor.seconds_overdue()) > 0:
            is_frozen = self._has_hung and overdue > _SECONDS_TO_SHOW_THREADS
            if is_frozen or not self._has_hung:
                self._process.send_signal(signal.SIGKILL if is_frozen else ALARM)
            self._has_hung = True
        return [self._lines.popleft() for _ in range(len(self._lines))], ending

    def stop(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        self.signal_group(signal.SIGKILL)
        self._process.wait()
        self._is_reaped = True
        self._monitor.close()

    def signal_group(self, number: int) -> None:
        """Sends a signal to the role, and to the processes that its Task has started."""
        if not self._is_reaped:  # The group's id may be another's by now.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    def _converse(self, order: Order) -> None:
        """The pipes stay open while the role lives: it stops when its stdin closes."""
        with contextlib.suppress(BrokenPipeError), self._process as process:
            print(json.dumps(asdict(order)), file=process.stdin, flush=True)
            for line in process.stderr or ():
                self._lines.append(line.rstrip("\n"))


class LocalEngine:
    """Ctrl-Z reaches only the launcher's process group, so this passes it on to the roles."""

    def __init__(self) -> None:
        self._roles: dict[str, RoleProcess] = {}
        self._suspension = Suspension(self._signal_roles)

    def start(self, name: str, order: Callable[[], Order]) -> Job:
        with self._suspension.deferred():
            self._roles[name] = RoleProcess(order())
        return self._roles[name]

    def close(self) -> None:
        self._suspension.close()

    def _signal_roles(self, number: int) -> None:
        for role in self._roles.values():
            role.signal_group(number)
