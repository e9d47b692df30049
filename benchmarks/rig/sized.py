"""A Task of any size, whose batches take any time."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import nn

from utils.config import Config, fixed
from utils.train.run import Run, schema_of
from utils.train.settings import TaskSettings
from utils.train.task import Loss, Shard, Task

_LAYERS = 10


class SizedSettings(TaskSettings):
    """The size of the model, and the duration of a batch."""

    parameters: int = fixed(10**6, "About how many, in twenty tensors.")
    batch_seconds: float = fixed(0.0, "How long the forward pass keeps a core busy.")


class Sized(Task[SizedSettings, torch.Tensor]):
    """Ten square linear layers on random input, with busy work to fill `batch_seconds`."""

    name = "sized"
    settings_class = SizedSettings

    def build(self) -> dict[str, nn.Module]:
        self._width = round(math.sqrt(self.settings.parameters / _LAYERS))
        return {f"layer{n}": nn.Linear(self._width, self._width) for n in range(_LAYERS)}

    def batches(self, split: str, seed: int, shard: Shard, position: int) -> Iterator[torch.Tensor]:
        while True:
            yield torch.randn(1, self._width)

    def loss(self, batch: torch.Tensor) -> dict[str, Loss]:
        end = time.perf_counter() + self.settings.batch_seconds
        outputs = torch.cat([layer(batch) for layer in self.modules.values()])
        while time.perf_counter() < end:
            torch.mm(batch.T, batch)
        return {"error": Loss((outputs - batch).square().sum(), 1)}


def sized_run(config_file: Path | None, **keys: object) -> Run:
    return Run(Sized, Config.load(schema_of(Sized), config_file, keys))
