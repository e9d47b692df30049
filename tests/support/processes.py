"""Running the installed commands, as a user would."""

import json
import subprocess
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.forked import ENTRY_POINTS, Forked

SCRIPTS = Path(sysconfig.get_path("scripts"))
PATIENCE = 240


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def is_running(process: psutil.Process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@dataclass
class Command:
    process: subprocess.Popen | Forked
    out: Path
    err: Path

    @property
    def stdout(self):
        return self.out.read_text()

    @property
    def stderr(self):
        return self.err.read_text()

    @property
    def json(self):
        return json.loads(self.stdout.splitlines()[-1])

    def wait(self, code=0):
        assert self.process.wait(PATIENCE) == code, self.stderr
        assert "Traceback" not in self.stderr
        return self

    def says(self, text):
        eventually(lambda: text in self.stderr or self.process.poll() is not None, repr(text))
        assert text in self.stderr

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)


class Processes:
    """Starts commands in one folder, and ends those that a failed test leaves."""

    def __init__(self, folder):
        self.folder = folder
        self._started = []

    def start(self, name, *arguments, env=None, process_group=None, cold=False, prelude=None):
        """Our commands are forked from a process that has imported torch, unless they are `cold`.

        With an `env` or a `process_group` it is always cold. `prelude` runs first in a fork.
        """
        out, err = (self.folder / f"{len(self._started)}.{kind}" for kind in ("out", "err"))
        words = [str(SCRIPTS / name), *map(str, arguments)]
        with out.open("w") as stdout, err.open("w") as stderr:
            if name in ENTRY_POINTS and not cold and env is None and process_group is None:
                process = Forked(words, self.folder, out, err, prelude)
            else:
                process = subprocess.Popen(
                    words,
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    env=env,
                    process_group=process_group,
                )
        self._started.append(process)
        return Command(process, out, err)

    def run(self, name, *arguments, code=0, **options):
        return self.start(name, *arguments, **options).wait(code)

    def refuses(self, name, *arguments, **options):
        """Exit 2 and one line, which is returned."""
        (line,) = self.run(name, *arguments, code=2, **options).stderr.splitlines()
        assert line.startswith("error: ")
        return line

    def fails_with(self, name, *arguments):
        """Exit 2 after some lines of log. Returns the last line, which is the error."""
        line = self.run(name, *arguments, code=2).stderr.splitlines()[-1]
        assert line.startswith("error: ")
        return line

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()
