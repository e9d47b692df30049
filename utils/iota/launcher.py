"""Starts the roles as processes on this machine, and sees that all of them end."""

import contextlib
import json
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

from utils.cli import BAD_INPUT, DONE, NEGATIVE
from utils.iota.loop import announce
from utils.iota.run import Limits, Run
from utils.iota.status import progress_line
from utils.log import Progress, say
from utils.signals import StopSignals

_SECONDS_TO_SAVE, _SECONDS_TO_LEAVE = 60, 5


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

    def wait(self) -> None:
        try:
            self.process.wait(_SECONDS_TO_SAVE if self.role == "syn" else _SECONDS_TO_LEAVE)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._relay.join(1)


def launch(
    run: Run, task: str, workers: Sequence[str], limits: Limits, signals: StopSignals
) -> int:
    """Returns the exit code. A role that fails ends the run, which can then be resumed."""
    if run.check_stored() is None and not run.directory.stamps():
        run.load_first_weights()  # So that bad input is refused before anything starts.
    announce(run)
    config = run.config
    arguments = [f"--task={task}"]
    for name, value in config.values.items():
        if value != config.in_file[name]:
            arguments.append(f"--set={name}={json.dumps(value)}")
    for_syn = [f"--{name}={value}" for name, value in vars(limits).items() if value is not None]
    earlier_syn = run.directory.status().get("syn")
    children: list[_Child] = []
    errors: set[str] = set()
    failed = None
    try:
        with contextlib.suppress(KeyboardInterrupt), Progress("starting") as progress:
            for role in ("syn", *workers):
                own = [*arguments, *(for_syn if role == "syn" else ()), "--", str(config.path)]
                with signals.deferred():
                    children.append(_Child(role, own, errors))
            while failed is None and children[0].process.poll() != DONE:
                time.sleep(0.1)
                failed = next((child for child in children if child.process.poll()), None)
                if (status := run.directory.status()).get("syn") != earlier_syn:
                    progress.show(*progress_line(status))
    finally:
        signals.ignore()
        for child in children:
            child.process.terminate()
        for child in children:
            child.wait()
    # A SYN that is stopped while it still imports has lost nothing; one that fails to save has.
    if failed is None and children and children[0].process.returncode > 0:
        failed = children[0]
    if failed is None:
        return DONE
    code = failed.process.returncode
    if code != BAD_INPUT:
        how = f"signal {-code}" if code < 0 else f"exit code {code}"
        say(f"error: {failed.role.upper()} ended with {how}; start the run again to resume it")
    return BAD_INPUT if code == BAD_INPUT else NEGATIVE
