"""Checkpoints: one file that is enough to resume a run, or to use its weights."""

import contextlib
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from utils.config import Config
from utils.credentials import without_credentials
from utils.errors import DamagedFileError, InputError
from utils.files import names_in
from utils.log import log
from utils.results.history import History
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
    """A run's weights at one step, with the config and the state that go with them."""

    identity: Identity
    config: dict[str, Any]
    assets: dict[str, Any]
    steps: int
    weights: Weights
    optimizer: Weights = field(default_factory=dict)  # empty in a bundle
    progress: dict[str, Any] = field(default_factory=dict)  # whatever else its runner must know
    vocabularies: dict[str, list[str]] = field(default_factory=dict)
    queue: dict[str, bytes] = field(default_factory=dict)  # the Learner's waiting rollouts

    @property
    def history(self) -> History:
        """The run's history up to here. It is empty in a bundle, and in older files."""
        return History.model_validate(self.progress.get("history", {}))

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
        queue = {
            f"queue/{name}": torch.from_numpy(np.frombuffer(content, np.uint8).copy())
            for name, content in self.queue.items()
        }
        FORMAT.write(path, header, prefixed("weights/", self.weights) | optimizer | queue)

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        header, tensors = FORMAT.read(path)
        return cls(
            identity=Identity(**without_credentials(header["identity"])),
            config=without_credentials(header["config"]),
            assets=header["assets"],
            steps=header["steps"],
            weights=plainly_named(under("weights/", tensors)),
            optimizer=under("optimizer/", tensors),
            progress=without_credentials(header["progress"]),
            vocabularies=plainly_named(header["vocabularies"]),
            queue={name: t.numpy().tobytes() for name, t in under("queue/", tensors).items()},
        )


class _File(NamedTuple):
    generation: int
    steps: int
    name: str


class Checkpoints:
    """A folder of KIND-GENERATION-STEP files, where KIND is `latest` or `best`.

    A generation is one life of the run's writer. Files are ordered by it first, and then by step.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path_of(self, kind: str, generation: int, steps: int) -> Path:
        return self.folder / f"{kind}-{generation:04}-{steps:09}.safetensors"

    def save(
        self, kind: str, generation: int, checkpoint: Checkpoint, pinned: Collection[str] = ()
    ) -> None:
        """Write a checkpoint, and delete those that the history does not need and no pin names."""
        self.folder.mkdir(parents=True, exist_ok=True)
        checkpoint.write(self.path_of(kind, generation, checkpoint.steps))
        files = self._files(kind)
        # A later step of this generation was written earlier, as when scores arrive out of order.
        current = [f for f in files if f.generation != generation or f.steps <= checkpoint.steps]
        kept = {file.name for file in current[:_NEWEST_KEPT]}.union(pinned)
        if kind == "latest":
            kept.update(thinned({file.name: file.steps for file in current}, checkpoint.steps))
        for file in files:
            if file.name not in kept:
                (self.folder / file.name).unlink(missing_ok=True)

    def identity(self) -> Identity | None:
        """Return the identity of the folder's run, from its newest readable checkpoint."""
        for path in self.paths("latest") + self.paths("best"):
            with contextlib.suppress(FileNotFoundError, DamagedFileError):
                return Checkpoint.read(path).identity
        return None

    def newest_of_step(self, steps: int) -> str | None:
        """Return the name of the newest latest checkpoint, if it is of this step."""
        files = self._files("latest")
        return files[0].name if files and files[0].steps == steps else None

    def paths(self, kind: str) -> list[Path]:
        """List the checkpoints of one kind, newest first."""
        return [self.folder / file.name for file in self._files(kind)]

    def by_step(self) -> dict[int, Path]:
        """Return the newest checkpoint of each kept step, and a latest one rather than a best."""
        files = sorted(self._files("latest", "best"))
        return {file.steps: self.folder / file.name for file in files}

    def best_up_to(self, steps: int) -> Checkpoint | None:
        """Load the best checkpoint as it was at this step, if that one is still kept."""
        for file in self._files("best"):
            if file.steps <= steps:
                return Checkpoint.read(self.folder / file.name)
        return None

    def last_generation(self) -> int:
        return max((file.generation for file in self._files("latest", "best")), default=0)

    def load(self, *kinds: str) -> tuple[Path, Checkpoint] | None:
        """Load the newest readable checkpoint of the first kind that has one, if any has."""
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
        """Load a checkpoint that the run can do without. Damage costs only a warning."""
        try:
            found = self.load(kind)
        except DamagedFileError as error:
            log.warning(f"{error}; going on without it")
            return None
        return found[1] if found else None

    @staticmethod
    def is_checkpoint(name: str) -> bool:
        return _NAME.fullmatch(name) is not None

    def _files(self, *kinds: str) -> list[_File]:
        """List the checkpoints of these kinds, newest first."""
        matches = filter(None, map(_NAME.fullmatch, names_in(self.folder)))
        files = [
            _File(int(match[2]), int(match[3]), match[0]) for match in matches if match[1] in kinds
        ]
        return sorted(files, reverse=True)


def thinned(steps: Mapping[str, int], now: int) -> list[str]:
    """Choose the checkpoints to keep, given each one's name and step, newest first.

    Steps are cut into spans of a power of two: about the run's length, half of that, and so on. For
    each width, the first checkpoint of the current span stays, and that of the span before.
    """
    first_in_span = {}
    widest = now.bit_length() - 1
    for power in range(max(widest - _SPAN_WIDTHS + 1, 0), widest + 1):
        for name, step in steps.items():
            if (now >> power) - (step >> power) in (0, 1):
                first_in_span[power, step >> power] = name
    return list(first_in_span.values())


def find_checkpoint(path: Path) -> tuple[Path, Checkpoint]:
    """Load a checkpoint or a bundle; or from a folder, its best checkpoint, else its latest."""
    if not path.is_dir():
        if not path.exists():
            raise InputError(f"{path}: no such checkpoint or folder")
        return path, Checkpoint.read(path)
    for folder in (path / "checkpoints", path):
        if found := Checkpoints(folder).load("best", "latest"):
            return found
    raise InputError(f"{path}: no checkpoint in this folder")


def choose_weights(
    config: Config,
    given: Path | None,
    folders: Iterable[Path],
    shipped: Path | None = None,
    advice: str = "train",
) -> tuple[Path, Checkpoint]:
    """Load `given`; else the weights of the first of `folders` that has any; else `shipped`.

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
