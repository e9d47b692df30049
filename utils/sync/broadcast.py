"""The weights that SYN publishes in the sync directory, and the reading of any message there."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from utils.credentials import without_credentials
from utils.errors import DamagedFileError, describe
from utils.files import Buffer, random_id
from utils.log import log
from utils.storage.envelope import Format, Stored, peek_checksum
from utils.sync.directory import Stamp, SyncDirectory
from utils.sync.identity import Identity, TaskCode

_WEIGHTS = Format("weights file", 1, arrays="torch", durable=True)


@dataclass
class Counters:
    """What a run has done so far. It is committed with the weights, and kept in checkpoints.

    `ledger` maps each applied update whose file still exists to the version that it went into,
    and `refused` maps each rejected update whose file still exists to the reason.
    """

    ledger: dict[str, int] = field(default_factory=dict)
    applied: int = 0
    env_steps: int = 0  # that those updates have learned from
    rejected: dict[str, int] = field(default_factory=dict)  # by reason
    totals: dict[str, float] = field(default_factory=dict)  # of the metrics that are sums
    history: list[tuple[int, str]] = field(default_factory=list)  # version, config edit
    refused: dict[str, str] = field(default_factory=dict)
    command_id: str = ""  # of the config in force
    stated: dict[str, Any] = field(default_factory=dict)  # the live keys that its file last had


@dataclass
class Broadcast:
    """One version of the weights, with all that SYN commits together with it."""

    identity: Identity
    stamp: Stamp
    parent: Stamp | None  # the version before, to fall back to
    counters: Counters  # Stored files call them `tally`.
    live: dict[str, Any]  # the live keys in force
    is_last: bool  # whether the run has reached its limit
    weights: dict[str, torch.Tensor]
    code: TaskCode

    def write(self, directory: SyncDirectory, durable: bool = True) -> None:
        header = {
            "identity": vars(self.identity),
            "stamp": self.stamp,
            "parent": self.parent,
            "tally": vars(self.counters),
            "live": self.live,
            "is_last": self.is_last,
            "task_code": vars(self.code),
            "nonce": random_id(),  # A file that mends a damaged one must not look the same.
        }
        kind = _WEIGHTS if durable else replace(_WEIGHTS, durable=False)
        kind.write(directory.weights / self.stamp.file_name, header, self.weights)

    @classmethod
    def read(
        cls, directory: SyncDirectory, stamp: Stamp, into: Buffer | None = None
    ) -> "Broadcast":
        path = directory.weights / stamp.file_name
        header, weights = read_message(_WEIGHTS, path, into)
        header = without_credentials(header)
        if Stamp(*header["stamp"]) != stamp:
            raise DamagedFileError(f"{path}: holds the weights of another step")
        return cls(
            identity=Identity(**header["identity"]),
            stamp=stamp,
            parent=Stamp(*header["parent"]) if header["parent"] else None,
            counters=Counters(**header["tally"]),
            live=header["live"],
            is_last=header["is_last"],
            weights=weights,
            code=TaskCode.stored_in(header),
        )


class _FileVersion(NamedTuple):
    """Tells weights files apart, although a config edit rewrites one under the same name."""

    stamp: Stamp
    checksum: str


class BroadcastReader:
    """Follows the weights that SYN publishes, and passes over damaged files."""

    def __init__(self, directory: SyncDirectory) -> None:
        self._directory = directory
        self._buffer = Buffer()
        self._run_id = ""
        self._current: _FileVersion | None = None
        self._damaged: set[_FileVersion] = set()

    def read_new(self) -> Broadcast | None:
        """Return the newest undamaged weights, or None if an earlier call has returned them.

        The tensors share one buffer, which the next call overwrites.
        """
        stamps = self._directory.stamps(must_exist=True)
        self._damaged = {file for file in self._damaged if file.stamp in stamps}
        for stamp in stamps:
            path = self._directory.weights / stamp.file_name
            try:
                file = _FileVersion(stamp, peek_checksum(path))
                if file == self._current:
                    return None
                if file in self._damaged:
                    continue
                broadcast = Broadcast.read(self._directory, stamp, self._buffer)
                self._require_this_run(broadcast, path)
            except FileNotFoundError:
                if self._directory.stamps() != stamps:
                    return self.read_new()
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


def read_message(kind: Format, path: Path, into: Buffer | None = None) -> Stored:
    """Read a file that another role wrote.

    A file that can never be read raises DamagedFileError. A directory that cannot be read just now
    raises OSError, which is worth a retry.
    """
    try:
        return kind.read(path, into)
    except IsADirectoryError as error:
        raise DamagedFileError(describe(error)) from None
    except PermissionError as error:
        if path.stat() and not os.access(path, os.R_OK):
            raise DamagedFileError(f"{describe(error)}; check its writer's umask") from None
        raise
