"""Loads a trained prover, from a checkpoint or from the weights that ship with the package."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from prooftrace.learn.prover_task import ProverTask
from prooftrace.learn.settings import SHIPPED_OF, LmSettings
from prooftrace.models.prover import Prover
from utils.config import Config
from utils.errors import InputError
from utils.train.assembly import load_task_class
from utils.train.bundle import restore_alone
from utils.train.checkpoint import Checkpoint, choose_weights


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
    algorithms: Mapping[str, str], path: Path, checkpoint: Checkpoint, device: str = "cpu"
) -> Prover:
    """Builds the checkpoint's network. `algorithms` gives each Task's class by its name."""
    require_task(algorithms, path, checkpoint)
    task_class = load_task_class(algorithms[checkpoint.identity.task])
    owner = checkpoint.assets.get("network")
    if owner and issubclass(task_class, ProverTask) and owner != task_class.network_owner():
        raise InputError(
            f"{path}: its network is defined by the class {owner}; "
            f"give prooftrace_eval or prooftrace_scenario --task FILE.py:{owner}"
        )
    # The fixed keys make the model. A live one may name a search in a file that is not here.
    model = replace(checkpoint, config=checkpoint.identity.fixed)
    task = restore_alone(task_class, path, model, device=device)
    assert isinstance(task, ProverTask)
    return task.actor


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
