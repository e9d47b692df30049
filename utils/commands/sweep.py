"""The arguments of iota_sweep, which trains any Task over a grid of settings and seeds."""

import argparse
from collections.abc import Callable, Mapping, Sequence

from utils.cli import Parser, at_least, command
from utils.commands.arguments import ENGINES, add_lineage, add_task, check_engine, choose_task
from utils.outputs import outliving_readers
from utils.signals import end_at_once_on_ctrl_c


def sweep_command(algorithms: Mapping[str, str]) -> Callable[[], int]:
    """Make the command. `algorithms` gives the Task that each `--algo` stands for."""

    @command
    def main(argv: Sequence[str]) -> int:
        arguments = _parse(argv, algorithms)
        end_at_once_on_ctrl_c()
        from utils.commands.sweeping import run_sweep

        with outliving_readers():
            return run_sweep(arguments)

    return main


def _parse(argv: Sequence[str], algorithms: Mapping[str, str]) -> argparse.Namespace:
    parser = Parser(
        description="Train a Task once for each setting of a grid and each seed. "
        "Ctrl-C saves; starting again resumes."
    )
    parser.add_config("device", "run_dir", "corpus", "dataset_size", "load_dir")
    add_task(parser, None, algorithms)
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="KEY=A,B,C",
        help="try each of these values; several give every combination",
    )
    parser.add_argument(
        "--seeds", type=at_least(int, 1), default=1, help="how many, from the config's seed on"
    )
    parser.add_argument("--steps", type=at_least(int, 1), help="of each trial")
    parser.add_argument("--epochs", type=at_least(int, 1), help="of each trial")
    parser.add_argument("--env_steps", type=at_least(int, 1), help="of each trial")
    parser.add_argument("--minutes", type=at_least(float, 0), help="of each trial, in all")
    parser.add_argument("--fresh", action="store_true", help="move an old sweep aside")
    add_lineage(parser)
    parser.add_argument(
        "--callback", action="append", default=[], help="FILE.py:CLASS; may be repeated"
    )
    parser.add_argument(
        "--serial", action="store_true", help="train by the four roles in turns, not by the Learner"
    )
    parser.add_argument(
        "--jobs", type=at_least(int, 1), help="trials at a time; by default as many as have room"
    )
    parser.add_argument(
        "--engine", choices=ENGINES, default="local", help="where the trials run (default local)"
    )
    parser.add_argument(
        "--slurm", action="append", default=[], metavar="KEY=VALUE", help="an option of sbatch"
    )
    parser.add_json()
    arguments = parser.parse_args(argv)
    choose_task(parser, arguments)
    if arguments.serial and (arguments.epochs or arguments.callback):
        parser.error("--epochs and --callback are the Learner's, and do not go with --serial")
    limits = arguments.steps, arguments.epochs, arguments.env_steps, arguments.minutes
    if all(limit is None for limit in limits):
        parser.error("give each trial a limit: --steps, --epochs, --env_steps or --minutes")
    check_engine(arguments)
    arguments.task = algorithms.get(arguments.algo or arguments.task, arguments.task)
    return arguments
