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

        self._upload = in_background(upload)

    def _wait(self, learner: Learner, deadline: float) -> bool:
        """Returns whether an upload has worked."""
        if not (upload := self._upload) or not learner.run.mirror:
            return False
        try:
            upload.result(max(0, deadline - time.monotonic()))
        except Exception as error:  # Each file system has errors of its own.
            if (complaint := remote_cause(error)) != self._complaint:
                log.warning(f"cannot update the mirror {learner.run.mirror.url}: {complaint}")
            self._complaint = complaint
        else:
            self._complaint = ""
        self._upload = None if upload.done() else upload
        return not self._complaint
