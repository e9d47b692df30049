"""The callback that sends a run to its mirror."""

import contextlib
import time
from concurrent.futures import Future

from utils.log import log
from utils.metrics import Metrics
from utils.train.learner import Callback, Learner
from utils.train.mirroring import in_background, remote_cause

REPLACING = ".replaces-mirror"
"""In a run that `--fresh` began, until it has taken the place of the mirror's old one."""


class Uploads(Callback):
    """Uploads the run after each checkpoint, in a thread. The next upload mends a failed one."""

    def __init__(self) -> None:
        self._last_error = ""
        self._upload: Future[None] | None = None
        self._sent: int | None = None

    def after_batch(self, learner: Learner, metrics: Metrics) -> None:
        if self._upload and self._upload.done():
            self._wait(learner, 0)
        if not self._upload and learner.saved_at != self._sent:
            self._start(learner)

    def finish(self, learner: Learner) -> bool:
        """Make the last upload, once all is written. Returns whether the mirror is up to date."""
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
        run = learner.run
        mirror = run.mirror
        steps = learner.saved_at
        if mirror is None or steps is None:
            return
        self._sent = steps
        held = contextlib.ExitStack()
        checkpoints = {}
        for path in run.checkpoints.paths("best") + run.checkpoints.paths("latest"):
            with contextlib.suppress(FileNotFoundError):
                checkpoints[path] = held.enter_context(path.open("rb"))

        def upload() -> None:
            with held:
                marker = run.folder / REPLACING
                mirror.upload(run.identity.run_id, steps, checkpoints, marker.exists())
                marker.unlink(missing_ok=True)

        self._upload = in_background(upload)

    def _wait(self, learner: Learner, deadline: float) -> bool:
        """Wait for the upload in progress until `deadline`, and return whether it has worked."""
        upload = self._upload
        if not upload or not learner.run.mirror:
            return False
        try:
            upload.result(max(0, deadline - time.monotonic()))
        except Exception as error:  # Each file system has errors of its own.
            cause = remote_cause(error)
            if cause != self._last_error:
                log.warning(f"cannot update the mirror {learner.run.mirror.url}: {cause}")
            self._last_error = cause
        else:
            self._last_error = ""
        self._upload = None if upload.done() else upload
        return not self._last_error
