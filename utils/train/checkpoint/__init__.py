"""Checkpoints: one file that is enough to resume a run, or to use its weights."""

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from utils.config import Config
from utils.credentials import without_credentials
from utils.errors import DamagedFileError, InputError
from utils.files import names_in
from utils.log import log
from utils.storage.envelope import CHECKPOINT_AS_NUMPY, Stored
from utils.sync.identity import Identity, code_version
from utils.train.weights import Weights, plainly_named, prefixed, snapshot, under


def _with_vocabularies(stored: Stored) -> Stored:
    return Stored({**stored.header, "vocabularies": {}}, stored.arrays)


FORMAT = replace(CHECKPOINT_AS_NUMPY, arrays="torch", durable=True, upgrades=[_with_vocabularies])

SHIPPED_NAME = Path("shipped")
"""As `--load_dir`, this names the weights that come with the package."""

_NEWEST_KEPT = 2
_SPAN_WIDTHS = 7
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
            plainly_named(under("weights/", tensors)),
            under("optimizer/", tensors),
            without_credentials(header["progress"]),
            plainly_named(header["vocabularies"]),
        )


class Checkpoints:
    """A folder of KIND-EPOCH-STEP files. An epoch is one life of the writer, and orders first."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path_of(self, kind: str, epoch: int, steps: int) -> Path:
        return self.folder / f"{kind}-{epoch:04}-{steps:09}.safetensors"

    def save(
        self, kind: str, epoch: int, checkpoint: Checkpoint, pinned: Collection[str] = ()
    ) -> None:
        """Write one, and delete those that the history no longer needs, unless they are pinned."""
        self.folder.mkdir(parents=True, exist_ok=True)
        checkpoint.write(self.path_of(kind, epoch, checkpoint.steps))
        listed = sorted(self._listed(kind), reverse=True)
        # A later step of this epoch was written earlier, as when scores arrive out of order.
        current = [
            (e, step, name) for e, step, name in listed if e != epoch or step <= checkpoint.steps
        ]
        kept = {name for _, _, name in current[:_NEWEST_KEPT]}.union(pinned)
        if kind == "latest":
            steps = {name: step for _, step, name in current}
            kept.update(thinned(steps, checkpoint.steps))
        for _, _, name in listed:
            if name not in kept:
                (self.folder / name).unlink(missing_ok=True)

    def identity(self) -> Identity | None:
        """Whose run the folder holds, by its newest checkpoint that can be read."""
        for path in self.paths("latest") + self.paths("best"):
            with contextlib.suppress(FileNotFoundError, DamagedFileError):
                return Checkpoint.read(path).identity
        return None

    def newest_of_step(self, steps: int) -> str | None:
        """The name of the newest latest checkpoint, if it is of this step."""
        newest = max(self._listed("latest"), default=None)
        return newest[2] if newest and newest[1] == steps else None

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


def thinned(steps: Mapping[str, int], now: int) -> list[str]:
    """The names of the checkpoints to keep, given each one's step, newest first.

    Steps are cut into spans of a power of two: about the run's length, half of that, and so on.
    For each width, the first checkpoint of the current span stays, and that of the span before.
    """
    first_in_span = {}
    widest = now.bit_length() - 1
    for power in range(max(widest - _SPAN_WIDTHS + 1, 0), widest + 1):
        for name, step in steps.items():
            if (now >> power) - (step >> power) in (0, 1):
                first_in_span[power, step >> power] = name
    return list(first_in_span.values())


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
    config: Config,
    given: Path | None,
    folders: Iterable[Path],
    shipped: Path | None = None,
    advice: str = "train",
) -> tuple[Path, Checkpoint]:
    """`given`; else the best, else the latest, of the first folder that has any; else `shipped`.

    The shipped weights never stand in for a run that the user has pointed at, since that may be a
    typing mistake. The error then names the last folder, and says to `advice` first.
    """
    if given == SHIPPED_NAME and shipped and not given.exists():
        return find_checkpoint(shipped)
    if given is not None:
        return find_checkpoint(given)
    folder = None
    for folder in folders:
        if found := Checkpoints(folder).load("best", "latest"):
            return found
    keys = config.schema.keys
    has_save_dir = any(config.values[name] for name in keys if keys[name].field == "save_dir")
    if shipped is not None and not has_save_dir and not config.overrides_field("run_dir"):
        return find_checkpoint(shipped)
    alternative = "--load_dir shipped" if shipped else "--load_dir"
    raise InputError(f"{folder}: no checkpoint; {advice} first, or give {alternative}")
