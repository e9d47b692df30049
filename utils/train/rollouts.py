"""The rollout store: a folder that any number of actors write and learners read, without locks."""

import contextlib
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash

from utils.errors import DamagedFileError
from utils.files import names_in, random_id, read_bytes, temporary_beside, write_atomically
from utils.log import log
from utils.storage.envelope import Format, Stored

FORMAT = Format("rollout", 2, upgrades=[lambda stored: stored])  # Version 1 has no arrays.

_KEY_FOLDER = re.compile(r"key-[0-9a-f]{16}")


class Record(NamedTuple):
    """One stored result of a rollout."""

    data: Any  # JSON. If it is a dict, any of its values may be a NumPy array.
    key: str = ""  # which problem it is about
    score: float = 0.0  # higher is better
    version: int = -1  # of the weights that made it; the store fills it in


@dataclass(frozen=True)
class UseOnce:
    """Keeps rollouts as a queue, oldest weights first. Actors pause while `capacity` wait."""

    capacity: int = 32


@dataclass(frozen=True)
class KeepBest:
    """Keeps the `per_key` highest scores of each key, to be sampled again and again."""

    per_key: int = 1


Retention = UseOnce | KeepBest


class RolloutStore:
    """A folder of rollouts, of which `retention` says which to keep."""

    def __init__(self, folder: Path, retention: Retention, writer: str | None = None) -> None:
        self.folder = folder
        self.written = 0
        self.used = 0
        """How often `take` or `sample` has given something."""
        self._retention = retention
        self._writer = writer or random_id()

    def is_full(self) -> bool:
        if isinstance(self._retention, KeepBest):
            return False
        return self.waiting() >= self._retention.capacity

    def waiting(self) -> int:
        """Under UseOnce, return how many rollouts wait."""
        return sum(name.endswith(".rollout") for name in names_in(self.folder))

    def put(self, records: Sequence[Record], version: int) -> None:
        """Store the records of one rollout, which the weights of `version` made."""
        stamped = [record._replace(version=version) for record in records]
        if isinstance(self._retention, UseOnce):
            if stamped:
                self._write(self.folder, stamped)
            return
        for record in stamped:
            folder = self._folder_of(record.key)
            self._write(folder, [record])
            # Every writer ranks alike, so none drops a file that another would keep.
            for path, _ in self._ranked(folder)[self._retention.per_key :]:
                path.unlink(missing_ok=True)

    def take(self) -> list[Record]:
        """Under UseOnce, remove and return one rollout's records, which no other reader gets."""
        for path in self._files(self.folder):
            records = self._read(path)
            with contextlib.suppress(FileNotFoundError):
                path.unlink()  # Only one reader's unlink succeeds.
                if not records:
                    continue
                self.used += 1
                return records
        return []

    def best(self, key: str) -> list[Record]:
        """Under KeepBest, return what is kept for a key, best first."""
        return [record for _, record in self._ranked(self._folder_of(key))]

    def has(self, key: str) -> bool:
        """Under KeepBest, return whether anything is kept for a key."""
        return bool(self._files(self._folder_of(key)))

    def sample(self, generator: random.Random) -> list[Record]:
        """Under KeepBest, return what is kept for a random key, best first."""
        keys = self._key_folders()
        ranked = self._ranked(self.folder / generator.choice(keys)) if keys else []
        self.used += bool(ranked)
        return [record for _, record in ranked]

    def changes(self, seen: dict[str, list[str]]) -> Iterator[list[Record]]:
        """Under KeepBest, yield what is kept for each key that has changed since the call before.

        `seen` is the caller's memory of that call: give an empty one first, and then the same.
        """
        for key in self._key_folders():
            if (names := names_in(self.folder / key)) != seen.get(key):
                seen[key] = names
                if ranked := self._ranked(self.folder / key):
                    yield [record for _, record in ranked]

    def waiting_files(self) -> dict[str, bytes]:
        """Under UseOnce, return the content of each rollout that waits, by its file's name."""
        files = {}
        for path in self._files(self.folder):
            with contextlib.suppress(FileNotFoundError):
                files[path.name] = read_bytes(path)
        return files

    def put_files(self, files: Mapping[str, bytes]) -> None:
        """Store what another store's `waiting_files` returned."""
        for name, content in files.items():
            self.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self.folder / Path(name).name, content)

    def clear_queue(self) -> None:
        """Under UseOnce, drop the rollouts that wait."""
        for path in self._files(self.folder):
            path.unlink(missing_ok=True)

    @staticmethod
    def version_of(file_name: str) -> int:
        """Return the version of the weights that made a rollout."""
        return int(file_name.partition("-")[0])

    @staticmethod
    def is_entry(name: str) -> bool:
        return name.endswith(".rollout") or _KEY_FOLDER.fullmatch(name) is not None

    def _key_folders(self) -> list[str]:
        return [name for name in names_in(self.folder) if _KEY_FOLDER.fullmatch(name)]

    def _folder_of(self, key: str) -> Path:
        return self.folder / f"key-{xxhash.xxh64_hexdigest(key.encode(errors='replace'))}"

    def _ranked(self, folder: Path) -> list[tuple[Path, Record]]:
        """Return a folder's records, best first, and of equal scores the newest first."""
        kept = [(path, record) for path in self._files(folder) for record in self._read(path)]
        return sorted(kept, key=lambda pair: (pair[1].score, pair[0].name), reverse=True)

    @staticmethod
    def _files(folder: Path) -> list[Path]:
        return [folder / name for name in names_in(folder) if name.endswith(".rollout")]

    def _write(self, folder: Path, records: list[Record]) -> None:
        # Later on, a missing parent is a mount that is away, and must not be made anew.
        folder.mkdir(parents=not self.written, exist_ok=True)
        name = f"{records[0].version:09}-{self._writer}-{self.written:09}.rollout"
        # By way of the top folder, the only one in which a dead writer's files are looked for.
        temporary = temporary_beside(self.folder / name)
        FORMAT.write(temporary, *_stored(records))
        temporary.replace(folder / name)
        self.written += len(records)

    @staticmethod
    def _read(path: Path) -> list[Record]:
        try:
            return _records_in(FORMAT.read(path))
        except FileNotFoundError:
            return []
        except DamagedFileError as error:
            log.warning(f"{error}; dropping it")
            path.unlink(missing_ok=True)
            return []


def _stored(records: Sequence[Record]) -> Stored:
    """Take the records' arrays out of their JSON. Each is named by its record's number and key."""
    plain = list(records)
    arrays: dict[str, np.ndarray] = {}
    for number, record in enumerate(records):
        if isinstance(record.data, dict):
            own = {key: x for key, x in record.data.items() if isinstance(x, np.ndarray)}
            arrays |= {f"{number}/{key}": array for key, array in own.items()}
            rest = {key: value for key, value in record.data.items() if key not in own}
            plain[number] = record._replace(data=rest)
    return Stored({"records": plain}, arrays)


def _records_in(stored: Stored) -> list[Record]:
    records = [Record(*record) for record in stored.header["records"]]
    for name, array in stored.arrays.items():
        number, _, key = name.partition("/")
        records[int(number)].data[key] = array
    return records
