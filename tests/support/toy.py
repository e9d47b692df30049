"""Small Tasks. Commands load them by path, as they would a user's."""

import gzip

import torch
from pydantic import field_validator
from torch import nn

from utils.config import Config, fixed, live
from utils.metrics import Metric
from utils.train.rollouts import Record
from utils.train.run import Run, schema_of
from utils.train.settings import TaskSettings, TrainSettings
from utils.train.task import Loss, Rollout, Task


class LineSettings(TaskSettings):
    train: TrainSettings = TrainSettings(learning_rate=0.05)
    width: int = fixed(3, "Inputs.")
    scale: float = live(1.0, "Weight of the loss.")

    @field_validator("scale")
    @classmethod
    def _not_thirteen(cls, scale):
        if scale == 13:
            raise ValueError("is unlucky")
        return scale


class Line(Task):
    """Learns to sum its inputs."""

    name = "line"
    settings_class = LineSettings

    def build(self):
        return {"line": nn.Linear(self.settings.width, 1)}

    def batches(self, split, seed, shard, position):
        generator = torch.Generator().manual_seed(seed)
        shape = 4, self.settings.train.batch_size, self.settings.width
        yield from torch.randn(shape, generator=generator)[position:]

    def loss(self, batch):
        errors = self.modules["line"](batch)[:, 0] - batch.sum(dim=1)
        return {"error": Loss(errors.square().sum(), len(batch), self.settings.scale)}


class Acting(Line):
    """Trains only on what its actors found."""

    name = "acting"

    def rollout(self, seed):
        return Rollout([Record(torch.randn(8, self.settings.width).tolist())], {"made": Metric(1)})

    def batches(self, split, seed, shard, position):
        if split != "train":
            yield from super().batches(split, seed, shard, position)
            return
        while True:
            records = self.store.take()
            yield torch.tensor(records[0].data) if records else None


class Failing(Line):
    def loss(self, batch):
        raise RuntimeError("a bug in the user's loss")


class Unreadable(Line):
    def batches(self, split, seed, shard, position):
        yield gzip.decompress(b"not gzip")


class Incomplete(Task):
    def build(self):
        return {}


def make_run(folder, task_class=Line, **overrides):
    overrides = {"run_dir": str(folder), **overrides}
    return Run(task_class, Config.load(schema_of(task_class), None, overrides))
