"""The role commands as real processes, forked from one that has already imported torch."""

import contextlib
import functools
import json
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

from utils.commands.roles import role_command
from utils.files import names_in, write_atomically
from utils.sync.broadcast import Broadcast, BroadcastReader
from utils.sync.directory import SyncDirectory

PATIENCE = 120  # seconds
_POLL_SECONDS = 0.02

FORKS = multiprocessing.get_context("forkserver")
# Each child imports the main module again, which may be pytest's.
FORKS.set_forkserver_preload(
    ["torch._dynamo", "utils.iota.loop", "utils.commands.roles", *{"pytest"} & sys.modules.keys()]
)

Result = TypeVar("Result")


def wait_for(condition: Callable[[], Result | None], what: str) -> Result:
    """Poll `condition` until its result is true, and return that. `what` is for the time-out."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(_POLL_SECONDS)
    return result


def _run_logged(main: Callable[[], None], log: Path) -> None:
    os.chdir(log.parents[1])
    with log.open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    main()


def _command(role: str, arguments: list[str], prelude: Callable[[], None] | None) -> None:
    sys.argv = [f"iota_{role}", *arguments]
    if prelude:
        prelude()
    sys.exit(role_command(role)())


class Child:
    """The process of one role, with its stdout and stderr in the file `log`."""

    def __init__(self, role: str, main: Callable[[], None], log: Path) -> None:
        self.role = role
        self._log = log
        log.touch()
        self._process = FORKS.Process(target=_run_logged, args=(main, log))
        self._process.start()
        self.pid = self._process.pid or 0
        self._code: int | None = None

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    @property
    def code(self) -> int | None:
        """The exit code, or None while the process runs."""
        if self._code is None:
            self._code = self._process.exitcode
            if self._code is not None:
                self._process.close()
        return self._code

    def send(self, number: int) -> None:
        if self.code is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def wait(self) -> int | None:
        wait_for(lambda: self.code is not None, f"{self.role} to end")
        return self.code

    def stop(self, number: int = signal.SIGTERM) -> int | None:
        self.send(number)
        return self.wait()

    def says(self, text: str) -> None:
        """Wait until the process has written `text`."""
        wait_for(lambda: text in self.output or self.code is not None, repr(text))
        if text not in self.output:
            raise RuntimeError(f"{self.role} ended without saying {text!r}:\n{self.output}")


class Stage:
    """A folder with a config, in which the roles of one Task are started. It ends them all."""

    def __init__(self, folder: Path, task: str, **config: Any) -> None:
        self.folder = folder
        self.config_file = folder / "config.json"
        self.children: list[Child] = []
        self._task = task
        self.config = {"run_dir": str(folder / "runs")} | config
        self.run_folder = Path(self.config["run_dir"]) / task.rpartition(":")[2].lower()
        self.directory = SyncDirectory(self.run_folder / "sync")
        (folder / "output").mkdir(parents=True)
        self.edit()

    def edit(self, **keys: Any) -> None:
        """Change these keys in the config file."""
        self.config |= keys
        write_atomically(self.config_file, json.dumps(self.config).encode())

    def start(self, role: str, *flags: str, prelude: Callable[[], None] | None = None) -> Child:
        """Start a role's command. `prelude` runs in the new process, before the command."""
        arguments = [str(self.config_file), f"--task={self._task}", *flags]
        return self.run(role, functools.partial(_command, role, arguments, prelude))

    def run(self, role: str, main: Callable[[], None]) -> Child:
        """Start a process that calls `main` in place of the role's command."""
        log = self.folder / "output" / f"{len(self.children):04}-{role}.txt"
        self.children.append(Child(role, main, log))
        return self.children[-1]

    def version(self) -> int:
        return next((stamp.version for stamp in self.directory.stamps()), 0)

    def advances(self, steps: int = 10) -> None:
        """Wait until the run has taken this many more steps."""
        goal = self.version() + steps
        wait_for(lambda: self.version() >= goal, f"step {goal}")

    def newest(self) -> Broadcast:
        wait_for(self.directory.stamps, "weights")
        return wait_for(BroadcastReader(self.directory).read_new, "weights")

    def pending(self) -> set[str]:
        """Return the updates that are present, and not in the newest ledger."""
        ledger = self.newest().counters.ledger
        return {*names_in(self.directory.updates)} - ledger.keys()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for child in self.children:
            child.send(signal.SIGKILL)
        for child in self.children:
            child.wait()
