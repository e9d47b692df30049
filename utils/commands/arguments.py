"""The arguments that the role commands and `iota_train` share."""

from utils.cli import Parser, at_least


def add_task(parser: Parser, task: object) -> None:
    """Add `--task`, unless the command has a `task` of its own."""
    parser.set_defaults(task=task)
    if task is None:
        parser.add_argument("--task", required=True, help="FILE.py:CLASS or MODULE:CLASS")


def add_limits(parser: Parser) -> None:
    """Add `--minutes`, `--steps` and `--fresh`. Each is None unless it is given."""
    parser.add_argument("--minutes", type=at_least(float, 0), help="train this long, this time")
    parser.add_argument("--steps", type=at_least(int, 0), help="end at this step of the run")
    parser.add_argument("--fresh", action="store_true", default=None, help="move an old run aside")
