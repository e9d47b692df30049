"""What the tests of the launcher and its engines share."""

from tests.support import toy
from tests.support.processes import eventually
from utils.sync.directory import SyncDirectory
from utils.train.checkpoint import Checkpoints


def task(name, file=toy.__file__):
    """Return the arguments that name the config and a Task."""
    return "config.json", "--task", f"{file}:{name}"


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
