"""Tasks and callbacks that try the Learner. Commands load them by path."""

import os
import time
from pathlib import Path

import torch
from torch import nn

from utils.config import Config, fixed
from utils.metrics import Metric
from utils.train.dataset import DatasetTask
from utils.train.learner import Callback
from utils.train.run import Run, schema_of
from utils.train.settings import DatasetSettings, TrainSettings
from utils.train.sources import read_csv
from utils.train.task import Loss


class SquaresSettings(DatasetSettings):
    train: TrainSettings = TrainSettings(learning_rate=0.02, batch_size=8)
    noise: float = fixed(0.0, "Of the augmentation, and the share of dropout.")


class Squares(DatasetTask):
    """By default 49 examples to train on, so the last batch has one; and 5 to validate on."""

    name = "squares"
    settings_class = SquaresSettings

    def make_source(self, split, path):
        path.write_text("".join(f"{n / 54 - (split == 'test')}\n" for n in range(54)))

    def read(self, source):
        return [number for (number,) in read_csv(source, [float])]

    def collate(self, examples):
        return torch.tensor(examples)[:, None] + self.settings.noise * torch.rand(1)

    def build(self):
        dropout = nn.Dropout(self.settings.noise)
        return {"net": nn.Sequential(nn.Linear(1, 16), nn.Tanh(), dropout, nn.Linear(16, 1))}

    def loss(self, batch):
        errors = self.modules["net"](batch).float() - batch.square()
        return {"error": Loss(errors.square().sum(), len(batch))}

    def measure(self, batch):
        return {"examples": Metric(len(batch)), "input": Metric(batch.sum(), len(batch))}

    def predict(self, batch):
        return self.modules["net"](batch)[:, 0]


class Shaken(Squares):
    def augment(self, batch):
        return batch + torch.rand(1)


class Diverging(Squares):
    calls = 0

    def loss(self, batch):
        self.calls += self.modules.training
        return super().loss(batch * (torch.nan if self.calls > 10 else 1))


class SlowToValidate(Squares):
    def evaluate(self, split):
        if os.environ.get("HANG"):
            Path("validating").touch()
            time.sleep(600)
        return super().evaluate(split)


class StopAt(Callback):
    def __init__(self, step):
        self.step = step

    def after_batch(self, learner, metrics):
        if learner.steps == self.step:
            learner.stop("enough")


class LastRankStops(Callback):
    def after_batch(self, learner, metrics):
        ranks = learner.task.ranks
        if learner.steps == 10 and ranks.rank == ranks.world_size - 1:
            learner.stop("enough")


class Crawl(Callback):
    """From step 10, slowly enough for a test to step in."""

    def after_batch(self, learner, metrics):
        if learner.steps >= 10:
            Path("crawling").touch()
            time.sleep(0.3)


def run_of(folder, task_class=Squares, **overrides):
    return Run(task_class, config_of(folder, task_class, **overrides))


def config_of(folder, task_class=Squares, **overrides):
    """`overrides` are the Task's keys without their prefix, or global ones."""
    schema = schema_of(task_class)
    keys = {name if name in schema.keys else f"task_{name}": v for name, v in overrides.items()}
    return Config.load(schema, None, {"run_dir": str(folder), **keys})
