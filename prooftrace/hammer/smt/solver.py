"""Runs Z3 as a child process, with limits on its effort, time and memory."""

import functools
import importlib.metadata
import math
import os
import re
import resource
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from prooftrace.hol_light.session import MEMORY_MB, Limit, Reply, Verdict
from utils.errors import InputError

_RLIMIT_PER_EFFORT = 4e6
"""Z3 counts its own work as `rlimit`. So much is one unit of effort, and takes about a second."""

_READING_EFFORT = 0.004  # the effort of reading a question
_END = b"end of answer\n"
_ANSWER = re.compile(rb"(?s)(\w+)\n(.*)\(:rlimit (\d+)\)\n" + _END)
_READ_BYTES = 2**16


class Z3Process:
    """A Z3 that is asked one question at a time, and remembers nothing between them.

    The process starts with the first question, and again if it has been killed or needs more time.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._limit = Limit.only()
        self._seconds = 0.0  # of CPU, that the process had used by its last answer
        self._killed_at = 0  # seconds of CPU

    def begin(self, question: str, limit: Limit) -> None:
        """Sends SMT-LIB commands that end with a check, and a request for the core or the proof."""
        if self._seconds + limit.seconds > self._killed_at:
            self.close()
        if not self._process:
            self._seconds = 0.0
            self._process = subprocess.Popen(
                [_program(), "-in", f"-memory:{MEMORY_MB}"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            resource.prlimit(self._process.pid, resource.RLIMIT_CORE, (0, 0))
        self._limit = limit
        # The system's limit is for a Z3 that overlooks its own. It is a hard one, which cannot be
        # raised again: Z3 catches the signal of a soft one, and may deadlock in its handler.
        self._killed_at = math.ceil(self._seconds + limit.seconds) + 1
        _, ceiling = resource.prlimit(self._process.pid, resource.RLIMIT_CPU)
        if ceiling != resource.RLIM_INFINITY:
            self._killed_at = min(self._killed_at, ceiling)
        resource.prlimit(self._process.pid, resource.RLIMIT_CPU, (self._killed_at,) * 2)
        rlimit = math.ceil(min(limit.effort, limit.seconds) * _RLIMIT_PER_EFFORT)
        text = f"(reset)(set-option :rlimit {rlimit}){question}(get-info :rlimit)"
        with suppress(BrokenPipeError):  # `finish` will tell.
            questions = cast(IO[bytes], self._process.stdin)
            questions.write(b'%s(echo "%s")\n' % (text.encode(), _END.strip()))
            questions.flush()

    def finish(self, hoped_for: bytes = b"unsat") -> Reply:
        """Waits for the answer. The verdict is `done` if the check says what was `hoped_for`, and
        the one field is then the core, the proof or the model."""
        answer = b""
        while not answer.endswith(_END) and (more := os.read(self.fileno(), _READ_BYTES)):
            answer += more
        before = self._seconds
        self._seconds = self._cpu_seconds()
        seconds = self._seconds - before
        parsed = _ANSWER.fullmatch(answer)
        if not parsed:
            self.close()
            return Reply("crashed", [], min(self._limit), seconds)
        status, output, rlimit = parsed.groups()
        effort = int(rlimit) / _RLIMIT_PER_EFFORT
        if status == hoped_for:
            return Reply("done", [output], _READING_EFFORT + effort, seconds)
        verdict: Verdict = "stopped" if effort >= min(self._limit) else "failed"
        return Reply(verdict, [], _READING_EFFORT + effort, seconds)

    def _cpu_seconds(self) -> float:
        assert self._process
        status = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        user_ticks, system_ticks = status[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")

    def fileno(self) -> int:
        assert self._process
        return cast(IO[bytes], self._process.stdout).fileno()

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()


@functools.cache
def _program() -> str:
    """Returns the path of `z3`. The package z3-solver installs it, perhaps not on the PATH."""
    with suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("z3-solver") or ():
            if file.name == "z3" and Path(str(file.locate())).is_file():
                return str(file.locate())
    if program := shutil.which("z3"):
        return program
    raise InputError("no program z3: pip install --force-reinstall z3-solver")
