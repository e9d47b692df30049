"""Runs that come from other runs: `--fork` goes on from a checkpoint, `--replay` repeats edits."""

import contextlib
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from utils.config import Config, differences
from utils.errors import DamagedFileError, InputError
from utils.files import expand_home, names_in, write_atomically
from utils.iota.settings import IotaSettings
from utils.log import log
from utils.results.history import History, Parent, Replay
from utils.results.runs import METRICS_FILE, RESULTS_FILE, read_run
from utils.train.checkpoint import Checkpoint, Checkpoints
from utils.train.rollouts import KeepBest, RolloutStore
from utils.train.run import Run
from utils.train.settings import TaskSettings, TrainSettings, experiment_keys
from utils.train.summaries.metrics_file import content_up_to
from utils.train.task import AnyTask

_NAMED_STEPS = ("best", "latest")
_OF_THE_SYNC_DIRECTORY = ("ledger", "refused", "command_id", "stated")
"""Those of SYN's counters that mean nothing outside the parent's own directory."""


class _Source:
    """A stored run that another is derived from, found by its folder or by its run_dir."""

    def __init__(self, task_class: type[AnyTask], config: Config, place: Path) -> None:
        below = place / _settings(task_class, config).folder_name(task_class.name)
        self.folder = below if below.is_dir() else place
        has_results = (self.folder / RESULTS_FILE).exists()
        self.results = read_run(self.folder).results if has_results else None
        self._values = self.results.config if self.results else {}
        self._config = config
        own = self.folder / "checkpoints"
        self.checkpoints = Checkpoints(own if own.is_dir() else self.place("save_dir") or own)
        if not self.results and not self.checkpoints.last_generation():
            raise InputError(f"{place}: no run of the Task {task_class.name} here")
        if self.results and self.results.task not in (task_class.name, ""):
            raise InputError(f"{place}: of the Task {self.results.task}, not {task_class.name}")

    def place(self, field: str) -> Path | None:
        """Return what the run's config named as its `save_dir`, `sync_dir` or the like."""
        key = self._config.schema.key_of(field)
        return Path(self._values[key]) if self._values.get(key) else None

    def checkpoint(self, named: str) -> Checkpoint:
        """Load the checkpoint of a step, or the `best` or the `latest`."""
        if named in _NAMED_STEPS:
            if found := self.checkpoints.load(named):
                return found[1]
        elif path := self.checkpoints.by_step().get(int(named)):
            return Checkpoint.read(path)
        kept = ", ".join(map(str, sorted(self.checkpoints.by_step()))) or "none"
        raise InputError(f"{self.folder}@{named}: no such checkpoint; the steps kept are {kept}")

    def rollouts(self) -> Path:
        sync = self.place("sync_dir") or self.folder / "sync"
        return self.place("rollout_dir") or sync / "rollouts"


def derived_config(
    task_class: type[AnyTask], config: Config, fork: str | None, replay: Path | None, fresh: bool
) -> Config:
    """Return the config of a run that forks or replays another, or that began by doing so.

    Any other run's config is returned as it is. `--set` wins in every case.
    """
    if fork:
        place, named = _parts_of(fork)
        config = _forking(task_class, config, _Source(task_class, config, place), named, fresh)
    if replay:
        config = _replaying(task_class, config, _Source(task_class, config, replay))
    return config if fresh else _resuming(task_class, config)


def begin_fork(run: Run) -> None:
    """If the run is a fork that has not begun, give it its parent's checkpoint and metrics."""
    if not run.config.fork:
        return
    parent = Parent.model_validate(run.config.fork)
    with contextlib.closing(run.claim("mover")) as ownership:
        if run.check_stored():
            return
        source = _Source(type(run.task), run.config, Path(parent.folder))
        checkpoint = source.checkpoint(str(parent.step))
        _require_same_model_and_data(run, checkpoint, source.folder)
        run.take_folder(is_new=True)
        metrics = content_up_to(source.folder / METRICS_FILE, parent.step)
        write_atomically(run.folder / METRICS_FILE, metrics)
        _copy_rollouts(source.rollouts(), checkpoint, run.task)
        best = source.checkpoints.best_up_to(parent.step)
        # The latest comes first: once there is any checkpoint, the fork counts as begun.
        for kind, stored in ("latest", checkpoint), ("best", best):
            if stored:
                run.checkpoints.save(kind, ownership.generation, _adopted(run, stored, parent))
    log.info(f"forked from {source.folder} at step {parent.step}")


