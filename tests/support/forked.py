"""A command as a real process that starts at once: a fork of a server that has imported torch."""

import contextlib
import os
import signal
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

from rig.stage import FORKS

ENTRY_POINTS = {entry.name: entry for entry in distribution("prooftrace").entry_points}


def _run(words, folder, out, err, environment, prelude):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, path in (1, out), (2, err):
        os.dup2(os.open(path, os.O_WRONLY), number)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = words
    if prelude:
        prelude()
    sys.exit(ENTRY_POINTS[Path(words[0]).name].load()())


class Forked:
    """Has the part of Popen's interface that the tests use."""

    def __init__(self, words, folder, out, err, prelude):
        self._words = words
        arguments = words, folder, out, err, dict(os.environ), prelude
        self._process = FORKS.Process(target=_run, args=arguments)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._words, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
