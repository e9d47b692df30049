"""Loading the trained model for a package's own command, such as `sat_eval` or `th2vec_embed`."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from utils.cli import assignments_of, load_config
from utils.commands.model_choice import ModelChoice
from utils.commands.scores import print_scores
from utils.config import Config
from utils.errors import InputError
from utils.files import expand_home
from utils.log import log
from utils.train.assembly import load_task_class, tune_process
from utils.train.bundle import restore
from utils.train.checkpoint import Checkpoint, choose_weights
from utils.train.dataset.evaluation_data import require_meant_data, with_data_of_run
from utils.train.run import schema_of
from utils.train.task import AnyTask


class Chosen(NamedTuple):
    """The trained model that a command's arguments name."""

    task: AnyTask
    model: str
    checkpoint: Checkpoint
    weights: str  # a path, or `shipped`
    config: Config  # as it was given, before the checkpoint's keys

    def scored(self, splits: Sequence[str], count: str, is_named: bool = False) -> dict[str, Any]:
        """Print the metrics. The last split's are also at the top of the results.

        `is_named` says that a flag of the command has named the data.
        """
        require_meant_data(self.task, self.config, self.checkpoint, splits, is_named)
        scores = print_scores(self.task, splits)
        last = list(scores.values())[-1]
        about = {"model": self.model, "weights": self.weights, "steps": self.checkpoint.steps}
        return {**about, **last, count: int(last[count]), **scores}


def load_chosen(choice: ModelChoice, arguments: argparse.Namespace) -> Chosen:
    path, checkpoint = _weights(choice, arguments)
    model = choice.model_of(checkpoint.identity.task, path)
    task_class = load_task_class(choice.task_of(model))
    config = load_config(arguments, schema_of(task_class))
    overrides = config.overrides()
    if overrides.get(choice.key, model) != model:
        raise InputError(f"{path}: of the model {model}, not {overrides[choice.key]}")
    is_shipped = path in choice.shipped.values()
    if not is_shipped and not config.overrides_field("load_dir"):
        config = with_data_of_run(task_class, config, path, checkpoint)
    tune_process(config.section(task_class.settings_class))
    task = restore(task_class, config, path, checkpoint, overrides)
    weights = "shipped" if is_shipped else str(path.absolute())
    log.info(f"using the weights of step {checkpoint.steps}: {weights}")
    return Chosen(task, model, checkpoint, weights, config)


def _weights(choice: ModelChoice, arguments: argparse.Namespace) -> tuple[Path, Checkpoint]:
    """Find the weights: `--load_dir`, else the run's, else the shipped ones.

    If the config states no model, the first that has a run is taken.
    """
    stated = choice.stated(arguments)
    models = [stated] if stated else list(choice.settings)
    given = assignments_of(arguments)
    place = arguments.load_dir or given.get(f"{choice.prefix}_load_dir")

    def config_of(model: str) -> Config:
        schema = schema_of(load_task_class(choice.task_of(model)))
        own = [f"{key}={text}" for key, text in given.items() if key in schema.keys]
        return load_config(argparse.Namespace(**vars(arguments) | {"set": own}), schema)

    def folder_of(model: str) -> Path:
        settings = config_of(model).section(choice.settings[model])
        return settings.checkpoint_folder(choice.name_of(model))

    return choose_weights(
        config_of(models[0]),
        expand_home(place) if place else None,
        map(folder_of, models),
        next((choice.shipped[model] for model in models if model in choice.shipped), None),
        f"run {choice.package}_train",
    )
