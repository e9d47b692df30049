"""Seeing that trained weights are scored on the data that the user means, and on held-out data."""

from collections.abc import Iterable
from pathlib import Path

from utils.config import Config
from utils.errors import InputError
from utils.log import log
from utils.train.checkpoint import Checkpoint
from utils.train.dataset import DatasetTask
from utils.train.settings import SourceSettings, own_keys
from utils.train.task import AnyTask

_HOLDING_OUT = ("validation_share", "folds", "fold")
"""The fields that decide which of the training examples are held out."""


def with_data_of_run(
    task_class: type[AnyTask], config: Config, path: Path, checkpoint: Checkpoint
) -> Config:
    """Return the config for a run's own weights: where the user names no data, it is the run's."""
    keys = list(task_class.data_keys)
    if not _names_data(config):
        keys += _path_keys(config)
    return config.inheriting(
        {k: checkpoint.config[k] for k in keys if k in checkpoint.config}, path
    )


def require_meant_data(
    task: AnyTask,
    config: Config,
    checkpoint: Checkpoint,
    splits: Iterable[str],
    is_named: bool = False,
) -> None:
    """Refuse a split that would hold training examples, or data that nobody has named.

    `is_named` says that a flag of the command has named the data.
    """
    if isinstance(task, DatasetTask):
        named = task.settings.sources
        # With train files, test data is either named or absent.
        splits = [s for s in splits if not (named.files(s) or (s == "test" and named.train_files))]
    if not (splits := list(splits)):
        return
    is_drawn = "validation" in splits and not (
        isinstance(task, DatasetTask) and task.sources("validation")
    )
    if is_drawn:
        _require_same_share(config, checkpoint)
    if task.has_data_of(checkpoint.identity.data_hash):
        return
    if isinstance(task, DatasetTask) and is_drawn:
        raise InputError(
            "the training data is not what these weights were trained on, so a validation split "
            f"drawn from it may hold their training examples; set {task.prefix}_train_files to "
            f"the run's own, or name held-out data in {task.prefix}_validation_files"
        )
    if task.data_keys:  # Such a Task generates the data that the config describes.
        return
    if isinstance(task, DatasetTask):  # It makes the data, by keys that the user may have set.
        is_named = any(name in own_keys(config.schema) for name in config.overridden)
        advice = f"{task.prefix}_{splits[-1]}_files"
    else:
        is_named = is_named or _names_data(config)
        advice = " or ".join(_path_keys(config))
    if advice and not is_named:
        raise InputError(
            f"these weights were trained on other data than was found; name the data in {advice}"
        )
    log.warning("the weights were trained on other data")


def _require_same_share(config: Config, checkpoint: Checkpoint) -> None:
    for name, value in config.overrides().items():
        stored = checkpoint.config.get(name, value)
        if config.schema.keys[name].field in _HOLDING_OUT and stored != value:
            raise InputError(
                f"these weights were trained with {name} {stored}; "
                "with another, the validation split may hold their training examples"
            )


def _path_keys(config: Config) -> list[str]:
    """List the local keys that say where a Task's data is."""
    own = own_keys(config.schema)
    return [
        name
        for name, key in config.schema.keys.items()
        if key.kind == "local" and key.is_path
        if name in own or issubclass(key.section, SourceSettings)
    ]


def _names_data(config: Config) -> bool:
    return any(map(config.states, _path_keys(config)))
