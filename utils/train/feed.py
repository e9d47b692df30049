"""The Learner's supply of training batches."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from utils.metrics import Metric, Metrics
from utils.timers import Timers
from utils.train.assembly import inference
from utils.train.optimization.update import augmented
from utils.train.seeds import seed_everything, seed_of
from utils.train.task import AnyTask, Shard

END = object()
"""Stands in for a batch at the end of an epoch."""

_POLL_SECONDS = 0.02


@dataclass
class Cursor:
    """How far the Learner has come in its data. Checkpoints keep it."""

    epoch: int = 0  # how many have ended
    position: int = 0  # batches of this epoch that have been used
    batch_size: int = 0  # with which `position` was counted
    rollouts: int = 0


class Feed:
    """Supplies training batches. For a Task with actors it also makes rollouts, as WRK would."""

    def __init__(self, task: AnyTask, timers: Timers) -> None:
        self.cursor = Cursor()
        self.rollout_metrics = Metrics()
        self.augments = True  # until the last stage, unless that begins early
        self._task = task
        self._timers = timers
        self._batches: Iterator[Any] | None = None

    def next(self, version: int, should_stop: Callable[[], object]) -> Any:
        """Return the next batch, or END at the end of the epoch.

        While the Task has nothing yet, this makes rollouts or waits. It returns None if
        `should_stop` says so meanwhile.
        """
        self._follow_batch_size()
        task = self._task
        task.weights_version = version
        cursor = self.cursor
        while True:
            if self._batches is None:
                shard = Shard(task.ranks.rank, task.ranks.world_size)
                seed = seed_of(task.settings.run.seed, cursor.epoch)
                self._batches = iter(task.batches("train", seed, shard, cursor.position))
            # Augmentation and dropout depend on the cursor alone, so a resumed run repeats them.
            self._seed("batch", cursor.epoch, cursor.position)
            batch = next(self._batches, END)
            if batch is not None:
                self._seed("loss", cursor.epoch, cursor.position)
                if self.augments and batch is not END:
                    return augmented(task, batch, version)
                return batch
            if should_stop():
                return None
            if not self.act(version):
                time.sleep(_POLL_SECONDS)

    def end_epoch(self) -> None:
        self.cursor.epoch += 1
        self.cursor.position = 0
        self._batches = None

    def act(self, version: int) -> bool:
        """Make one rollout if there is a use for it, and return whether one was made."""
        task = self._task
        task.weights_version = version
        if not task.has_actors() or task.store.is_full():
            return False
        if task.has("rollouts_wanted") and task.store.waiting() >= task.rollouts_wanted(pending=0):
            return False
        with self._timers("rollouts"), inference(task):
            rollout = task.rollout(self._seed("rollout", self.cursor.rollouts))
            task.store.put(rollout.records, version)
        self.rollout_metrics.add({**rollout.metrics, "written": Metric(1)})
        self.cursor.rollouts += 1
        return True

    def _follow_batch_size(self) -> None:
        """After an edit of the batch size, go on from the same example, or from just before it."""
        cursor = self.cursor
        size = self._task.settings.train.batch_size
        if cursor.batch_size != size:
            cursor.position = cursor.position * cursor.batch_size // size
            cursor.batch_size = size
            self._batches = None

    def _seed(self, *work: object) -> int:
        seed = seed_of(self._task.settings.run.seed, self._task.ranks.rank, *work)
        seed_everything(seed, self._task.device)
        return seed


class OneBatch(Feed):
    """Supplies the first batch again and again, which a sound model overfits."""

    _batch: Any = None

    def next(self, version: int, should_stop: Callable[[], object]) -> Any:
        if self._batch is None:
            self._batch = super().next(version, should_stop)
        return self._batch
