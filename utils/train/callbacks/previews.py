"""The callback that saves a Task's previews, as files and in TensorBoard."""

import contextlib
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from utils.errors import describe
from utils.files import write_atomically
from utils.log import log
from utils.metrics import Metrics
from utils.train.assembly import inference
from utils.train.callbacks.reporting import Recorder
from utils.train.learner import Callback, Learner
from utils.train.run.folder import PREVIEWS
from utils.train.seeds import seeded
from utils.train.summaries.images import image_summary, png_in
from utils.train.task import NoDataError, Shard, ready_batches


class Previews(Callback):
    """Saves previews of the batch just trained on, as augmented, and of a validation batch."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._drawn_at = 0

    def after_batch(self, learner: Learner, metrics: Metrics) -> None:
        interval = learner.task.settings.learner.preview_interval
        if interval and (learner.steps == 1 or learner.steps % interval == 0):
            self._draw(learner)

    def on_end(self, learner: Learner) -> None:
        is_new = learner.steps not in (self._drawn_at, learner.resumed_from)
        if is_new and learner.task.settings.learner.preview_interval:
            self._draw(learner)

    def _draw(self, learner: Learner) -> None:
        task = learner.task
        self._drawn_at = learner.steps
        if not task.has("preview"):
            return
        with learner.timers("previews"), seeded(0, task.device), inference(task):
            for split, batch in _batches(learner):
                for name, content in task.preview(batch).items():
                    self._show(learner, split, name, content)

    def _show(self, learner: Learner, split: str, name: str, content: Any) -> None:
        events = self._recorder.events
        tag = f"previews/{split}/{name}"
        if isinstance(content, str):
            events.note(tag, content, learner.steps)
            suffix = "txt"
            data = content.encode(errors="backslashreplace")
        else:
            events.write(image := image_summary(tag, content), learner.steps)
            suffix = "png"
            data = png_in(image)
        folder = learner.run.folder / PREVIEWS
        try:
            folder.mkdir(exist_ok=True)
            write_atomically(
                folder / f"{learner.steps:09}-{split}-{quote(name, '')}.{suffix}", data
            )
        except OSError as error:
            log.warning(f"{describe(error)}; this preview is not kept")


def _batches(learner: Learner) -> Iterator[tuple[str, Any]]:
    task = learner.task
    if learner.batch is not None:
        yield "train", learner.batch
    with contextlib.suppress(NoDataError, StopIteration):
        batches = task.batches("validation", task.settings.run.seed, Shard(), 0)
        yield "validation", next(ready_batches(task, batches))
