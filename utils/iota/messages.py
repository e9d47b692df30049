"""The files that roles send each other: weights, updates and reports."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from utils.errors import DamagedFileError
from utils.iota.directory import Stamp, SyncDirectory
from utils.log import log
from utils.metrics import Metrics
from utils.stored import Format, peek_checksum
from utils.train.identity import Identity
from utils.train.task import Evaluation
from utils.train.update import Update
from utils.train.weights import Weights, prefixed, snapshot, under

_WEIGHTS = Format("weights file", 1, arrays="torch", durable=True)
_UPDATE = Format("update", 1, arrays="torch")
_REPORT = Format("report", 1, arrays="torch")


@dataclass
class Tally:
    """What a run has done so far. It is committed with the weights, and kept in checkpoints.

    `ledger` maps each applied update whose file still exists to the version that it went into.
    """

    ledger: dict[str, int] = field(default_factory=dict)
    applied: int = 0
    rejected: dict[str, int] = field(default_factory=dict)
    totals: dict[str, float] = field(default_factory=dict)
    history: list[tuple[int, str]] = field(default_factory=list)  # version, config edit


@dataclass
class Broadcast:
    identity: Identity
    stamp: Stamp
    parent: Stamp | None
    tally: Tally
    live: dict[str, Any]
    is_last: bool
    weights: Weights

    def write(self, directory: SyncDirectory) -> None:
        header = {
            "identity": asdict(self.identity),
            "stamp": self.stamp,
            "parent": self.parent,
            "tally": asdict(self.tally),
            "live": self.live,
            "is_last": self.is_last,
        }
        _WEIGHTS.write(directory.weights / self.stamp.file_name, header, self.weights)


class BroadcastReader:
    def __init__(self, directory: SyncDirectory) -> None:
        self._directory = directory
        self._current: tuple[Stamp, str] | None = None
        self._damaged: set[tuple[Stamp, str]] = set()

    def news(self) -> Broadcast | None:
        """The newest weights that are whole, unless the last call gave those."""
        stamps = self._directory.stamps()
        self._damaged = {file for file in self._damaged if file[0] in stamps}
        for stamp in stamps:
            path = self._directory.weights / stamp.file_name
            try:
                file = stamp, peek_checksum(path)  # A config edit rewrites the same name.
                if file == self._current:
                    return None
                if file in self._damaged:
                    continue
                header, weights = _WEIGHTS.read(path)
            except FileNotFoundError:
                if self._directory.stamps() != stamps:
                    return self.news()
                raise
            except DamagedFileError as error:
                log.warning(f"{error}; falling back to the weights before")
                self._damaged.add(file)
                continue
            self._current = stamp, header["checksum"]
            return Broadcast(
                Identity(**header["identity"]),
                Stamp(*header["stamp"]),
                header["parent"] and Stamp(*header["parent"]),
                Tally(**header["tally"]),
                header["live"],
                header["is_last"],
                weights,
            )
        return None


@dataclass(frozen=True)
class Origin:
    """The weights that a worker's message is about."""

    run_id: str
    model_hash: str
    epoch: int
    version: int

    @classmethod
    def of(cls, broadcast: Broadcast) -> "Origin":
        return cls(broadcast.identity.run_id, broadcast.identity.model_hash, *broadcast.stamp)


def _metrics(stored: dict[str, Any]) -> Metrics:
    metrics = Metrics()
    metrics.add(stored)
    return metrics


def write_update(path: Path, origin: Origin, update: Update) -> None:
    header = {"origin": asdict(origin), "counts": update.counts, "metrics": update.metrics}
    tensors = prefixed("gradient/", update.gradients) | prefixed("buffer/", update.buffers)
    _UPDATE.write(path, header, {name: value.cpu().contiguous() for name, value in tensors.items()})


def read_update(path: Path) -> tuple[Origin, Update]:
    header, tensors = _UPDATE.read(path)
    gradients, buffers = under("gradient/", tensors), under("buffer/", tensors)
    update = Update(gradients, header["counts"], buffers, _metrics(header["metrics"]))
    return Origin(**header["origin"]), update


@dataclass
class Report:
    """WRK's has metrics. TST's has an evaluation, and the weights, in case they are the best."""

    origin: Origin
    metrics: Metrics = field(default_factory=Metrics)
    evaluation: Evaluation | None = None
    weights: Weights = field(default_factory=dict)

    def write(self, path: Path) -> None:
        evaluation = self.evaluation and asdict(self.evaluation)
        header = {"origin": asdict(self.origin), "metrics": self.metrics, "evaluation": evaluation}
        _REPORT.write(path, header, snapshot(self.weights))

    @classmethod
    def read(cls, path: Path) -> "Report":
        header, weights = _REPORT.read(path)
        evaluation = header["evaluation"] and Evaluation(**header["evaluation"])
        return cls(Origin(**header["origin"]), _metrics(header["metrics"]), evaluation, weights)
