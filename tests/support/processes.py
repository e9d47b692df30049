"""Running the installed commands, as a user would."""

import json
import subprocess
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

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
    process: subprocess.Popen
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

    def start(self, name, *arguments, env=None, process_group=None):
        out, err = (self.folder / f"{len(self._started)}.{kind}" for kind in ("out", "err"))
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(
                [SCRIPTS / name, *map(str, arguments)],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=env,
                process_group=process_group,
            )
        self._started.append(process)
        return Command(process, out, err)

    def run(self, name, *arguments, code=0, env=None):
        return self.start(name, *arguments, env=env).wait(code)

    def refuses(self, name, *arguments, env=None):
        """Exit 2 and one line, which is returned."""
        (line,) = self.run(name, *arguments, code=2, env=env).stderr.splitlines()
        assert line.startswith("error: ")
        return line

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()
