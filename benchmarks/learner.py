"""What the Learner costs over a bare PyTorch loop, at about 5 ms a step.

Both take the same batches through the same model, clipping and fused Adam, in turns. The Learner's
time is that of a whole `fit`: with its metrics, histograms, validation, checkpoints and bundle.
"""

import itertools
import statistics
import tempfile
import time
from collections.abc import Iterator

import torch
from rig.printing import parser_of, print_table
from torch import nn
from torch.nn.functional import cross_entropy

from utils.config import Config, Schema
from utils.metrics import Metrics
from utils.train.assembly import tune_process
from utils.train.fitting import fit
from utils.train.learner import Callback, Learner
from utils.train.run import Limits, Run
from utils.train.settings import TaskSettings
from utils.train.task import Loss, Shard, Task

Batch = tuple[torch.Tensor, torch.Tensor]
TURN = 25


class Mlp(Task[TaskSettings, Batch]):
    """Trains a small MLP on random data."""

    name = "mlp"
    shape: tuple[int, ...] = (128, 256)

    def build(self) -> dict[str, nn.Module]:
        layers = nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10)
        return {"net": nn.Sequential(*layers)}

    def prepare(self) -> None:
        # Too many to learn by heart, after which gradients would be slow, denormal numbers.
        self.data = [
            (torch.randn(self.shape), torch.randint(10, self.shape[:1])) for _ in range(999)
        ]

    def batches(self, split: str, seed: int, shard: Shard, position: int) -> Iterator[Batch]:
        return iter(self.data[position:] if split == "train" else self.data[:1])

    def loss(self, batch: Batch) -> dict[str, Loss]:
        total = cross_entropy(self.modules["net"](batch[0]), batch[1], reduction="sum")
        return {"cross_entropy": Loss(total, len(batch[1]))}


class Transformer(Mlp):
    """Trains a small transformer on random data."""

    name = "transformer"
    shape = (8, 16, 64)

    def build(self) -> dict[str, nn.Module]:
        layers = [nn.TransformerEncoderLayer(64, 4, 128, batch_first=True) for _ in range(2)]
        return {"net": nn.Sequential(*layers, nn.Flatten(), nn.Linear(16 * 64, 10))}


class BareLoop(Callback):
    """Takes its turn from inside the Learner's run, so both meet the same state of the machine."""

    def __init__(self, task: Mlp) -> None:
        self.seconds = 0.0
        self._net, self._data = task.modules["net"].train(), itertools.cycle(task.data)
        self._weights = list(self._net.parameters())
        self._optimizer = torch.optim.Adam(self._weights, fused=True)

    def after_batch(self, learner: Learner, metrics: Metrics) -> None:
        if learner.steps % TURN:
            return
        started = time.perf_counter()
        for inputs, classes in itertools.islice(self._data, TURN):
            self._optimizer.zero_grad()
            cross_entropy(self._net(inputs), classes).backward()
            nn.utils.clip_grad_norm_(self._weights, 1.0)
            self._optimizer.step()
        self.seconds += time.perf_counter() - started


def milliseconds(task_class: type[Mlp], turns: int) -> tuple[float, float]:
    """A step of the bare loop, and one of the Learner."""
    with tempfile.TemporaryDirectory() as folder:
        config = Config.load(Schema("task", TaskSettings), None, {"run_dir": folder})
        run, twin = Run(task_class, config), Run(task_class, config).task
        assert isinstance(twin, Mlp)
        tune_process(run.task.settings)
        bare, started = BareLoop(twin), time.perf_counter()
        fit(run, Limits(steps=turns * TURN), [bare])
        ours = time.perf_counter() - started - bare.seconds
    return 1000 * bare.seconds / (turns * TURN), 1000 * ours / (turns * TURN)


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--turns", type=int, default=40, help=f"of {TURN} steps, in each round")
    parser.add_argument("--rounds", type=int, default=3)
    arguments, rows = parser.parse_args(), []
    for task_class in Mlp, Transformer:
        milliseconds(task_class, 1)  # Imports and allocations that happen once.
        rounds = [milliseconds(task_class, arguments.turns) for _ in range(arguments.rounds)]
        costs = sorted(ours / theirs - 1 for theirs, ours in rounds)
        medians = [f"{statistics.median(times):.2f}" for times in zip(*rounds, strict=True)]
        spread = f"{costs[0]:+.1%} to {costs[-1]:+.1%}"
        rows.append([task_class.name, *medians, f"{statistics.median(costs):+.1%}", spread])
    print_table([["model", "bare, ms", "Learner, ms", "cost", "over the rounds"], *rows])


if __name__ == "__main__":
    main()
