"""Which trained weights a mode of `iota_train` means: one model's, or an ensemble's."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from utils.config import Config, differences
from utils.errors import InputError
from utils.log import log
from utils.train.bundle import restore
from utils.train.checkpoint import Checkpoint, Checkpoints, choose_weights, find_checkpoint
from utils.train.dataset.evaluation_data import require_meant_data, with_data_of_run
from utils.train.dataset.folds import fold_configs
from utils.train.distributed import Ranks
from utils.train.mirroring import fetch
from utils.train.settings import SourceSettings
from utils.train.task import AnyTask


class Trained(NamedTuple):
    """A Task with trained weights, and the checkpoint that they came from."""

    task: AnyTask
    path: Path
    checkpoint: Checkpoint


def load_trained(
    arguments: argparse.Namespace,
    task_class: type[AnyTask],
    config: Config,
    ranks: Ranks,
    splits: Sequence[str] = (),
) -> list[Trained]:
    """Load the models that the arguments name, with the data of `splits`.

    In the config's file, `load_dir` is about a new run. Only the flag names weights to use here.
    """
    place = config.section(task_class.settings_class).places.load_dir
    is_of_run = False
    if arguments.ensemble:
        found = [find_checkpoint(member) for member in arguments.ensemble]
    elif place and config.overrides_field("load_dir"):
        found = [find_checkpoint(place)]
    else:
        is_of_run = True
        runs = fold_configs(task_class, config) or [config]
        found = [_of_the_run(task_class, each, ranks) for each in runs]
    trained = []
    for path, checkpoint in found:
        log.info(f"using the weights of step {checkpoint.steps}, from {path}")
        own = with_data_of_run(task_class, config, path, checkpoint) if is_of_run else config
        task = restore(task_class, own, path, checkpoint, config.overrides(), bool(splits))
        require_meant_data(task, own, checkpoint, splits)
        trained.append(Trained(task, path, checkpoint))
    return trained


def _of_the_run(task_class: type[AnyTask], config: Config, ranks: Ranks) -> tuple[Path, Checkpoint]:
    """Find the weights of the config's own run, restoring it from its mirror if need be."""
    settings = config.section(task_class.settings_class)
    name = task_class.name
    folder = settings.checkpoint_folder(name)
    if ranks.is_writer and not Checkpoints(folder).last_generation():
        fetch(settings, name)
    ranks.barrier()
    key = config.schema.name_of(SourceSettings, "folds")
    has_folds = (settings.run.run_dir / f"{name}-fold-1").is_dir() and not config.values.get(key)
    if has_folds and not Checkpoints(folder).last_generation():
        raise InputError(f"{folder}: no checkpoint, but there are folds beside it; give --folds")
    path, checkpoint = choose_weights(config, None, [folder])
    if changed := differences({key: checkpoint.config.get(key)}, config.values):
        raise InputError(f"{path}: of a run with another number of folds ({changed[0]})")
    return path, checkpoint
