"""The arguments that the role commands, `iota_train` and `iota_sweep` share."""

import argparse
import importlib.util
from collections.abc import Collection

from utils.cli import Parser, at_least
from utils.errors import InputError
from utils.files import expand_home

GYM_TASK = "utils.gym.task:GymTask"
ENGINES = {"local": None, "ray": "ray", "slurm": "submitit"}  # and the package that each needs


def add_task(parser: Parser, task: object, algorithms: Collection[str] = ()) -> None:
    """Add `--task` and `--env`, unless the command has a `task` of its own, and any `--algo`."""
    parser.set_defaults(task=task, env=None, algo=None)
    if task is None:
        choice = parser.add_mutually_exclusive_group() if algorithms else parser
        choice.add_argument("--task", help="FILE.py:CLASS or MODULE:CLASS")
        if algorithms:
            choice.add_argument("--algo", choices=algorithms, help="one of the prover's algorithms")
        parser.add_argument(
            "--env", metavar="[MODULE:]ID", help="a Gymnasium environment, to be learned by PPO"
        )


def choose_task(parser: Parser, arguments: argparse.Namespace) -> None:
    """Require a Task. `--env` names GymTask, unless `--task` names a subclass of it."""
    if arguments.task is None and arguments.algo is None:
        if arguments.env is None:
            parser.error("give --task or --env")
        arguments.task = GYM_TASK
    if arguments.env is not None and importlib.util.find_spec("gymnasium") is None:
        raise InputError("--env needs gymnasium: pip install 'prooftrace[gymnasium]'")


def task_words(arguments: argparse.Namespace) -> list[str]:
    """Return the arguments that give another command the Task that `add_task`'s have chosen."""
    return [f"--task={arguments.task}"]


def add_lineage(parser: Parser) -> None:
    """Add `--fork` and `--replay`. Each is None unless it is given."""
    parser.add_argument(
        "--fork",
        metavar="RUN@STEP",
        help="start a new run from another's kept checkpoint; STEP may be `best` or `latest`",
    )
    parser.add_argument(
        "--replay", type=expand_home, metavar="RUN", help="make a run's edits at the same steps"
    )


def add_limits(parser: Parser) -> None:
    """Add `--minutes`, `--steps`, `--env_steps` and `--fresh`. Each is None unless it is given."""
    parser.add_argument("--minutes", type=at_least(float, 0), help="train this long, this time")
    parser.add_argument("--steps", type=at_least(int, 0), help="end at this step of the run")
    parser.add_argument(
        "--env_steps", type=at_least(int, 0), help="end once it has learned from so many"
    )
    parser.add_argument("--fresh", action="store_true", default=None, help="move an old run aside")


def check_engine(arguments: argparse.Namespace) -> None:
    """Refuse an `--engine` whose package is missing, and `--slurm` for another."""
    engine = arguments.engine
    if arguments.slurm and engine != "slurm":
        raise InputError("--slurm is for --engine slurm")
    package = ENGINES[engine]
    if package and importlib.util.find_spec(package) is None:
        raise InputError(f"--engine {engine} needs {package}: pip install 'prooftrace[{engine}]'")
