"""The arguments of iota_train, which runs any Task on the Learner."""

import argparse
import contextlib
from collections.abc import Callable, Sequence

from utils.cli import Parser, at_least, command
from utils.commands.arguments import add_limits, add_lineage, add_task, choose_task
from utils.files import expand_home
from utils.outputs import outliving_readers
from utils.signals import end_at_once_on_ctrl_c
from utils.splits import SPLIT_CHOICES

_ONLY_FOR = {
    "epochs": ("train",),
    "env_steps": ("train",),
    "minutes": ("train",),
    "fresh": ("train",),
    "fork": ("train",),
    "replay": ("train",),
    "steps": ("train", "overfit", "smoke"),
    "callback": ("train", "overfit", "smoke"),
    "split": ("evaluate", "predict"),
    "ensemble": ("evaluate", "predict"),
    "out": ("predict",),
    "wrong": ("predict",),
}


Choice = Callable[[argparse.Namespace], str]
"""Names a Task, given the command's arguments."""


def train_command(task: str | Choice | None = None) -> Callable[[], int]:
    """Make a training command for a Task. Without a `task`, the command takes `--task`."""

    @command
    def main(argv: Sequence[str]) -> int:
        arguments = _parse(argv, task)
        end_at_once_on_ctrl_c()
        from utils.commands.train_modes import run_mode

        is_training = arguments.mode in ("train", "overfit", "smoke")
        with outliving_readers() if is_training else contextlib.nullcontext():
            return run_mode(arguments)

    return main


def _parse(argv: Sequence[str], task: str | Choice | None) -> argparse.Namespace:
    parser = Parser(
        description="Train a Task in this process, or under `torchrun --no-python`. "
        "Ctrl-C saves; starting again resumes."
    )
    parser.add_argument(
        "config", nargs="?", type=expand_home, help="a JSON file, such as configs/dev.json"
    )
    parser.add_config(required=False)
    add_task(parser, task)
    parser.add_argument("--epochs", type=at_least(int, 0), help="end after this epoch of the run")
    add_limits(parser)
    add_lineage(parser)
    parser.add_argument("--callback", action="append", help="FILE.py:CLASS; may be repeated")
    parser.add_argument(
        "--mirror", metavar="URL", help="keep a copy of the run; restore it from there"
    )
    parser.add_argument(
        "--folds", type=at_least(int, 2), metavar="K", help="cross-fold: K runs, which then vote"
    )
    group = parser.add_argument_group("in place of training").add_mutually_exclusive_group()
    modes = [
        group.add_argument(f"--{name}", action="store_true", default=None, help=text)
        for name, text in (
            ("smoke", "try a little of everything, in a scratch folder"),
            ("overfit", "learn one batch by heart, in a scratch folder"),
            ("evaluate", "score trained weights on --split"),
        )
    ] + [
        group.add_argument(
            "--predict",
            nargs="*",
            type=expand_home,
            metavar="FILE",
            help="print a line of JSON for each example of these files, or else of --split",
        ),
        group.add_argument(
            "--bundle", type=expand_home, metavar="FILE", help="write trained weights as a bundle"
        ),
    ]
    parser.add_argument("--split", choices=SPLIT_CHOICES, help="by default, test")
    parser.add_argument(
        "--ensemble", nargs="+", type=expand_home, metavar="PLACE", help="runs or bundles that vote"
    )
    parser.add_argument(
        "--out", type=expand_home, metavar="DIR", help="also write each answer and its images"
    )
    parser.add_argument(
        "--wrong", action="store_true", default=None, help="only wrong answers, the worst first"
    )
    parser.add_json()
    arguments = parser.parse_args(argv)
    choose_task(parser, arguments)
    chosen = [mode.dest for mode in modes if getattr(arguments, mode.dest) is not None]
    arguments.mode = chosen[0] if chosen else "train"
    for flag, allowed in _ONLY_FOR.items():
        if getattr(arguments, flag) is not None and arguments.mode not in allowed:
            where = f"with --{arguments.mode}" if chosen else "in training"
            parser.error(f"--{flag} has no meaning {where}")
    if arguments.predict and arguments.split:
        parser.error("--predict takes either files or --split")
    if arguments.ensemble and (arguments.load_dir or arguments.folds):
        parser.error("--ensemble names all the weights, in place of --load_dir and --folds")
    if callable(task):
        arguments.task = task(arguments)
    return arguments
