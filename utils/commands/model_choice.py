"""The config key that chooses among a package's Tasks. It decides which other keys there are."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from utils.cli import assignments_of, provide_packaged
from utils.config import Schema
from utils.config.json_input import read_object
from utils.errors import InputError
from utils.train.settings import TaskSettings


@dataclass(frozen=True)
class ModelChoice:
    """A package's models. The key `PREFIX_model` names one, whose Task is `PACKAGE_MODEL`."""

    package: str
    prefix: str
    settings: Mapping[str, type[TaskSettings]]  # the default model first
    task_of: Callable[[str], str]  # as `--task` names it
    shipped: Mapping[str, Path]  # weights

    @property
    def key(self) -> str:
        return f"{self.prefix}_model"

    def stated(self, arguments: argparse.Namespace) -> str | None:
        """Return the model that the command line names, or else the config's file, if any."""
        stated = {}
        origin = arguments.config
        if arguments.config is not None:
            provide_packaged(arguments.config)
            stated = {key: value for key, value in read_object(origin).items() if key == self.key}
        text = assignments_of(arguments).get(self.key)
        if text is not None:
            stated = {self.key: text.strip('"')}
            origin = "the command line"
        return Schema(self.prefix, *self.settings.values()).clean(stated, origin).get(self.key)

    def task_to_train(self, arguments: argparse.Namespace) -> str:
        return self.task_of(self.stated(arguments) or next(iter(self.settings)))

    def name_of(self, model: str) -> str:
        return f"{self.package}_{model}"

    def model_of(self, task_name: str, path: Path) -> str:
        """Return the model of a Task's name, which the checkpoint `path` holds."""
        for model in self.settings:
            if task_name == self.name_of(model):
                return model
        raise InputError(f"{path}: of the Task {task_name}, not of {self.package}")

    def require_agreement(self, model: str, task_name: str) -> None:
        """Refuse a `--task` that is not the model which the config names."""
        if task_name != self.name_of(model):
            raise InputError(f"{self.key} is {model}, but the Task is {task_name}")
