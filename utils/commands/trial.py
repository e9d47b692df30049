"""The process of one trial of a sweep: an ordinary training command, with its output in a file."""

import contextlib
import json
import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from utils.cli import DONE
from utils.commands import entry
from utils.errors import DamagedFileError
from utils.iota.launch.contract import STOPPED, TRIAL, RoleSpec, seconds_to_stop
from utils.results.runs import read_run
from utils.signals import stop_with_parent

MODULE = "utils.commands.trial"
IMPORTS = ("torch._dynamo", "utils.commands.train_modes", "utils.iota.loop")
"""What each trial imports. The first comes with any optimizer, and takes over a second."""


@dataclass(frozen=True)
class TrialOrder:
    """What a trial runs. It travels as the `config` of a RoleSpec."""

    words: list[str]  # `iota_train` or `iota_run`, with all its arguments but `--minutes`
    run_folder: str
    log_file: str

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def run_trial(spec: RoleSpec) -> int:
    """Run the trial for what is left of its minutes, and return the exit code."""
    order = TrialOrder(**json.loads(spec.config))
    run_folder = Path(order.run_folder)
    _send_output_to(order.log_file)
    sys.argv = list(order.words)
    if spec.minutes is not None:
        spent = 0.0
        with contextlib.suppress(FileNotFoundError, DamagedFileError):
            spent = read_run(run_folder).results.seconds_trained / 60
        sys.argv.append(f"--minutes={max(0.0, spec.minutes - spent)}")
    code: int = getattr(entry, order.words[0])()
    if code != DONE:
        return code
    with contextlib.suppress(FileNotFoundError):
        if read_run(run_folder).results.has_ended:
            return DONE
    return STOPPED


def _send_output_to(path: str) -> None:
    """Replace the standard streams too: in a fork they may be a progress bar's."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    for number in (1, 2):
        os.dup2(descriptor, number)
    stream = os.fdopen(descriptor, "w", buffering=1, errors="backslashreplace")
    sys.stdout = stream
    sys.stderr = stream


def _main() -> int:
    """Run a trial on a cluster's node. As for a role, its RoleSpec comes on stdin."""
    line = sys.stdin.readline()
    if not line.endswith("\n"):
        return STOPPED  # The sweep has died already.
    os.dup(2)  # The parent takes the closing of this pipe for the end of the process.
    stop_with_parent(seconds_to_stop(TRIAL))
    return run_trial(RoleSpec(**json.loads(line)))


if __name__ == "__main__":
    sys.exit(_main())
