"""The files that workers send to SYN: updates and reports."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from utils.files import Buffer
from utils.metrics import Metric, Metrics
from utils.storage.envelope import Format
from utils.sync.broadcast import Broadcast, read_message
from utils.train.optimization.update import Update
from utils.train.summaries.event_writer import EventWriter
from utils.train.task import Evaluation
from utils.train.weights import Weights, prefixed, snapshot, under

_UPDATE = Format("update", 1, arrays="torch")
_REPORT = Format("report", 1, arrays="torch")

# These totals travel among a message's metrics, but do not belong to the Task.
ROLLOUTS_USED = "rollouts/used"
CPU_SECONDS = "iota/cpu_seconds"

_cpu_seconds_reported = 0.0


def new_cpu_seconds() -> Metric:
    """Return the CPU time that this process has used since any of its roles last asked."""
    global _cpu_seconds_reported
    before = _cpu_seconds_reported
    _cpu_seconds_reported = time.process_time()
    return Metric(_cpu_seconds_reported - before)


def record_metrics(events: EventWriter, section: str, metrics: Mapping[str, Metric]) -> None:
    """Add a message's metrics to the event file. The Task's own go under `section`."""
    for name, metric in metrics.items():
        if name in (CPU_SECONDS, ROLLOUTS_USED):
            own_section, short_name = name.split("/")
            events.add(own_section, {short_name: metric})
        else:
            events.add(section, {name: metric})


@dataclass(frozen=True)
class MessageOrigin:
    """Identifies the weights that a worker's message is based on."""

    run_id: str
    model_hash: str
    generation: int
    version: int
    source_hash: str = ""  # of the Task's code; older messages lack it
    env_steps: int = 0  # that these weights have learned from

    @classmethod
    def of(cls, broadcast: Broadcast) -> "MessageOrigin":
        return cls(
            run_id=broadcast.identity.run_id,
            model_hash=broadcast.identity.model_hash,
            generation=broadcast.stamp.generation,
            version=broadcast.stamp.version,
            source_hash=broadcast.code.source_hash,
            env_steps=broadcast.counters.env_steps,
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "MessageOrigin":
        values = dict(stored)
        values["generation"] = values.pop("epoch")
        return cls(**values)

    def to_json(self) -> dict[str, Any]:
        stored = dict(vars(self))
        stored["epoch"] = stored.pop("generation")
        return stored


def _metrics(stored: dict[str, Any]) -> Metrics:
    metrics = Metrics()
    metrics.add(stored)
    return metrics


def write_update(path: Path, origin: MessageOrigin, update: Update, bfloat16: bool = False) -> None:
    header = {"origin": origin.to_json(), "counts": update.counts, "metrics": update.metrics}
    gradients = {key: g.bfloat16() if bfloat16 else g for key, g in update.gradients.items()}
    tensors = prefixed("gradient/", gradients) | prefixed("buffer/", update.buffers)
    _UPDATE.write(path, header, tensors)


def read_update(
    path: Path, device: torch.device | str = "cpu", into: Buffer | None = None
) -> tuple[MessageOrigin, Update]:
    """Read an update, with its gradients in float32 or wider so that they can be summed."""
    header, tensors = read_message(_UPDATE, path, into)
    gradients = {
        key: gradient.to(device, torch.promote_types(gradient.dtype, torch.float32))
        for key, gradient in under("gradient/", tensors).items()
    }
    buffers = snapshot(under("buffer/", tensors))  # Copied, since `into` will be used again.
    update = Update(gradients, header["counts"], buffers, _metrics(header["metrics"]))
    return MessageOrigin.from_json(header["origin"]), update


@dataclass
class WorkerReport:
    """A message with WRK's metrics, or with TST's evaluation and the weights that it scored.

    The weights come along because SYN has moved on by the time it learns that they are the best.
    """

    origin: MessageOrigin
    metrics: Metrics = field(default_factory=Metrics)
    evaluation: Evaluation | None = None
    weights: Weights = field(default_factory=dict)
    conditions: str = ""  # under which it was scored; see `Run.scoring_conditions`
    is_rescore: bool = False  # of the best weights so far, under new conditions

    def write(self, path: Path) -> None:
        header = {
            "origin": self.origin.to_json(),
            "metrics": self.metrics,
            "evaluation": asdict(self.evaluation) if self.evaluation else None,
            "conditions": self.conditions,
            "is_rescore": self.is_rescore,
        }
        _REPORT.write(path, header, self.weights)

    @classmethod
    def read(cls, path: Path) -> "WorkerReport":
        header, weights = read_message(_REPORT, path)
        evaluation = Evaluation(**header["evaluation"]) if header["evaluation"] else None
        return cls(
            origin=MessageOrigin.from_json(header["origin"]),
            metrics=_metrics(header["metrics"]),
            evaluation=evaluation,
            weights=weights,
            conditions=header.get("conditions", ""),
            is_rescore=header.get("is_rescore", False),
        )
