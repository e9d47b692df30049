"""A key that chooses among Tasks. It is read first, since it decides which other keys there are."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from utils.cli import provide_packaged
from utils.config import Schema
from utils.config.json_input import read_object
from utils.errors import InputError
from utils.train.settings import TaskSettings


@dataclass(frozen=True)
class ModelChoice:
    """The key `PREFIX_model` names one of `settings`. That model's Task is `PACKAGE_MODEL`."""

    package: str
    prefix: str
    settings: Mapping[str, type[TaskSettings]]  # the default model first
    task_of: Callable[[str], str]  # as `--task` names it
    shipped: Mapping[str, Path]  # weights

    @property
    def key(self) -> str:
        return f"{self.prefix}_model"

    def stated(self, arguments: argparse.Namespace) -> str | None:
        """What the command line says, or else the config's file."""
        stated, origin = {}, arguments.config
        if arguments.config is not None:
            provide_packaged(arguments.config)
            stated = {key: value for key, value in read_object(origin).items() if key == self.key}
        for key, _, text in (assignment.partition("=") for assignment in arguments.set):
            if key == self.key:
                stated, origin = {key: text.strip('"')}, "the command line"
        return Schema(self.prefix, *self.settings.values()).clean(stated, origin).get(self.key)

    def task_to_train(self, arguments: argparse.Namespace) -> str:
        return self.task_of(self.stated(arguments) or next(iter(self.settings)))

    def name_of(self, model: str) -> str:
        return f"{self.package}_{model}"

    def model_of(self, task_name: str, path: Path) -> str:
        """Of the weights in the file `path`."""
        for model in self.settings:
            if task_name == self.name_of(model):
                return model
        raise InputError(f"{path}: of the Task {task_name}, not of {self.package}")

    def require_agreement(self, model: str, task_name: str) -> None:
        """`--task` can name one Task while the config names another."""
        if task_name != self.name_of(model):
            raise InputError(f"{self.key} is {model}, but the Task is {task_name}")
