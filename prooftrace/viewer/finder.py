"""Finds the runs that the viewer shows, and the paths of their files.

A URL's id is only ever looked up in one of these listings. It never becomes part of a path.
"""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from prooftrace.learn.settings import LmSettings
from utils.config import Config
from utils.config.json_input import read_object
from utils.errors import InputError
from utils.files import expand_home, names_in
from utils.sync.directory import SyncDirectory
from utils.train.settings import without_fold
from utils.train.summaries.event_writer import EventWriter

Item = TypeVar("Item")


class MissingError(InputError):
    """A request names something that does not exist."""


def pick(kind: str, name: str, listing: Mapping[str, Item]) -> Item:
    """Returns `listing[name]`, or raises a MissingError that calls it a `kind`."""
    if name not in listing:
        raise MissingError(f"there is no {kind} named {name[:200]}")
    return listing[name]


@dataclass(frozen=True)
class RunPaths:
    """The paths of one run's sync directory, checkpoints and TensorBoard files."""

    name: str
    folder: Path
    sync: SyncDirectory
    checkpoints: Path
    tensorboard: Path

    @property
    def task(self) -> str:
        """The name of the run's Task. `--fresh` moves a run aside to TASK-DATE-TIME-PID."""
        return without_fold(re.sub(r"(-\d+){3}$", "", self.name))

    def event_files(self) -> list[Path]:
        names = names_in(self.tensorboard)
        return [self.tensorboard / name for name in names if EventWriter.is_of(self.task, name)]


class RunFinder:
    """Finds the runs under a config's `run_dir`, and in the other directories that it names."""

    def __init__(self, config: Config) -> None:
        self.settings = config.section(LmSettings)
        self.run_dir = self.settings.run.run_dir
        # The other Tasks are not loaded, so of their keys only the directories are read.
        keys = (read_object(config.path) if config.path else {}) | dict(config.values)
        self._configured_dirs = {
            key: expand_home(value)
            for key, value in keys.items()
            if key.endswith("_dir") and isinstance(value, str)
        }

    def runs(self) -> dict[str, RunPaths]:
        syncs = {name: self.run_dir / name / "sync" for name in names_in(self.run_dir)}
        for key, root in self._configured_dirs.items():
            with contextlib.suppress(InputError):
                if key.endswith("_sync_dir") and (identity := SyncDirectory(root).identity()):
                    syncs[identity.task] = root
        runs = [self._run(name, SyncDirectory(root)) for name, root in syncs.items()]
        return {run.name: run for run in runs if names_in(run.sync.alive) or run.event_files()}

    def _run(self, name: str, sync: SyncDirectory) -> RunPaths:
        folder = self.run_dir / name
        package = "th2vec" if name.startswith("th2vec") else "prooftrace"
        fold = name.removeprefix(without_fold(name)).lstrip("-")

        def directory(name_in_run: str, key: str) -> Path:
            """Prefers the run's own folder. In a configured one, each fold has a subfolder."""
            own = folder / name_in_run
            if own.is_dir() or key not in self._configured_dirs:
                return own
            return self._configured_dirs[key] / fold

        checkpoints = directory("checkpoints", f"{package}_save_dir")
        tensorboard = directory("tensorboard", "tensorboard_log_dir")
        return RunPaths(name, folder, sync, checkpoints, tensorboard)
