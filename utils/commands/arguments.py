"""The arguments that the role commands, `iota_train` and `iota_sweep` share."""

import argparse
import importlib.util
from collections.abc import Collection

from utils.cli import Parser, at_least
from utils.errors import InputError
from utils.files import expand_home

ENGINES = {"local": None, "ray": "ray", "slurm": "submitit"}  # and the package that each needs


def add_task(parser: Parser, task: object, algorithms: Collection[str] = ()) -> None:
    """Add `--task`, unless the command has a `task` of its own, and `--algo` if it has any."""
    parser.set_defaults(task=task)
    if task is None:
        choice = parser.add_mutually_exclusive_group(required=True) if algorithms else parser
        choice.add_argument("--task", required=not algorithms, help="FILE.py:CLASS or MODULE:CLASS")
        if algorithms:
            choice.add_argument("--algo", choices=algorithms, help="one of the prover's algorithms")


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
    """Add `--minutes`, `--steps` and `--fresh`. Each is None unless it is given."""
    parser.add_argument("--minutes", type=at_least(float, 0), help="train this long, this time")
    parser.add_argument("--steps", type=at_least(int, 0), help="end at this step of the run")
    parser.add_argument("--fresh", action="store_true", default=None, help="move an old run aside")


def check_engine(arguments: argparse.Namespace) -> None:
    """Refuse an `--engine` whose package is missing, and `--slurm` for another."""
    engine = arguments.engine
    if arguments.slurm and engine != "slurm":
        raise InputError("--slurm is for --engine slurm")
    package = ENGINES[engine]
    if package and importlib.util.find_spec(package) is None:
        raise InputError(f"--engine {engine} needs {package}: pip install 'prooftrace[{engine}]'")
