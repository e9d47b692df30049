"""A Task with its config: where its run lives, and whether what lies there is that run."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from utils.config import Config, Schema
from utils.errors import InputError
from utils.files import names_in, random_id, require_writable
from utils.iota.directory import SyncDirectory
from utils.iota.ownership import wait_until_unowned
from utils.iota.settings import IotaSettings
from utils.log import log
from utils.train.assembly import assemble, model_hash
from utils.train.checkpoint import Checkpoint, Checkpoints, find_checkpoint
from utils.train.curves import Curves
from utils.train.identity import Identity
from utils.train.rollouts import RolloutStore
from utils.train.task import AnyTask
from utils.train.weights import load_modules


def schema_of(task_class: type[AnyTask]) -> Schema:
    return Schema(task_class.prefix, task_class.settings_class, IotaSettings)


@dataclass(frozen=True)
class Limits:
    minutes: float | None = None  # of this start
    steps: int | None = None  # of the whole run


class Run:
    """One process's view of a run. Making it prepares the data, and changes nothing else."""

    def __init__(self, task_class: type[AnyTask], config: Config, process_id: str = "") -> None:
        self.process_id = process_id or random_id()
        self.config = config
        self.iota = config.section(IotaSettings)
        self.task = task = assemble(task_class, config.section(task_class.settings_class))
        self.directory = SyncDirectory(self.iota.sync_dir or task.folder / "sync")
        self.checkpoints = Checkpoints(task.settings.checkpoint_folder(task.name))
        self.tensorboard: Path = task.settings.tensorboard_folder(task.name)
        rollouts = task.settings.store.rollout_dir or self.directory.rollouts
        task.store = RolloutStore(rollouts, task.retention, self.process_id)
        self.identity = Identity(
            random_id(), task.name, config.of_kind("fixed"), model_hash(task), task.fingerprint()
        )

    def configure(self, config: Config) -> None:
        self.config = config
        self.iota = config.section(IotaSettings)
        self.task.settings = config.section(self.task.settings_class)

    def check_directory(self) -> Identity | None:
        if stored := self.directory.identity():
            stored.require(self.identity, self.directory.root)
        return stored

    def check_stored(self) -> Checkpoint | None:
        """Refuse what another run left, or else return the checkpoint to go on from, if any."""
        stored = self.check_directory()
        found = self.checkpoints.load("latest") or self.checkpoints.load("best")
        if found is None:
            return None
        checkpoint = found[1]
        checkpoint.identity.require(self.identity, self.checkpoints.folder)
        if stored and stored.run_id != checkpoint.identity.run_id:
            raise InputError(
                f"{self.checkpoints.folder} and {self.directory.root} belong to different runs; "
                "give each run its own, or start a new one with --fresh"
            )
        return checkpoint

    def check_before_starting(self) -> tuple[Checkpoint | None, str]:
        """Refuse all bad input that can be known now, and give a new run `load_dir`'s weights.

        Returns the checkpoint to go on from, and what to say of `load_dir`.
        """
        checkpoint, place, said = self.check_stored(), self.task.settings.places.load_dir, ""
        if place is not None and (checkpoint or self.directory.stamps()):
            said = f"{place} is not loaded: it would only give a new run its first weights"
        elif place is not None:
            path, first = find_checkpoint(place)
            said = f"took {', '.join(load_modules(self.task, first.weights, path))} from {path}"
        for folder in (self.checkpoints.folder, self.task.store.folder, self.tensorboard):
            require_writable(folder)
        return checkpoint, said

    def holds(self, path: object) -> bool:
        places = self.directory.root, self.checkpoints.folder, self.task.store.folder
        return isinstance(path, str | Path) and any(
            Path(path).is_relative_to(place) for place in places
        )

    def move_aside(self) -> None:
        """Nothing is deleted. From a place that the user named, only our own files move."""
        wait_until_unowned(self.directory, self.iota.heartbeat_timeout)
        folder, directory = self.task.folder, self.directory
        own = {
            path.name for path in (*directory.folders, directory.run_file, directory.status_file)
        }
        was_used = directory.run_file.exists() or bool(directory.stamps())
        places: list[tuple[Path, Callable[[str], bool]]] = [
            (directory.root, lambda name: name in own and was_used),
            (self.checkpoints.folder, Checkpoints.is_checkpoint),
            (self.tensorboard, lambda name: Curves.is_of(self.task.name, name)),
            (self.task.store.folder, RolloutStore.is_entry),
            (folder, lambda name: name == "logs"),
        ]
        if first := self.task.settings.places.load_dir:
            source, checkpoint = find_checkpoint(first)
            load_modules(self.task, checkpoint.weights, source)
            if source.resolve().is_relative_to(self.checkpoints.folder.resolve()):
                raise InputError(f"{first}: --fresh would move these weights; copy them elsewhere")
        label = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
        told = set()
        for place, is_ours in places:
            if place.is_relative_to(folder):
                old = folder.with_name(f"{folder.name}-{label}")
                target = old / place.relative_to(folder)
            else:
                old = target = place / f"old-{label}"
            for name in [name for name in names_in(place) if is_ours(name)]:
                target.mkdir(parents=True, exist_ok=True)
                (place / name).rename(target / name)
                told.add(old)
        for old in sorted(told):
            log.info(f"moved the old run to {old}")
