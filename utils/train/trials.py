"""Quick ways to find a Task's bugs. They work in a scratch folder, and leave its run alone."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from utils.log import Progress
from utils.metrics import Metrics
from utils.timers import Timers
from utils.train.bundle import restore
from utils.train.callbacks.reporting import ProgressLine
from utils.train.checkpoint import Checkpoint
from utils.train.feed import Feed, OneBatch
from utils.train.fitting import fit
from utils.train.learner import Callback, Learner
from utils.train.loops import predict
from utils.train.run import Limits, Run
from utils.train.run.folder import BUNDLE_FILE

OVERFIT_STEPS = 200
SMOKE_STEPS = 3
_SMOKE_BATCHES = 2


class _FirstAndLast(Callback):
    def __init__(self) -> None:
        self.first: dict[str, float] = {}
        self.last: dict[str, float] = {}

    def after_batch(self, learner: Learner, metrics: Metrics) -> None:
        self.last = metrics.values_now()
        self.first = self.first or self.last


def overfit(run: Run, steps: int, callbacks: Sequence[Callback] = ()) -> dict[str, Any]:
    """Train on one batch. The results have its loss terms, `first` and `last`."""
    terms = _FirstAndLast()
    with _scratch(run), Progress("starting") as progress:
        run.check_before_starting()
        learner = Learner(run, Limits(steps=steps), [*callbacks, terms, ProgressLine(progress)])
        learner.feed = OneBatch(run.task, learner.timers)
        learner.can_validate = False
        learner.train()
    return {"steps": learner.steps, "first": terms.first, "last": terms.last}


def smoke(run: Run, steps: int, callbacks: Sequence[Callback] = ()) -> dict[str, Any]:
    """Try a little of everything: train, validate, save, resume, open the bundle, and predict."""
    run.task.batch_limit = _SMOKE_BATCHES
    with _scratch(run):
        fit(run, Limits(steps=steps - 1), callbacks)
        results = fit(run, Limits(steps=steps), callbacks)
        path = run.folder / BUNDLE_FILE
        task = restore(type(run.task), run.config, path, Checkpoint.read(path), {})
        if task.has("predict"):
            batch = Feed(run.task, Timers()).next(steps, should_stop=lambda: False)
            next(predict(task, [batch]), None)
    return results


@contextlib.contextmanager
def _scratch(run: Run) -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="iota_train-") as folder:
        run.divert_to(Path(folder))
        yield
