"""A trained prover, from a checkpoint."""

from pathlib import Path

from prooftrace.learn.lm import LmTask
from prooftrace.models.prover import Prover
from utils.config import Config
from utils.errors import InputError
from utils.train.assembly import assemble, tune_process
from utils.train.checkpoint import Checkpoints, find_checkpoint
from utils.train.task import AnyTask
from utils.train.weights import load_modules


def load_prover(
    task_class: type[AnyTask], config: Config, place: Path | None
) -> tuple[Prover, Path, int]:
    """From `place`, else the run's best checkpoint, else its latest. Also gives file and step.

    The model's shape is the checkpoint's, whatever the config says now.
    """
    if place is not None:
        path, checkpoint = find_checkpoint(place)
    else:
        folder = config.section(task_class.settings_class).checkpoint_folder(task_class.name)
        if (found := Checkpoints(folder).load("best", "latest")) is None:
            raise InputError(
                f"{folder}: no checkpoint; train with prooftrace_{task_class.name}_run, "
                "or give --load_dir"
            )
        path, checkpoint = found
    fixed = {
        name: checkpoint.config[name] for name in config.of_kind("fixed") & checkpoint.config.keys()
    }
    settings = config.taking("fixed", config.schema.clean(fixed, path)).section(
        task_class.settings_class
    )
    task = assemble(task_class, settings, checkpoint.assets)
    assert isinstance(task, LmTask)
    if lacking := task.modules.keys() - set(load_modules(task, checkpoint.weights, path)):
        raise InputError(f"{path}: lacks the module {min(lacking)}")
    tune_process(settings)
    return task.prover.eval(), path, checkpoint.steps
