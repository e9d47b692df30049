"""The arguments that the role commands and `iota_train` share."""

from utils.cli import Parser, at_least
from utils.files import expand_home


def add_task(parser: Parser, task: object) -> None:
    """Add `--task`, unless the command has a `task` of its own."""
    parser.set_defaults(task=task)
    if task is None:
        parser.add_argument("--task", required=True, help="FILE.py:CLASS or MODULE:CLASS")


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
