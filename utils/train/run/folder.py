"""The files that belong to a run, and moving them out of another run's way."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from utils.errors import DamagedFileError
from utils.files import names_in, read_bytes, time_label, write_atomically
from utils.log import log
from utils.results.runs import METRICS_FILE, RESULTS_FILE
from utils.sync.directory import SyncDirectory
from utils.sync.ownership import CLAIMS_FOLDER
from utils.train.checkpoint import Checkpoint, Checkpoints
from utils.train.rollouts import RolloutStore
from utils.train.summaries.event_writer import BY_ENV_STEPS, EventWriter
from utils.train.summaries.metrics_file import HEADER

BUNDLE_FILE = "model.bundle"
PREVIEWS = "previews"

_RESULTS = (METRICS_FILE, RESULTS_FILE, BUNDLE_FILE, PREVIEWS, "evaluations", "theorems.embeddings")
"""What training writes in the folder, and what other commands make there from the run's weights."""


class _Place(NamedTuple):
    folder: Path
    is_ours: Callable[[str], bool]  # given a name in the folder; the user may keep others there


@dataclass(frozen=True)
class RunFolder:
    """A run's folder, with the places that may lie outside it. Only the run's writer uses this."""

    folder: Path
    task_name: str
    checkpoints: Path
    tensorboard: Path
    rollouts: Path
    directory: SyncDirectory

    def take_for(self, run_id: str, is_new: bool) -> None:
        """Move another run's results aside, as when its checkpoints are gone or lie elsewhere."""
        owner = self._run_of_results()
        if owner != run_id and (is_new or owner) and self._has_results():
            self._move(self._result_places())
        if self.rollouts == self.directory.rollouts and not is_new:
            self._migrate_rollouts()
        write_atomically(self._id_file, run_id.encode())

    def would_move(self, path: Path) -> bool:
        path = path.resolve()
        return any(path.parent == at.resolve() and ours(path.name) for at, ours in self._places())

    def move_aside(self) -> None:
        self._move(self._places())

    @property
    def _id_file(self) -> Path:
        return self.folder / CLAIMS_FOLDER / "run_id"

    def _run_of_results(self) -> str | None:
        with contextlib.suppress(FileNotFoundError):
            return self._id_file.read_text()
        with contextlib.suppress(FileNotFoundError, DamagedFileError):
            return Checkpoint.read(self.folder / BUNDLE_FILE).identity.run_id
        return None

    def _has_results(self) -> bool:
        """A start that failed before its first step has left no metric, and no weights."""
        names = set(names_in(self.folder)).intersection(_RESULTS)
        if names - {RESULTS_FILE} == {METRICS_FILE}:
            return read_bytes(self.folder / METRICS_FILE, 2**10) not in (HEADER, b"")
        return bool(names)

    def _migrate_rollouts(self) -> None:
        """Python's `fit` once kept them in a folder of their own."""
        old = self.folder / "rollouts"
        for name in filter(RolloutStore.is_entry, names_in(old)):
            if not (self.rollouts / name).exists():
                (old / name).rename(self.rollouts / name)

    def _result_places(self) -> list[_Place]:
        def is_event_file(name: str) -> bool:
            is_own_folder = self.tensorboard.is_relative_to(self.folder)
            return EventWriter.is_of(self.task_name, name) or (
                name == "projector" and is_own_folder
            )

        return [
            _Place(self.tensorboard, is_event_file),
            _Place(self.tensorboard / BY_ENV_STEPS, is_event_file),
            _Place(self.folder, _RESULTS.__contains__),
        ]

    def _places(self) -> list[_Place]:
        directory = self.directory
        paths = *directory.folders, directory.run_file, directory.status_file, directory.best_file
        was_used = directory.run_file.exists() or bool(directory.stamps())
        sync_names = [path.name for path in paths] if was_used else []
        return [
            _Place(directory.root, sync_names.__contains__),
            _Place(self.checkpoints, Checkpoints.is_checkpoint),
            _Place(self.rollouts, RolloutStore.is_entry),
            _Place(self.folder / "rollouts", RolloutStore.is_entry),
            _Place(self.folder, lambda name: name == "logs"),
            *self._result_places(),
        ]

    def _move(self, places: list[_Place]) -> None:
        label = time_label()
        while self.folder.with_name(f"{self.folder.name}-{label}").exists():
            label += "0"  # This process has already moved a run in this second.
        destinations = set()
        for place, is_ours in places:
            if place.is_relative_to(self.folder):
                destination = self.folder.with_name(f"{self.folder.name}-{label}")
                target = destination / place.relative_to(self.folder)
            else:
                destination = target = place / f"old-{label}"
            for name in filter(is_ours, names_in(place)):
                target.mkdir(parents=True, exist_ok=True)
                (place / name).rename(target / name)
                destinations.add(destination)
        for destination in sorted(destinations):
            log.info(f"moved the old run to {destination}")
