"""A Task with its config: where its run is stored, and whether what lies there is that run."""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import xxhash

from utils.config import Config, Schema, differences
from utils.errors import DamagedFileError, InputError
from utils.files import random_id, require_writable
from utils.iota.settings import IotaSettings
from utils.log import log
from utils.results.history import History
from utils.sync.broadcast import BroadcastReader
from utils.sync.directory import SyncDirectory
from utils.sync.identity import Identity, TaskCode
from utils.sync.ownership import Ownership, claims_in, wait_until_unowned
from utils.train.assembly import assemble, model_hash
from utils.train.checkpoint import Checkpoint, Checkpoints, find_checkpoint
from utils.train.mirroring.remote import mirror_of
from utils.train.optimization.choice import chosen_optimizer
from utils.train.rollouts import RolloutStore
from utils.train.run.folder import RunFolder
from utils.train.run.source_code import code_for
from utils.train.settings import RunSettings, TrainSettings, own_keys
from utils.train.task import AnyTask
from utils.train.weights import Weights, load_modules, plainly_named, with_rows_matched


@dataclass(frozen=True)
class Limits:
    """When training ends: at the first of these that is reached."""

    minutes: float | None = None  # of this start
    steps: int | None = None  # of the whole run
    epochs: int | None = None  # of the whole run; only the Learner has epochs
    env_steps: int | None = None  # that the whole run has learned from

    def are_reached_at(self, steps: int, env_steps: int) -> bool:
        """Whether a run with these counts has reached `steps` or `env_steps`."""
        pairs = (steps, self.steps), (env_steps, self.env_steps)
        return any(limit is not None and done >= limit for done, limit in pairs)

    def require_fit_for(self, task_class: type[AnyTask]) -> None:
        """Refuse a limit that the Task would never reach."""
        if self.env_steps is not None and not task_class.has("env_metrics"):
            raise InputError(
                f"--env_steps: the Task {task_class.name} counts no environment steps; give --steps"
            )


def schema_of(task_class: type[AnyTask]) -> Schema:
    """Return the config keys of a Task."""
    return Schema(task_class.prefix, task_class.settings_class)


def edit_heading(step: int) -> str:
    """Return the words that begin each log line about an edit of the config."""
    return f"config at step {step}:"


def _log_edits(heading: str, changes: list[str]) -> None:
    for change in changes:
        log.info(f"{heading} {change}")


