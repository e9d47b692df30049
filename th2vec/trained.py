"""Restores the Task of any of the five models from its trained weights."""

from pathlib import Path
from typing import Any, cast

from th2vec.settings import CHOICE, task_of
from th2vec.tasks.base import Th2vecTask
from utils.train.assembly import load_task_class
from utils.train.bundle import restore_alone
from utils.train.checkpoint import Checkpoint

AnyModel = Th2vecTask[Any, Any]


def trained(path: Path, checkpoint: Checkpoint) -> AnyModel:
    """Returns the Task with the checkpoint's weights. It reads no data until asked for batches."""
    task_class = load_task_class(task_of(CHOICE.model_of(checkpoint.identity.task, path)))
    return cast(AnyModel, restore_alone(task_class, path, checkpoint))