def _parts_of(fork: str) -> tuple[Path, str]:
    place, _, named = fork.rpartition("@")
    is_step = named.isascii() and named.isdecimal() and len(named) < 20
    if not place or not (is_step or named in _NAMED_STEPS):
        raise InputError(f"--fork {fork}: should be RUN@STEP, RUN@best or RUN@latest")
    return expand_home(place), named


def _forking(
    task_class: type[AnyTask], config: Config, source: _Source, named: str, fresh: bool
) -> Config:
    """Take the config with which the parent reached the step, whatever the file says by now."""
    _require_apart(task_class, config, source)
    own = None if fresh else _own_checkpoint(task_class, config)
    if own:
        parent = own.history.parent
        is_same = parent and Path(parent.folder) == source.folder.resolve()
        if not (parent and is_same and named in (parent.named, str(parent.step))):
            raise InputError(
                f"{_settings(task_class, config).run_folder(task_class.name)} holds another run; "
                "give the fork another --run_dir, or move that run aside with --fresh"
            )
        return replace(config, fork=parent.model_dump())
    checkpoint = source.checkpoint(named)
    if checkpoint.identity.task != task_class.name:
        raise InputError(f"{source.folder}: of the Task {checkpoint.identity.task}")
    history = checkpoint.history
    values = config.schema.completed(checkpoint.config | history.config_before(checkpoint.steps))
    set_by_command = _overridden_in(history)
    taken = {
        name: values[name]
        for name in experiment_keys(config.schema)
        if name in values
        if config.schema.keys[name].kind != "local"
        or name in set_by_command
        or name not in config.stated
    }
    parent = Parent(
        folder=str(source.folder.resolve()),
        run_id=checkpoint.identity.run_id,
        step=checkpoint.steps,
        named=named,
    )
    return replace(_taking(config, taken, history, source.folder), fork=parent.model_dump())


def _replaying(task_class: type[AnyTask], config: Config, source: _Source) -> Config:
    """Begin as the source began. The file counts where it counted then, and for the seed."""
    results = source.results
    if results is None or not results.starts:
        raise InputError(f"{source.folder}: this run is too old to have kept its edits")
    _require_apart(task_class, config, source)
    first_step = config.fork["step"] if config.fork else 0
    live = config.of_kind("live")
    edits = [edit for edit in results.edits if edit.key in live and edit.step >= first_step]
    for edit in results.edits:
        if edit.key not in live and edit.step >= first_step:
            log.warning(f"a fork set the fixed key {edit.key} at step {edit.step}; a replay cannot")
    for edit in edits:
        new = config.with_named_code({edit.key: edit.new}, source.folder)
        edit.new = config.schema.clean(new, source.folder)[edit.key]
    if not config.fork:
        edited = {edit.key for edit in results.edits}
        not_of_the_file = (edited | _overridden_in(results)) - {"seed"}
        taken = {
            name: value
            for name, value in config.schema.completed(results.first_config).items()
            if name in config.values and (name in not_of_the_file or name not in config.stated)
        }
        config = _taking(config, taken, results, source.folder)
        for change in differences(results.first_config, config.values):
            log.info(f"unlike {source.folder}, this run has {change}")
    replay = Replay(folder=str(source.folder.resolve()), edits=edits)
    return replace(config, replay=replay.model_dump())


def _resuming(task_class: type[AnyTask], config: Config) -> Config:
    """Go on with a fork's or a replay's own keys, but for those changed in the file meanwhile."""
    folder = _settings(task_class, config).run_folder(task_class.name)
    may_be_derived = bool(config.fork)
    with contextlib.suppress(OSError, DamagedFileError):
        results = read_run(folder).results
        may_be_derived = may_be_derived or bool(results.parent or results.replay)
    own = _own_checkpoint(task_class, config) if may_be_derived else None
    if own is None:
        return config
    stated = own.history.starts[-1].stated if own.history.starts else config.stated
    taken = {
        name: own.config[name]
        for name in experiment_keys(config.schema)
        if name in own.config
        if name not in config.stated or config.stated[name] == stated.get(name)
    }
    return _taking(config, taken, own.history, folder)


