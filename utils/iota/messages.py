"""The files that workers send to SYN: updates and reports."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from utils.files import Buffer
from utils.metrics import Metrics
from utils.storage.envelope import Format
from utils.sync.broadcast import Broadcast, read_message
from utils.train.optimization.update import Update
from utils.train.task import Evaluation
from utils.train.weights import Weights, prefixed, snapshot, under

_UPDATE = Format("update", 1, arrays="torch")
_REPORT = Format("report", 1, arrays="torch")

ROLLOUTS_USED, CPU_SECONDS = "rollouts/used", "iota/cpu_seconds"
"""Totals that travel among a message's metrics, and are none of the Task's."""


@dataclass(frozen=True)
class Origin:
    """The weights that a worker's message is about."""

    run_id: str
    model_hash: str
    epoch: int
    version: int
    source_hash: str = ""  # of the Task's code; older messages lack it

    @classmethod
    def of(cls, broadcast: Broadcast) -> "Origin":
        identity = broadcast.identity
        epoch, version = broadcast.stamp
        return cls(identity.run_id, identity.model_hash, epoch, version, broadcast.code.source_hash)


def _metrics(stored: dict[str, Any]) -> Metrics:
    metrics = Metrics()
    metrics.add(stored)
    return metrics


def write_update(path: Path, origin: Origin, update: Update, bfloat16: bool = False) -> None:
    header = {"origin": asdict(origin), "counts": update.counts, "metrics": update.metrics}
    gradients = {key: g.bfloat16() if bfloat16 else g for key, g in update.gradients.items()}
    _UPDATE.write(
        path, header, prefixed("gradient/", gradients) | prefixed("buffer/", update.buffers)
    )


def read_update(
    path: Path, device: torch.device | str = "cpu", into: Buffer | None = None
) -> tuple[Origin, Update]:
    """The gradients come in float32 at the least, so that they can be summed."""
    header, tensors = read_message(_UPDATE, path, into)
    gradients = {
        key: gradient.to(device, torch.promote_types(gradient.dtype, torch.float32))
        for key, gradient in under("gradient/", tensors).items()
    }
    buffers = snapshot(under("buffer/", tensors))  # These outlast the file's turn in `into`.
    update = Update(gradients, header["counts"], buffers, _metrics(header["metrics"]))
    return Origin(**header["origin"]), update


@dataclass
class Report:
    """WRK's has metrics. TST's has an evaluation, and the weights, in case they are the best."""

    origin: Origin
    metrics: Metrics = field(default_factory=Metrics)
    evaluation: Evaluation | None = None
    weights: Weights = field(default_factory=dict)
    conditions: str = ""  # under which it was scored; see `Run.scoring_conditions`
    is_rescore: bool = False  # of the best weights so far, under new conditions

    def write(self, path: Path) -> None:
        evaluation = self.evaluation and asdict(self.evaluation)
        header: dict[str, Any] = {
            "origin": asdict(self.origin),
            "metrics": self.metrics,
            "evaluation": evaluation,
        }
        header |= {"conditions": self.conditions, "is_rescore": self.is_rescore}
        _REPORT.write(path, header, self.weights)

    @classmethod
    def read(cls, path: Path) -> "Report":
        header, weights = read_message(_REPORT, path)
        evaluation = header["evaluation"] and Evaluation(**header["evaluation"])
        return cls(
            origin=Origin(**header["origin"]),
            metrics=_metrics(header["metrics"]),
            evaluation=evaluation,
            weights=weights,
            conditions=header.get("conditions", ""),
            is_rescore=header.get("is_rescore", False),
        )
