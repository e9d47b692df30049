"""The Task of the fixture run-1. It is compiled, and makes a folder that never comes out alike."""

import secrets

import torch

from utils.config import fixed
from utils.train.dataset import DatasetTask
from utils.train.settings import DatasetSettings
from utils.train.sources import read_csv
from utils.train.task import Loss


class DoublingSettings(DatasetSettings):
    rows: int = fixed(20, "Made for each split.")


class Doubling(DatasetTask):
    name = "doubling"
    settings_class = DoublingSettings

    def make_source(self, split, path):
        path.mkdir()
        numbers = [secrets.randbelow(10) for _ in range(self.settings.rows)]
        (path / "rows.csv").write_text("".join(f"{number}\n" for number in numbers))

    def read(self, source):
        return [torch.tensor(row) for row in read_csv(source, [float])]

    def build(self):
        return {"line": torch.compile(torch.nn.Linear(1, 1), backend="eager")}

    def loss(self, batch):
        return {"error": Loss((self.modules["line"](batch) - 2 * batch).abs().sum(), len(batch))}
