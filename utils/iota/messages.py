"""The files that roles send each other: weights, updates and reports."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from utils.credentials import without_credentials
from utils.errors import DamagedFileError, describe
from utils.files import Buffer, random_id
from utils.iota.directory import Stamp, SyncDirectory
from utils.log import log
from utils.metrics import Metrics
from utils.stored import Format, Stored, peek_checksum
from utils.train.identity import Identity
from utils.train.task import Evaluation
from utils.train.update import Update
from utils.train.weights import Weights, prefixed, snapshot, under

_WEIGHTS = Format("weights file", 1, arrays="torch", durable=True)
_UPDATE = Format("update", 1, arrays="torch")
_REPORT = Format("report", 1, arrays="torch")

ROLLOUTS_USED, CPU_SECONDS = "rollouts/used", "iota/cpu_seconds"
"""Totals that travel among a message's metrics, and are none of the Task's."""


@dataclass
class Tally:
    """What a run has done so far. It is committed with the weights, and kept in checkpoints.

    `ledger` maps each applied update whose file still exists to the version that it went into,
    and `refused` each such rejected one to the reason.
    """

    ledger: dict[str, int] = field(default_factory=dict)
    applied: int = 0
    rejected: dict[str, int] = field(default_factory=dict)
    totals: dict[str, float] = field(default_factory=dict)
    history: list[tuple[int, str]] = field(default_factory=list)  # version, config edit
    refused: dict[str, str] = field(default_factory=dict)
    command_id: str = ""  # of the config in force
    stated: dict[str, Any] = field(default_factory=dict)  # the live keys that its file last had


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
            "tally": vars(self.tally),
            "live": self.live,
            "is_last": self.is_last,
            "nonce": random_id(),  # A file that mends a damaged one must not look the same.
        }
        _WEIGHTS.write(directory.weights / self.stamp.file_name, header, self.weights)

    @classmethod
    def read(
        cls, directory: SyncDirectory, stamp: Stamp, into: Buffer | None = None
    ) -> "Broadcast":
        path = directory.weights / stamp.file_name
        header, weights = _read(_WEIGHTS, path, into)
        header = without_credentials(header)
        if Stamp(*header["stamp"]) != stamp:
            raise DamagedFileError(f"{path}: holds the weights of another step")
        return cls(
            Identity(**header["identity"]),
            stamp,
            header["parent"] and Stamp(*header["parent"]),
            Tally(**header["tally"]),
            header["live"],
            header["is_last"],
            weights,
        )


class BroadcastReader:
    def __init__(self, directory: SyncDirectory) -> None:
        self._directory = directory
        self._buffer, self._run_id = Buffer(), ""
        self._current: tuple[Stamp, str] | None = None
        self._damaged: set[tuple[Stamp, str]] = set()

    def news(self) -> Broadcast | None:
        """The newest weights that are whole, unless the last call gave those.

        The tensors last until the next call.
        """
        stamps = self._directory.stamps(must_exist=True)
        self._damaged = {file for file in self._damaged if file[0] in stamps}
        for stamp in stamps:
            path = self._directory.weights / stamp.file_name
            try:
                file = stamp, peek_checksum(path)  # A config edit rewrites the same name.
                if file == self._current:
                    return None
                if file in self._damaged:
                    continue
                broadcast = Broadcast.read(self._directory, stamp, self._buffer)
                self._require_this_run(broadcast, path)
            except FileNotFoundError:
                if self._directory.stamps() != stamps:
                    return self.news()
                raise
            except DamagedFileError as error:
                log.warning(f"{error}; falling back to the weights before")
                self._damaged.add(file)
                continue
            self._current = file
            return broadcast
        return None

    def _require_this_run(self, broadcast: Broadcast, path: Path) -> None:
        if broadcast.identity.run_id != self._run_id:
            stored = self._directory.identity()
            if stored and stored.run_id != broadcast.identity.run_id:
                raise DamagedFileError(f"{path}: holds the weights of another run")
            self._run_id = broadcast.identity.run_id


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
    header, tensors = _read(_UPDATE, path, into)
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

    def write(self, path: Path) -> None:
        evaluation = self.evaluation and asdict(self.evaluation)
        header = {"origin": asdict(self.origin), "metrics": self.metrics, "evaluation": evaluation}
        _REPORT.write(path, header, self.weights)

    @classmethod
    def read(cls, path: Path) -> "Report":
        header, weights = _read(_REPORT, path)
        evaluation = header["evaluation"] and Evaluation(**header["evaluation"])
        return cls(Origin(**header["origin"]), _metrics(header["metrics"]), evaluation, weights)


def _read(kind: Format, path: Path, into: Buffer | None = None) -> Stored:
    """Tells a file that can never be read from a directory that cannot be read just now."""
    try:
        return kind.read(path, into)
    except IsADirectoryError as error:
        raise DamagedFileError(describe(error)) from None
    except PermissionError as error:
        if path.stat() and not os.access(path, os.R_OK):
            raise DamagedFileError(f"{describe(error)}; check its writer's umask") from None
        raise
