"""Checkpoints: one file that is enough to resume a run, or to use its weights."""

import contextlib
import fcntl
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from utils.credentials import without_credentials
from utils.errors import DamagedFileError, InputError
from utils.files import names_in
from utils.log import log
from utils.stored import Stored
from utils.train.checkpoint_format import AS_NUMPY
from utils.train.identity import Identity, code_version
from utils.train.weights import Weights, prefixed, snapshot, under


def _with_vocabularies(stored: Stored) -> Stored:
    return Stored({**stored.header, "vocabularies": {}}, stored.arrays)


FORMAT = replace(AS_NUMPY, arrays="torch", durable=True, upgrades=[_with_vocabularies])

_KEPT = 2
_NAME = re.compile(r"(latest|best)-(\d+)-(\d+)\.safetensors")


@dataclass
class Checkpoint:
    identity: Identity
    config: dict[str, Any]
    assets: dict[str, Any]
    steps: int
    weights: Weights
    optimizer: Weights = field(default_factory=dict)  # empty in a best checkpoint
    progress: dict[str, Any] = field(default_factory=dict)  # whatever else its runner must know
    vocabularies: dict[str, list[str]] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        header = {
            "identity": asdict(self.identity),
            "code_version": code_version(),
            "config": self.config,
            "assets": self.assets,
            "steps": self.steps,
            "progress": self.progress,
            "vocabularies": self.vocabularies,
        }
        optimizer = prefixed("optimizer/", snapshot(self.optimizer))
        FORMAT.write(path, header, prefixed("weights/", self.weights) | optimizer)

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        header, tensors = FORMAT.read(path)
        return cls(
            Identity(**without_credentials(header["identity"])),
            without_credentials(header["config"]),
            header["assets"],
            header["steps"],
            under("weights/", tensors),
            under("optimizer/", tensors),
            without_credentials(header["progress"]),
            header["vocabularies"],
        )


class Checkpoints:
    """A folder of KIND-EPOCH-STEP files. An epoch is one life of the writer, and orders first."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.lock = folder, folder / ".learner.lock"

    @contextlib.contextmanager
    def claimed(self, run_folder: Path) -> Iterator[None]:
        with self.lock.open("a") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Forks do not inherit this kind.
            except (BlockingIOError, PermissionError):
                raise InputError(f"{run_folder}: a Learner is training this run") from None
            yield

    def save(self, kind: str, epoch: int, checkpoint: Checkpoint) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{kind}-{epoch:04}-{checkpoint.steps:09}.safetensors"
        checkpoint.write(path)
        # A later step of this epoch was written earlier, as when scores arrive out of order.
        own_epoch, paths = f"{kind}-{epoch:04}-", self.paths(kind)
        outdone = [p for p in paths if p.name.startswith(own_epoch) and p > path]
        for old in outdone + [p for p in paths if p not in outdone][_KEPT:]:
            old.unlink(missing_ok=True)

    def paths(self, kind: str) -> list[Path]:
        """Newest first."""
        return [self.folder / name for _, _, name in sorted(self._listed(kind), reverse=True)]

    def last_epoch(self) -> int:
        return max((epoch for epoch, _, _ in self._listed("latest", "best")), default=0)

    def load(self, *kinds: str) -> tuple[Path, Checkpoint] | None:
        """The newest that can be read, of the first kind that has one. None if there are none."""
        errors: list[DamagedFileError] = []
        for path in (path for kind in kinds for path in self.paths(kind)):
            try:
                checkpoint = Checkpoint.read(path)
            except FileNotFoundError:  # A running writer has just replaced it.
                continue
            except DamagedFileError as error:
                errors.append(error)
                continue
            for passed in errors:
                log.warning(f"{passed}; falling back to {path.name}")
            return path, checkpoint
        if errors:
            raise errors[0]
        return None

    def load_or_warn(self, kind: str) -> Checkpoint | None:
        """For a checkpoint that a run can do without."""
        try:
            found = self.load(kind)
        except DamagedFileError as error:
            log.warning(f"{error}; going on without it")
            return None
        return found[1] if found else None

    @staticmethod
    def is_checkpoint(name: str) -> bool:
        return _NAME.fullmatch(name) is not None

    def _listed(self, *kinds: str) -> Iterator[tuple[int, int, str]]:
        for name in names_in(self.folder):
            if (parts := _NAME.fullmatch(name)) and parts[1] in kinds:
                yield int(parts[2]), int(parts[3]), name


def find_checkpoint(place: Path) -> tuple[Path, Checkpoint]:
    """A checkpoint or a bundle; or the best, else the latest, of a run or a checkpoint folder."""
    if not place.is_dir():
        if not place.exists():
            raise InputError(f"{place}: no such checkpoint or folder")
        return place, Checkpoint.read(place)
    for folder in (place / "checkpoints", place):
        if found := Checkpoints(folder).load("best", "latest"):
            return found
    raise InputError(f"{place}: no checkpoint in this folder")


def choose_weights(
    given: Path | None, folders: Iterable[Path], shipped: Path | None = None, advice: str = "train"
) -> tuple[Path, Checkpoint]:
    """`given`; else the best, else the latest, of the first folder that has any; else `shipped`.

    With none of them, the error names the last folder and says to `advice` first.
    """
    if given is not None:
        return find_checkpoint(given)
    folder = None
    for folder in folders:
        if found := Checkpoints(folder).load("best", "latest"):
            return found
    if shipped is not None:
        return find_checkpoint(shipped)
    raise InputError(f"{folder}: no checkpoint; {advice} first, or give --load_dir")
