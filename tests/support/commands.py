"""Running a command's entry point in this process, which spares the import of torch."""

import contextlib
import io
import json
import logging
import sys
from dataclasses import dataclass
from importlib.metadata import entry_points
from unittest.mock import patch

from utils.log import log


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout.splitlines()[-1])


class Commands:
    """Like `Processes`, for what needs no process of its own."""

    def __init__(self, folder):
        self.folder = folder

    def run(self, name, *arguments, code=0):
        (entry,) = entry_points(group="console_scripts", name=name)
        stdout, stderr = io.StringIO(), io.StringIO()
        with (
            contextlib.chdir(self.folder),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
            patch.object(sys, "argv", [name, *map(str, arguments)]),
            patch.multiple(log, handlers=[], propagate=log.propagate, level=log.level),
            patch.object(logging, "raiseExceptions", logging.raiseExceptions),
        ):
            finished = Finished(entry.load()(), stdout.getvalue(), stderr.getvalue())
        assert finished.code == code, finished.stderr
        return finished

    def refuses(self, name, *arguments):
        """Exit 2, with one line of error at the end, which is returned."""
        *before, line = self.run(name, *arguments, code=2).stderr.splitlines()
        assert line.startswith("error: ")
        assert not any(other.startswith("error: ") for other in before)
        return line
