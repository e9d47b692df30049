"""Bundles: one file of config, vocabularies and weights, which predicts without the data.

A bundle is a checkpoint without what resuming needs, and without this machine's keys. So it goes
wherever a checkpoint does.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from utils.config import Config, Schema
from utils.errors import InputError
from utils.outputs import require_replaceable
from utils.train.assembly import assemble_trained
from utils.train.checkpoint import Checkpoint, find_checkpoint
from utils.train.task import AnyTask

_KEPT = ("best", "task_code")
"""What a bundle keeps of a checkpoint's progress."""


def require_room_for_bundle(path: Path, run_id: str) -> None:
    """A bundle replaces only an earlier bundle of its own run: any other may be the only copy."""

    def is_earlier_bundle(path: Path) -> bool:
        found = Checkpoint.read(path)
        return found.identity.run_id == run_id and found.progress.keys() <= set(_KEPT)

    require_replaceable(path, "bundle of this run", is_earlier_bundle)


def write_bundle(path: Path, checkpoint: Checkpoint, schema: Schema) -> None:
    config = {
        name: value
        for name, value in checkpoint.config.items()
        if name in schema.keys and schema.keys[name].kind != "local"
    }
    progress = {name: value for name, value in checkpoint.progress.items() if name in _KEPT}
    replace(checkpoint, config=config, optimizer={}, progress=progress, queue={}).write(path)


def load_bundle(task_class: type[AnyTask], place: Path, **overrides: object) -> AnyTask:
    """Load a trained Task from a bundle, a checkpoint or a run's folder. `overrides` are keys."""
    return restore_alone(task_class, *find_checkpoint(place), **overrides)


def restore_alone(
    task_class: type[AnyTask], path: Path, checkpoint: Checkpoint, /, **overrides: object
) -> AnyTask:
    """Make a trained Task from a checkpoint alone, with no config file."""
    config = Config.load(Schema(task_class.prefix, task_class.settings_class), None)
    return restore(task_class, config, path, checkpoint, overrides)


def restore(
    task_class: type[AnyTask],
    config: Config,
    path: Path,
    checkpoint: Checkpoint,
    overrides: Mapping[str, object],
    with_data: bool = False,
) -> AnyTask:
    """Make a trained Task from a checkpoint and a config.

    The checkpoint's fixed keys count, and its live keys where the config's file is silent.
    `overrides` win over both.
    """
    if checkpoint.identity.task != task_class.name:
        raise InputError(f"{path}: of the Task {checkpoint.identity.task}, not {task_class.name}")
    names = config.values.keys() - task_class.data_keys
    theirs = config.schema.completed(checkpoint.config)
    known = {name: value for name, value in theirs.items() if name in names}
    # A live key, such as the search, has no part in the weights, so its class is not needed.
    live = config.of_kind("live")
    for name in live.keys() & known.keys():
        if config.schema.keys[name].names_code(known[name]):
            del known[name]
    config = replace(config, values={**config.values, **config.schema.clean(overrides, path)})
    stored = config.schema.clean(config.with_named_code(known, path), path)
    config = config.taking("fixed", stored).taking("live", {**stored, **config.stated})
    config = replace(config, values={**config.values, **config.schema.clean(overrides, path)})
    settings = config.checked().section(task_class.settings_class)
    return assemble_trained(task_class, settings, path, checkpoint, with_data)
