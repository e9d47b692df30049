"""The engine that runs a sweep on this machine. Each trial is a fork, so torch is imported once."""

import gc
import importlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence

from utils.iota.launch.contract import Ending, Job, JobOutput, RoleSpec
from utils.signals import STOP_SIGNALS


class ForkEngine:
    """Calls `work` in a new process for each job. It returns that process's exit code.

    `modules` are imported here, so that no fork need do so.
    """

    def __init__(self, work: Callable[[RoleSpec], int], modules: Sequence[str]) -> None:
        self._work = work
        for name in modules:
            importlib.import_module(name)
        gc.freeze()  # Or each fork's collector would touch, and so copy, all of those objects.

    def start(self, name: str, spec: Callable[[], RoleSpec]) -> Job:
        return _Fork(self._work, spec())

    def close(self) -> None:
        """Do nothing: the forks are all there is."""


class _Fork:
    def __init__(self, work: Callable[[RoleSpec], int], spec: RoleSpec) -> None:
        self._process = multiprocessing.get_context("fork").Process(target=_run, args=(work, spec))
        # Until the fork has handlers of its own, a signal would reach those of the sweep.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def poll(self) -> JobOutput:
        code = self._process.exitcode
        return JobOutput([], None if code is None else Ending.of(code))

    def stop(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        self._process.kill()
        self._process.join()


def _run(work: Callable[[RoleSpec], int], spec: RoleSpec) -> None:
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=_stop_with_the_sweep, daemon=True).start()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    sys.exit(work(spec))


def _stop_with_the_sweep() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
