"""What the tests of the launcher and its engines share."""

import os
import signal
import subprocess
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

from tests.support import toy
from tests.support.processes import eventually
from utils.iota.launch import child, local
from utils.sync.directory import SyncDirectory
from utils.train.checkpoint import Checkpoints

_PACED = """
import time

class Paced(Line):
    def loss(self, batch):
        time.sleep(0.02)
        return super().loss(batch)
"""

PACED = "config.json", "--task", "paced.py:Paced"
"""The arguments for a Line that leaves the cores free while a test waits for something else."""


SWEEP = "--vary=task_learning_rate=0,0.1", "--steps=5", "--json"


def assert_swept(sweep, where):
    """Each trial of `SWEEP` has run with its own rate, and the log says `where`."""
    frozen, learning = sweep.wait().json["settings"]
    assert frozen["mean"] > learning["mean"]
    assert sweep.stderr.count(where) == 2


def task(name, file=toy.__file__):
    """Return the arguments that name the config and a Task."""
    return "config.json", "--task", f"{file}:{name}"


def write_project(folder, config):
    """Write a user's working directory: the config's text, and the Task of `PACED`."""
    (folder / "config.json").write_text(config)
    (folder / "paced.py").write_text(Path(toy.__file__).read_text() + _PACED)
    (folder / "utils.py").write_text("raise SystemExit('the user has a utils.py too')")


def past(launcher, version, name="line", generation=1):
    """Wait until a SYN of at least this generation has published weights later than `version`."""
    directory = SyncDirectory(launcher.out.parent / "runs" / name / "sync")

    def is_past():
        assert launcher.process.poll() is None, launcher.stderr
        return any(s.generation >= generation and s.version > version for s in directory.stamps())

    eventually(is_past, f"step {version}")
    return directory


def saved(directory):
    """Return the step of the latest checkpoint."""
    return Checkpoints(directory.root.parent / "checkpoints").load("latest")[1].steps


def forking_roles():
    """A prelude that makes a launcher fork its roles, which spares each the import of torch.

    The roles are still processes of their own, with the pipes, group and environment that the
    launcher asks for. Tests of how a role's Python starts or exits do without this.
    """
    local.subprocess = SimpleNamespace(Popen=_ForkedRole, PIPE=subprocess.PIPE)


class _ForkedRole(subprocess.Popen):
    """A Popen whose child calls a role's entry point where it would execute a new Python."""

    def __init__(self, words, *, env, pass_fds, **options):
        self._role = words[-1]
        self._environment = env
        (self._kept_descriptor,) = pass_fds
        super().__init__(words, pass_fds=pass_fds, preexec_fn=self._run, **options)

    def _run(self):
        try:
            # This closes Popen's own pipe too, which tells the parent that the child has started.
            os.closerange(3, self._kept_descriptor)
            os.closerange(self._kept_descriptor + 1, os.sysconf("SC_OPEN_MAX"))
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGTSTP):
                signal.signal(number, signal.SIG_DFL)
            signal.signal(signal.SIGPIPE, signal.SIG_IGN)  # As a new Python would.
            os.environ.update(self._environment)
            with open(0) as sys.stdin:
                sys.argv = [child.__name__, self._role]
                os._exit(child.main())
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