def _taking(config: Config, taken: Mapping[str, Any], history: History, origin: Path) -> Config:
    """Put another run's values in the config, but for the keys that the command line sets."""
    taken = {name: value for name, value in taken.items() if name not in config.overridden}
    fold = config.schema.key_of("fold")
    if config.values.get(fold):  # This is one of several folds, which are trained in turn.
        taken.pop(fold, None)
    taken = config.schema.clean(config.with_named_code(taken, origin), origin)
    for change in differences(config.stated, taken):
        log.info(f"{origin} overrules the config's file, unless you give --set: {change}")
    named = _overridden_in(history).union(*(start.stated for start in history.starts))
    inherited = {
        name for name, value in taken.items() if name in named or value != config.values[name]
    }
    values = {**config.values, **taken}
    return replace(config, values=values, inherited=config.inherited | inherited).checked()


def _overridden_in(history: History) -> set[str]:
    return {name for start in history.starts for name in start.overridden}


def _settings(task_class: type[AnyTask], config: Config) -> TaskSettings:
    return config.section(task_class.settings_class)


def _own_checkpoint(task_class: type[AnyTask], config: Config) -> Checkpoint | None:
    folder = _settings(task_class, config).checkpoint_folder(task_class.name)
    found = Checkpoints(folder).load("latest", "best")
    return found[1] if found else None


def _require_apart(task_class: type[AnyTask], config: Config, source: _Source) -> None:
    """Refuse to write anywhere that the source run does."""
    settings = _settings(task_class, config)
    if settings.run_folder(task_class.name).resolve() == source.folder.resolve():
        raise InputError(f"{source.folder} is left as it is; give the new run another --run_dir")
    own_places = {
        "save_dir": settings.places.save_dir,
        "sync_dir": config.section(IotaSettings).sync_dir,
        "rollout_dir": settings.store.rollout_dir,
        "tensorboard_log_dir": settings.run.tensorboard_log_dir,
        "mirror": settings.learner.mirror,
    }
    for field, own in own_places.items():
        theirs = source.place(field)
        if own and theirs and Path(own).resolve() == theirs.resolve():
            key = config.schema.key_of(field)
            raise InputError(f"{source.folder} uses {own}; give the new run another {key}")


def _require_same_model_and_data(run: Run, checkpoint: Checkpoint, origin: Path) -> None:
    try:
        run.require_same_run(replace(checkpoint.identity, fixed={}), origin)
    except InputError:
        raise InputError(
            f"{origin}: a fork needs its parent's model and data, and this one has others; "
            "--load_dir takes only the weights"
        ) from None


def _adopted(run: Run, stored: Checkpoint, parent: Parent) -> Checkpoint:
    """Return a checkpoint of the parent as the fork's own."""
    history = stored.history
    history.edits = [edit for edit in history.edits if edit.step < stored.steps]
    if not history.first_config:  # The parent is older than histories.
        keys = experiment_keys(run.config.schema)
        history.first_config = {key: stored.config[key] for key in keys if key in stored.config}
    history = History(first_config=history.first_config, edits=history.edits, parent=parent)
    progress = stored.progress | {"history": history.model_dump(), "pins": {}}
    if tally := progress.get("tally"):
        progress["tally"] = {k: v for k, v in tally.items() if k not in _OF_THE_SYNC_DIRECTORY}
    if learner := progress.get("learner"):  # The copy of metrics.csv has a length of its own.
        memory = {k: v for k, v in learner["memory"].items() if k != "csv_bytes"}
        progress["learner"] = learner | {"memory": memory}
    key = run.config.schema.name_of(TrainSettings, "optimizer")
    arguments = run.config.schema.name_of(TrainSettings, "optimizer_args")
    values = run.config.values
    is_same = (stored.config[key], stored.config.get(arguments, {})) == (
        values[key],
        values[arguments],
    )
    optimizer = stored.optimizer
    if stored.steps == parent.step and not (optimizer and is_same):
        log.warning("the fork starts with a new optimizer state")
        optimizer = {}
    return replace(
        stored,
        identity=run.identity,
        config=dict(run.config.values),
        optimizer=optimizer,
        progress=progress,
        queue={},
    )


def _copy_rollouts(folder: Path, checkpoint: Checkpoint, task: AnyTask) -> None:
    """Give the fork the rollouts that waited at its step, or those kept from before it."""
    if not isinstance(task.retention, KeepBest):
        task.store.put_files(checkpoint.queue)
        return
    for key in filter(RolloutStore.is_entry, names_in(folder)):
        for name in names_in(folder / key):
            if RolloutStore.version_of(name) <= checkpoint.steps:
                (task.store.folder / key).mkdir(parents=True, exist_ok=True)
                with contextlib.suppress(FileNotFoundError):  # The parent may be running.
                    shutil.copyfile(folder / key / name, task.store.folder / key / name)
