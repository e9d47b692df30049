"""Uses trained weights: scores them for `sat_eval`, and loads the network of `sat_solve`."""

import argparse
from pathlib import Path
from typing import Any, cast

from sat.formula import Formula, NetworkAttempt
from sat.generating import provide
from sat.search import search
from sat.settings import CHOICE, SETTINGS, GraphSearchSettings, SatSettings
from sat.solving import Network
from sat.tasks.graph import GraphTask
from utils.commands.chosen_model import load_chosen
from utils.errors import InputError
from utils.log import log
from utils.splits import SPLITS, splits_of
from utils.train.bundle import load_bundle
from utils.train.seeds import seeded


def load_network(path: Path, budget: GraphSearchSettings, seed: int = 0) -> Network:
    """Loads a graph network from a bundle, a checkpoint or a run's folder."""
    task = cast(GraphTask, load_bundle(GraphTask, path))

    def network(formula: Formula, deadline: float) -> NetworkAttempt:
        with seeded(seed, task.device):
            return search(task.solver, [formula], budget, deadline)[0]

    return network


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    """Scores on the config's formulas. For a run's own weights, unstated keys are the run's."""
    chosen = load_chosen(CHOICE, arguments)
    splits = splits_of(arguments.split)
    sections = _data_sections(chosen.config.section(SETTINGS[chosen.model]), arguments.data, splits)
    chosen.task.settings = chosen.task.settings.model_copy(update=sections)
    return {"solved": None} | chosen.scored(splits, count="formulas")


def _data_sections(
    settings: SatSettings, given: Path | None, splits: tuple[str, ...]
) -> dict[str, Any]:
    """Returns the sections of the settings that say where the formulas are. `given` is `--data`."""
    data = settings.data
    sources = settings.sources
    if given is None:
        if not sources.train_files and not all(map(sources.files, splits)):
            # Without its validation folder, a share of train would be held out.
            provide(data, SPLITS if "train" in splits else splits)
        return {"data": data, "sources": sources}
    files = {f"{split}_files": tuple[Path, ...]() for split in SPLITS}
    if not any((given / split).is_dir() for split in SPLITS):
        if splits != ("test",):
            raise InputError(f"{given}: has no folder for each split, so leave out --split")
        files["test_files"] = (given,)
    else:
        log.info(f"{given} has a folder for a split, so only those of the splits are read")
    data = data.model_copy(update={"dataset_dir": given})
    return {"data": data, "sources": sources.model_copy(update=files)}
