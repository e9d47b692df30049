"""Sending a run to its mirror and fetching it back, so that no fault there holds the run up."""

import contextlib
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

from utils.errors import DamagedFileError, InputError, describe
from utils.files import names_in, random_id, require_writable, time_label
from utils.iota.settings import IotaSettings
from utils.log import log
from utils.metrics import Metrics
from utils.sync.ownership import Ownership
from utils.train.checkpoint import Checkpoint, Checkpoints
from utils.train.learner import Callback, Learner
from utils.train.mirror import Manifest, Mirror, mirror_of
from utils.train.settings import TaskSettings

Result = TypeVar("Result")

REPLACING = ".replaces-mirror"
"""In a run that `--fresh` began, until it has taken the place of the mirror's old one."""


class Uploads(Callback):
    """After each checkpoint, beside training. One that fails is made good by the next."""

    def __init__(self) -> None:
        self._complaint = ""
        self._upload: Future[None] | None = None
        self._sent: int | None = None

    def after_batch(self, learner: Learner, metrics: Metrics) -> None:
        if self._upload and self._upload.done():
            self._wait(learner, 0)
        if not self._upload and learner.saved_at != self._sent:
            self._start(learner)

    def finish(self, learner: Learner) -> bool:
        """Once all is written. Returns whether the mirror is up to date."""
        if learner.saved_at is None:  # The run has no checkpoint, so there is nothing to lose.
            return True
        deadline = time.monotonic() + learner.task.settings.learner.mirror_timeout
        self._wait(learner, deadline)
        if not self._upload:
            self._start(learner)
        if is_sent := self._wait(learner, deadline):
            log.info(f"the mirror has step {self._sent}")
        else:
            log.warning("the mirror is behind; resume the run to send what it lacks")
        return is_sent

    def _start(self, learner: Learner) -> None:
        run, steps = learner.run, learner.saved_at
        if (mirror := run.mirror) is None or steps is None:
            return
        self._sent, held, checkpoints = steps, contextlib.ExitStack(), {}
        for path in run.checkpoints.paths("best") + run.checkpoints.paths("latest"):
            with contextlib.suppress(FileNotFoundError):
                checkpoints[path] = held.enter_context(path.open("rb"))

        def upload() -> None:
            with held:
                wish = run.folder / REPLACING
                mirror.upload(run.identity.run_id, steps, checkpoints, wish.exists())
                wish.unlink(missing_ok=True)

        self._upload = _in_background(upload)

    def _wait(self, learner: Learner, deadline: float) -> bool:
        """Returns whether an upload has worked."""
        if not (upload := self._upload) or not learner.run.mirror:
            return False
        try:
            upload.result(max(0, deadline - time.monotonic()))
        except Exception as error:  # Each file system has errors of its own.
            if (complaint := _cause(error)) != self._complaint:
                log.warning(f"cannot update the mirror {learner.run.mirror.url}: {complaint}")
            self._complaint = complaint
        else:
            self._complaint = ""
        self._upload = None if upload.done() else upload
        return not self._complaint


def fetch(settings: TaskSettings, task_name: str) -> None:
    """Before a Run is made: restore it from its mirror, if it is not here, or is further there."""
    if (mirror := mirror_of(settings, task_name)) is None:
        return
    own = _latest_in(mirror.folder)
    try:
        found = _in_background(mirror.manifest).result(settings.learner.mirror_timeout)
        if found and found.files and (own is None or _is_further(found, own)):
            _restore(mirror, found)
    except Exception as error:
        complaint = f"cannot restore from the mirror {mirror.url}: {_cause(error)}"
        if own is None:  # Starting anew in silence could repeat days of work.
            raise InputError(f"{complaint}; --fresh trains a new run without it") from None
        log.warning(f"{complaint}; going on with the run that is here")


def _is_further(found: Manifest, own: Checkpoint) -> bool:
    return found.run_id == own.identity.run_id and found.steps > own.steps


def _restore(mirror: Mirror, manifest: Manifest) -> None:
    """All or nothing. What was here is moved aside."""
    folder = mirror.folder
    require_writable(folder.parent)
    with tempfile.TemporaryDirectory(prefix=".restoring-", dir=folder.parent) as scratch:
        mirror.download(manifest, copy := Path(scratch, folder.name))
        if (latest := _latest_in(copy)) is None:
            raise InputError("it has no readable checkpoint")
        if names_in(folder):
            with contextlib.closing(
                Ownership([folder], None, "mover", random_id(), IotaSettings())
            ):
                old = folder.rename(folder.with_name(f"{folder.name}-{time_label()}"))
            log.info(f"moved what was here to {old}")
        folder.mkdir(exist_ok=True)
        for name in sorted(names_in(copy), key=lambda name: name == "checkpoints"):
            (copy / name).rename(folder / name)
    log.info(f"restored step {latest.steps} from {mirror.url}")


def _latest_in(folder: Path) -> Checkpoint | None:
    try:
        found = Checkpoints(folder / "checkpoints").load("latest", "best")
    except DamagedFileError:
        return None
    return found[1] if found else None


def _in_background(work: Callable[[], Result]) -> Future[Result]:
    """Unlike an executor's thread, this one does not keep the process alive if a server hangs."""
    future = Future[Result]()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _cause(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return describe(error).partition("\n")[0] or type(error).__name__
