"""Keeps the sync directory bounded, however long the run."""

import time
from collections.abc import Iterable
from pathlib import Path

from utils.files import TEMPORARY_SUFFIX
from utils.iota.directory import Stamp, SyncDirectory
from utils.iota.heartbeat import Census


class Sweeper:
    """What a dead process left goes once it has lain unchanged for `patience` seconds."""

    def __init__(self, directory: SyncDirectory, others: Iterable[Path], patience: float) -> None:
        self._directory, self._patience = directory, patience
        self._folders = {directory.root, *directory.folders, *others}
        self._first_seen: dict[Path, float] = {}

    def drop_weights_but(self, kept: list[Stamp]) -> None:
        for stamp in self._directory.stamps():
            if stamp not in kept and stamp < max(kept):
                (self._directory.weights / stamp.file_name).unlink(missing_ok=True)

    def sweep(self, epoch: int, census: Census) -> None:
        for path in self._directory.epochs.iterdir():
            # Recent ones stay, so that a slow rival cannot claim one of them a second time.
            if path.name.isdecimal() and int(path.name) < epoch - 10:
                path.unlink(missing_ok=True)
        for process_id in census.beats:
            if census.silence(process_id) > self._patience:
                (self._directory.alive / f"{process_id}.json").unlink(missing_ok=True)
        now = time.monotonic()
        self._first_seen = {
            path: self._first_seen.get(path, now)
            for folder in self._folders
            for path in folder.glob(f".*.{'[0-9a-f]' * 12}{TEMPORARY_SUFFIX}")
        }
        for path, since in self._first_seen.items():
            if now - since > self._patience:
                path.unlink(missing_ok=True)
