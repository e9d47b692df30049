"""Which of `torch.optim`'s optimizers the settings choose, and with which arguments."""

import inspect
from typing import Any

import torch

from utils.errors import InputError
from utils.train.settings import TrainSettings

_CLASSES = {
    name.lower(): found
    for name, found in vars(torch.optim).items()
    if isinstance(found, type) and torch.optim.Optimizer in found.__mro__[1:]
}
_UNUSABLE = {
    "lbfgs": "computes the loss again within a step, and a step here has only a gradient",
    "sparseadam": "needs sparse gradients, and those here are dense; adam takes sparse embeddings",
}
_KEY_OF_ARGUMENT = {"lr": "learning_rate", "weight_decay": "weight_decay"}


def chosen_optimizer(settings: TrainSettings) -> tuple[type[torch.optim.Optimizer], dict[str, Any]]:
    """Return the class and its own arguments. Raises InputError if they do not go together."""
    name = settings.optimizer
    if name in _UNUSABLE:
        raise InputError(f"the optimizer {name} {_UNUSABLE[name]}")
    if name not in _CLASSES:
        usable = ", ".join(sorted(_CLASSES.keys() - _UNUSABLE.keys()))
        raise InputError(f"the optimizer should be one of {usable}, not {name}")
    known = list(inspect.signature(_CLASSES[name]).parameters)[1:]
    for argument in settings.optimizer_args:
        if argument in _KEY_OF_ARGUMENT:
            key = _KEY_OF_ARGUMENT[argument]
            raise InputError(f"optimizer_args: set the key {key} in place of {argument}")
        if argument not in known:
            others = ", ".join(each for each in known if each not in _KEY_OF_ARGUMENT)
            raise InputError(f"optimizer_args: {name} takes no {argument}, but {others}")
    if settings.weight_decay and "weight_decay" not in known:
        raise InputError(f"the optimizer {name} has no weight_decay")
    arguments = {
        argument: tuple(value) if isinstance(value, list) else value
        for argument, value in settings.optimizer_args.items()
    }
    return _CLASSES[name], arguments
