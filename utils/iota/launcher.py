"""Starts the roles as processes on this machine, and sees that all of them end."""

import contextlib
import json
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import asdict

from utils.cli import BAD_INPUT, DONE, NEGATIVE
from utils.config import Config
from utils.iota.directory import SyncDirectory
from utils.iota.loop import announce
from utils.iota.run import Limits, Run
from utils.iota.status import progress_line
from utils.log import Progress, log, say
from utils.signals import StopSignals

_SECONDS_TO_SAVE, _SECONDS_TO_LEAVE = 60, 1.5


class _Child:
    """In a process group of its own, so that Ctrl-C reaches it only through the launcher."""

    def __init__(self, role: str, arguments: Sequence[str], errors: set[str]) -> None:
        self.role, self._errors = role, errors
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "utils.iota.child", role, *arguments],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            process_group=0,
        )
        self._relay = threading.Thread(target=self._pass_on, daemon=True)
        self._relay.start()

    def _pass_on(self) -> None:
        for line in self.process.stderr or ():
            if line not in self._errors:  # Every role is apt to trip over the same thing.
                say(line.rstrip("\n"))
            if line.startswith("error: "):
                self._errors.add(line)

    def wait(self, deadline: float) -> None:
        try:
            self.process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._relay.join(1)


def launch(
    run: Run, task: str, workers: Sequence[str], limits: Limits, signals: StopSignals
) -> int:
    """Returns the exit code. A role that fails ends the run, which can then be resumed."""
    run.check_before_starting()
    announce(run)
    children: list[_Child] = []
    errors: set[str] = set()
    failed = None
    try:
        with contextlib.suppress(KeyboardInterrupt):
            for role in ("syn", *workers):
                arguments = _arguments(run.config, task, limits if role == "syn" else Limits())
                with signals.deferred():
                    children.append(_Child(role, arguments, errors))
            failed = _supervise(children, run.directory)
    finally:
        signals.ignore()
        _stop(children)
    # SIGTERM itself ends only a SYN that is still starting, and so has nothing to save.
    if (
        failed is None
        and children
        and children[0].process.returncode not in (DONE, -signal.SIGTERM)
    ):
        failed = children[0]
    if failed is None:
        return DONE
    code = failed.process.returncode
    if code != BAD_INPUT:
        how = f"signal {-code}" if code < 0 else f"exit code {code}"
        say(f"error: {failed.role.upper()} ended with {how}; start the run again to resume it")
    return BAD_INPUT if code == BAD_INPUT else NEGATIVE


def _arguments(config: Config, task: str, limits: Limits) -> list[str]:
    overridden = {k: value for k, value in config.values.items() if value != config.in_file[k]}
    return [
        f"--task={task}",
        *(f"--set={name}={json.dumps(value)}" for name, value in overridden.items()),
        *(f"--{name}={value}" for name, value in asdict(limits).items() if value is not None),
        *("--", str(config.path)),
    ]


def _supervise(children: list[_Child], directory: SyncDirectory) -> _Child | None:
    """Until SYN is done. Returns the role that failed, if one did."""
    earlier_syn = directory.status().get("syn")
    acks = [child for child in children if child.role == "ack"]
    with Progress("starting") as progress:
        while children[0].process.poll() != DONE:
            if failed := next((child for child in children if child.process.poll()), None):
                return failed
            no_ack_is_left = all(ack.process.poll() == DONE for ack in acks)
            status = directory.status()
            is_ours = status.get("syn") != earlier_syn
            if no_ack_is_left:
                if not (is_ours and "weights_sha256" in status):  # Else SYN has ended the run.
                    log.warning("the last ACK has been stopped, so the run stops too")
                break
            if is_ours:
                progress.show(*progress_line(status))
            time.sleep(0.1)
    return None


def _stop(children: list[_Child]) -> None:
    asked = time.monotonic()
    for child in children:
        child.process.terminate()
    for child in reversed(children):
        child.wait(asked + (_SECONDS_TO_SAVE if child.role == "syn" else _SECONDS_TO_LEAVE))
