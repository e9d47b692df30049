"""Making a Task ready to run: its data, its device and its modules."""

import gc
from collections.abc import Mapping
from typing import Any

import torch
import xxhash
from torch import nn

from utils.errors import InputError
from utils.files import locked
from utils.loading import load_class
from utils.train.settings import TaskSettings
from utils.train.task import AnyTask, Task


def load_task_class(spec: str) -> type[AnyTask]:
    task_class: type[AnyTask] = load_class(spec, Task)  # type: ignore[type-abstract]
    lacking = sorted(task_class.__abstractmethods__) + ["name"] * (not hasattr(task_class, "name"))
    if lacking:
        raise InputError(f"{spec}: a Task must define {', '.join(lacking)}")
    return task_class


def assemble(
    task_class: type[AnyTask], settings: TaskSettings, assets: Mapping[str, Any] | None = None
) -> AnyTask:
    """With `assets` from a checkpoint, the training data is not needed."""
    task = task_class(settings)
    task.device = _usable(settings.run.device)
    if assets is None:
        with locked(task.folder / ".prepare.lock", "another process to make the data"):
            task.prepare()
    else:
        task.restore_assets(assets)
    torch.manual_seed(settings.run.seed)
    task.modules = nn.ModuleDict(task.build()).to(task.device)
    _freeze_the_ungrouped(task)
    return task


def tune_process(settings: TaskSettings) -> None:
    """For a process of our own, once its imports are done."""
    torch.set_num_threads(settings.run.threads)
    # Searching for cycles among torch's objects, again and again, costs a Task written in Python
    # a tenth of its time.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


def model_hash(task: AnyTask) -> str:
    """Of the names, shapes and types of the weights, and the sizes of the groups."""
    weights = [
        (name, *value.shape, value.dtype) for name, value in task.modules.state_dict().items()
    ]
    groups = [(name, [weight.numel() for weight in group]) for name, group in task.groups().items()]
    return xxhash.xxh64_hexdigest(repr((weights, groups)).encode())


def _usable(name: str) -> torch.device:
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device {name}: torch sees {torch.cuda.device_count()} CUDA devices here")
    return device


def _freeze_the_ungrouped(task: AnyTask) -> None:
    owners: dict[nn.Parameter, str] = {}
    for name, group in task.groups().items():
        if not group:
            raise InputError(f"the Task {task.name}: its group {name} has no parameters")
        for weight in group:
            if weight in owners:
                raise InputError(
                    f"the Task {task.name}: a parameter is in both {owners[weight]} and {name}"
                )
            owners[weight] = name
    for weight in task.modules.parameters():
        weight.requires_grad_(weight in owners)
