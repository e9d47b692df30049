"""Restoring a run from its mirror. `utils.train.callbacks.uploads` keeps the mirror up to date."""

import contextlib
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

from utils.errors import DamagedFileError, InputError, describe
from utils.files import names_in, random_id, require_writable, time_label
from utils.iota.settings import IotaSettings
from utils.log import log
from utils.sync.ownership import Ownership
from utils.train.checkpoint import Checkpoint, Checkpoints
from utils.train.mirroring.remote import Manifest, Mirror, mirror_of
from utils.train.settings import TaskSettings

Result = TypeVar("Result")


def fetch(settings: TaskSettings, task_name: str) -> None:
    """Restore a run from its mirror, if it is not here or is further there. Call it before Run."""
    if (mirror := mirror_of(settings, task_name)) is None:
        return
    own = _latest_in(mirror.folder)
    try:
        found = in_background(mirror.manifest).result(settings.learner.mirror_timeout)
        if found and found.files and (own is None or _is_further(found, own)):
            _restore(mirror, found)
    except Exception as error:
        complaint = f"cannot restore from the mirror {mirror.url}: {remote_cause(error)}"
        if own is None:  # Starting anew in silence could repeat days of work.
            raise InputError(f"{complaint}; --fresh trains a new run without it") from None
        log.warning(f"{complaint}; going on with the run that is here")


def _is_further(found: Manifest, own: Checkpoint) -> bool:
    return found.run_id == own.identity.run_id and found.steps > own.steps


def _restore(mirror: Mirror, manifest: Manifest) -> None:
    """Download the whole mirror before anything changes, and move what was here aside."""
    folder = mirror.folder
    require_writable(folder.parent)
    with tempfile.TemporaryDirectory(prefix=".restoring-", dir=folder.parent) as scratch:
        copy = Path(scratch, folder.name)
        mirror.download(manifest, copy)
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


def in_background(work: Callable[[], Result]) -> Future[Result]:
    """Run `work` in a thread that, unlike an executor's, cannot keep the process alive."""
    future = Future[Result]()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def remote_cause(error: Exception) -> str:
    """Describe any file system's error in one line."""
    if isinstance(error, TimeoutError):
        return "no answer in time"
    return describe(error).partition("\n")[0] or type(error).__name__
