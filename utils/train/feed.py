"""The Learner's supply of training batches, and its place in them."""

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

_PAUSE = 0.02


@dataclass
class Place:
    epoch: int = 0  # how many have ended
    position: int = 0  # batches of this epoch that have been used
    batch_size: int = 0  # of those
    rollouts: int = 0


class Feed:
    """Where the Task has actors, the feed acts too, as WRK would."""

    def __init__(self, task: AnyTask, timers: Timers) -> None:
        self.place = Place()
        self.rollout_metrics = Metrics()
        self.augments = True  # until the last stage, unless that begins early
        self._task, self._timers = task, timers
        self._batches: Iterator[Any] | None = None

    def next(self, version: int, given_up: Callable[[], object]) -> Any:
        """A batch; END at the end of the epoch; None if `given_up` while there was nothing yet."""
        self._follow_batch_size()
        task, place = self._task, self.place
        while True:
            if self._batches is None:
                shard = Shard(task.ranks.rank, task.ranks.world_size)
                seed = seed_of(task.settings.run.seed, place.epoch)
                self._batches = iter(task.batches("train", seed, shard, place.position))
            # So augmentation and dropout depend on the place alone, and a resumed run repeats them.
            self._seed("batch", place.epoch, place.position)
            if (batch := next(self._batches, END)) is not None:
                self._seed("loss", place.epoch, place.position)
                is_varied = self.augments and batch is not END
                return augmented(task, batch, version) if is_varied else batch
            if given_up():
                return None
            if not self.act(version):
                time.sleep(_PAUSE)

    def end_epoch(self) -> None:
        self.place.epoch, self.place.position, self._batches = self.place.epoch + 1, 0, None

    def act(self, version: int) -> bool:
        """Returns whether a rollout was made."""
        task = self._task
        if not task.has_actors() or task.store.is_full():
            return False
        with self._timers("rollouts"), inference(task):
            rollout = task.rollout(self._seed("rollout", self.place.rollouts))
            task.store.put(rollout.records, version)
        self.rollout_metrics.add({**rollout.metrics, "written": Metric(1)})
        self.place.rollouts += 1
        return True

    def _follow_batch_size(self) -> None:
        """After an edit, go on from the same example, or from just before it."""
        place, size = self.place, self._task.settings.train.batch_size
        if place.batch_size != size:
            place.position, place.batch_size = place.position * place.batch_size // size, size
            self._batches = None

    def _seed(self, *work: object) -> int:
        seed = seed_of(self._task.settings.run.seed, self._task.ranks.rank, *work)
        seed_everything(seed, self._task.device)
        return seed


class OneBatch(Feed):
    """The first batch again and again, which a sound model learns by heart."""

    _batch: Any = None

    def next(self, version: int, given_up: Callable[[], object]) -> Any:
        if self._batch is None:
            self._batch = super().next(version, given_up)
        return self._batch
