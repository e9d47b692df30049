"""Loads a trained prover, from a checkpoint or from the weights that ship with the package."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from prooftrace.learn.lm import LmTask
from prooftrace.learn.prover_task import ProverTask
from prooftrace.learn.settings import SHIPPED_OF, LmSettings
from prooftrace.models.prover import Prover
from utils.config import Config
from utils.errors import InputError
from utils.train.assembly import load_task_class
from utils.train.bundle import restore
from utils.train.checkpoint import Checkpoint, choose_weights
from utils.train.run import schema_of
from utils.train.task import AnyTask


def prover_weights(
    config: Config, algorithm: str, load_dir: Path | None
) -> tuple[Path, Checkpoint]:
    """Reads `load_dir`, else the run's best checkpoint, else its latest, else any that ships."""
    folder = config.section(LmSettings).checkpoint_folder(algorithm)
    advice = f"train with prooftrace_{algorithm}_run"
    return choose_weights(config, load_dir, [folder], SHIPPED_OF.get(algorithm), advice)


def weights_label(path: Path) -> str:
    return "shipped" if path in SHIPPED_OF.values() else str(path)


def prover_of(
    algorithms: Mapping[str, str],
    path: Path,
    checkpoint: Checkpoint,
    device: str = "cpu",
    config: Config | None = None,
) -> Prover:
    """Builds the checkpoint's network. `algorithms` gives each Task's class by its name.

    A user's torso or embedder is loaded only if `config` names it. A user's Task also gets its own
    keys from there.
    """
    require_task(algorithms, path, checkpoint)
    task_class = load_task_class(algorithms[checkpoint.identity.task])
    owner = checkpoint.assets.get("network")
    if owner and issubclass(task_class, ProverTask) and owner != task_class.network_owner():
        raise InputError(
            f"{path}: its network is defined by the class {owner}; give --task FILE.py:{owner}"
        )
    own = _config_for(task_class, config)
    task = restore(task_class, own, path, checkpoint, own.overrides() | {"device": device})
    assert isinstance(task, ProverTask)
    return task.actor


def _config_for(task_class: type[AnyTask], given: Config | None) -> Config:
    """Returns the Task's default config, with the user's classes and the Task's own keys."""
    config = Config.load(schema_of(task_class), None)
    if given is None:
        return config
    stock = schema_of(LmTask).keys
    keys = config.schema.keys
    set_by_user = {k: value for k, value in given.values.items() if k in keys and given.states(k)}
    own = {name: value for name, value in set_by_user.items() if name not in stock}
    classes = {k: value for k, value in set_by_user.items() if keys[k].names_code(value)}
    return replace(
        config,
        values={**config.values, **own, **classes},
        stated=own,
        overridden=given.overridden.intersection(own),
    )


def own_algorithm(spec: str) -> dict[str, str]:
    """Returns a user's Task, as `prover_of` takes it."""
    task_class = load_task_class(spec)
    if not issubclass(task_class, ProverTask):
        raise InputError(
            f"{spec}: this Task trains no prover; subclass LmTask or another that does"
        )
    return {task_class.name: spec}


def require_task(tasks: Collection[str], path: Path, checkpoint: Checkpoint) -> None:
    if (name := checkpoint.identity.task) not in tasks:
        raise InputError(f"{path}: of the Task {name}, which is none of {', '.join(tasks)}")