class Run:
    """One process's view of a run. Making it prepares the data, and changes nothing else.

    With `inherit`, a fixed key that the config does not state takes the stored run's value.
    """

    config: Config
    task: AnyTask
    identity: Identity

    def __init__(
        self,
        task_class: type[AnyTask],
        config: Config,
        process_id: str = "",
        role: str = "",
        inherit: bool = True,
    ) -> None:
        self.process_id = process_id or random_id()
        self.code = code_for(task_class, config)
        self._role = role
        self._given = config
        self.history = History()
        """How the run came about. Its writer takes this up from what is stored, and adds to it."""
        self.iota = config.section(IotaSettings)
        settings = config.section(task_class.settings_class)
        self.folder = settings.run_folder(task_class.name)
        self.checkpoints = Checkpoints(settings.checkpoint_folder(task_class.name))
        self.tensorboard = settings.tensorboard_folder(task_class.name)
        self.directory = SyncDirectory(self.iota.sync_dir or self.folder / "sync")
        self.mirror = mirror_of(settings, task_class.name)
        self._assemble(task_class, self._stored_identity(task_class.name) if inherit else None)

    def apply_live(self, live: Mapping[str, Any], heading: str | None) -> list[str]:
        """Put these live keys in force. Returns the changes, and logs each after `heading`."""
        changes = differences(self.config.of_kind("live"), live)
        if changes:
            self.config = self.config.taking("live", live)
            self.iota = self.config.section(IotaSettings)
            self.task.settings = self.config.section(self.task.settings_class)
        if heading:
            _log_edits(heading, changes)
        return changes

    def note_config(self, step: int) -> None:
        """Add to the history whatever has changed in the config, as edits at this step."""
        keys = self.config.of_kind("fixed") | self.config.of_kind("live")
        self.history.note(step, keys)

    def edits_since(self, config: Mapping[str, Any], code: TaskCode, step: int) -> list[str]:
        """Log and return how the live keys and the code differ from those of the last start."""
        changes = differences(config, self.config.of_kind("live")) + self.code.edits_since(code)
        _log_edits(edit_heading(step), changes)
        return changes

    def disinherit(self) -> None:
        """Go back to the config's own fixed keys, for a new run in place of the stored one."""
        has_inherited = self.config.of_kind("fixed") != self._given.of_kind("fixed")
        if has_inherited or self.task.resumed_fingerprint:
            ranks = self.task.ranks
            self._assemble(type(self.task), None)
            self.task.ranks = ranks

    def divert_to(self, folder: Path) -> None:
        """Write to a scratch folder from now on, so that a trial leaves the real run as it is."""
        self.folder = folder
        self.tensorboard = folder / "tensorboard"
        self.mirror = None
        self.checkpoints = Checkpoints(folder / "checkpoints")
        self.directory = SyncDirectory(folder / "sync")
        self._keep_rollouts_in(self.directory.rollouts)

    def claim(self, role: str) -> Ownership:
        """Become the run's one writer. Raises InputError if it has a live one."""
        has_directory = role == "syn" or self.directory.generations.is_dir()
        ownership = Ownership(
            folders=[self.folder, self.checkpoints.folder],
            directory=self.directory if has_directory else None,
            role=role,
            process_id=self.process_id,
            settings=self.iota,
            after=self.checkpoints.last_generation(),
        )
        if role != "syn":
            ownership.leave_sync_directory()
        return ownership

    def require_no_writer(self) -> None:
        """Raise InputError if a SYN or a Learner is training this run."""
        places = [*claims_in([self.folder, self.checkpoints.folder]), self.directory]
        wait_until_unowned(places, self.iota.heartbeat_timeout)

    def holds(self, path: object) -> bool:
        """Whether a path is among the files that the roles write."""
        places = [self.directory.root, self.checkpoints.folder, self.task.store.folder]
        places += [claims.root for claims in claims_in([self.folder])]
        return isinstance(path, str | Path) and any(map(Path(path).is_relative_to, places))

    def scoring_conditions(self) -> str:
        """Hash all that a validation score may depend on, apart from the weights and the data."""
        schema = self.config.schema
        names = own_keys(schema)
        names += [
            schema.name_of(TrainSettings, "batch_size"),
            schema.name_of(RunSettings, "precision"),
        ]
        facts = [str(self.code), {name: self.config.values[name] for name in names}]
        return xxhash.xxh3_64_hexdigest(json.dumps(facts, sort_keys=True).encode())

    def checkpoint(self, steps: int, weights: Weights, progress: dict[str, Any]) -> Checkpoint:
        """Make a checkpoint of these weights, with no optimizer state."""
        vocabularies = plainly_named(self.task.vocabularies())
        history = self.history.model_dump()
        return Checkpoint(
            identity=self.identity,
            config=dict(self.config.values),
            assets=self.task.assets(),
            steps=steps,
            weights=weights,
            progress=progress | {"task_code": asdict(self.code), "history": history},
            vocabularies={name: list(tokens) for name, tokens in vocabularies.items()},
        )

    def require_same_run(self, stored: Identity, place: Path) -> None:
        """Refuse a run of another Task, config, model or data. Hashes of older versions count."""
        ours = self.identity
        if stored.model_hash != ours.model_hash and stored.model_hash == model_hash(self.task, str):
            stored = replace(stored, model_hash=ours.model_hash)
        if stored.data_hash != ours.data_hash and self.task.has_data_of(stored.data_hash):
            stored = replace(stored, data_hash=ours.data_hash)
        replace(stored, fixed=self.config.schema.completed(stored.fixed)).require(ours, place)

    def check_directory(self) -> Identity | None:
        """Refuse the sync directory of another run, or else return whose it is, if anyone's."""
        if stored := self.directory.identity():
            self.require_same_run(stored, self.directory.root)
        return stored

    def check_stored(self) -> Checkpoint | None:
        """Refuse what another run left, or else take its id and return its newest checkpoint."""
        stored = self.check_directory()
        found = self.checkpoints.load("latest") or self.checkpoints.load("best")
        checkpoint = found[1] if found else None
        if checkpoint:
            self.require_same_run(checkpoint.identity, self.checkpoints.folder)
            if stored and stored.run_id != checkpoint.identity.run_id:
                raise InputError(
                    f"{self.checkpoints.folder} and {self.directory.root} belong to different "
                    "runs; give each run its own, or start a new one with --fresh"
                )
            stored = checkpoint.identity
        if stored:
            self.identity = replace(self.identity, run_id=stored.run_id)
        return checkpoint

    def check_before_starting(self) -> tuple[Checkpoint | None, str]:
        """Refuse all bad input that can be known now, and give a new run `load_dir`'s weights.

        Returns the checkpoint to go on from, and what to say of `load_dir`.
        """
        checkpoint = self.check_stored()
        place = self.task.settings.places.load_dir
        said = ""
        if place is not None and (checkpoint or self.directory.stamps()):
            said = f"{place} is not loaded: it would only give a new run its first weights"
        elif place is not None:
            path, modules = self._warm_start(place)
            said = f"took {', '.join(modules)} from {path}"
        require_writable(self.checkpoints.folder)
        require_writable(self.tensorboard)
        if self.task.has_actors():
            require_writable(self.task.store.folder)
        return checkpoint, said

    def brought_up_to_date(self, checkpoint: Checkpoint | None) -> Checkpoint | None:
        """Update a checkpoint with any later weights that a SYN published before it crashed."""
        newest = BroadcastReader(self.directory).read_new() if self.directory.stamps() else None
        if newest is None or (checkpoint and checkpoint.steps >= newest.stamp.version):
            return checkpoint
        older = checkpoint or self.checkpoint(0, {}, {})
        return replace(
            older,
            config=older.config | newest.live,
            steps=newest.stamp.version,
            weights=newest.weights,
            progress=older.progress
            | {"tally": asdict(newest.counters), "env_steps": newest.counters.env_steps},
        )

    def take_folder(self, is_new: bool) -> None:
        """Move aside what another run left in the folder, before the writer writes there."""
        for change in differences(self._given.of_kind("fixed"), self.config.values):
            log.info(f"the config does not state this key, so the run keeps its own: {change}")
        self._files().take_for(self.identity.run_id, is_new)

    def move_aside(self) -> None:
        """Make room for a new run. Nothing is deleted."""
        with contextlib.closing(self.claim("mover")):
            first = self.task.settings.places.load_dir
            if first and self._files().would_move(self._warm_start(first)[0]):
                raise InputError(f"{first}: --fresh would move these weights; copy them elsewhere")
            self._files().move_aside()
        self.identity = replace(self.identity, run_id=random_id())

    def _assemble(self, task_class: type[AnyTask], stored: Identity | None) -> None:
        config = self._given
        if stored:
            theirs = config.schema.completed(stored.fixed)
            fixed = {k: v for k, v in theirs.items() if k in config.of_kind("fixed")}
            config = config.inheriting(fixed, self.folder)
        self.config = config
        settings = config.section(task_class.settings_class)
        chosen_optimizer(settings.train)  # A mistake is refused before anything is changed.
        self.task = task = assemble(
            task_class,
            settings,
            settings.run.device_of(self._role),
            stored.data_hash if stored else "",
        )
        self._keep_rollouts_in(settings.store.rollout_dir or self.directory.rollouts)
        self.identity = Identity(
            random_id(), task.name, config.of_kind("fixed"), model_hash(task), task.fingerprint()
        )

    def _stored_identity(self, task_name: str) -> Identity | None:
        stored = None
        with contextlib.suppress(DamagedFileError, OSError):  # `check_stored` will say so.
            stored = self.directory.identity() or self.checkpoints.identity()
        return stored if stored and stored.task == task_name else None

    def _keep_rollouts_in(self, folder: Path) -> None:
        self.task.store = RolloutStore(folder, self.task.retention, self.process_id)

    def _files(self) -> RunFolder:
        return RunFolder(
            folder=self.folder,
            task_name=self.task.name,
            checkpoints=self.checkpoints.folder,
            tensorboard=self.tensorboard,
            rollouts=self.task.store.folder,
            directory=self.directory,
        )

    def _warm_start(self, place: Path) -> tuple[Path, list[str]]:
        path, first = find_checkpoint(place)
        weights = with_rows_matched(self.task, first.weights, first.vocabularies)
        return path, load_modules(self.task, weights, path)
