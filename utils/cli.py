"""What all commands share: the config's arguments, exit codes, and errors in one line."""

import argparse
import functools
import io
import math
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NoReturn

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from utils.config import Config, Schema
from utils.config.json_input import parse
from utils.credentials import refuse_credentials
from utils.errors import InputError, describe
from utils.files import expand_home, strict_json, write_if_absent
from utils.log import log, printable, say, start_logging
from utils.outputs import discard
from utils.splits import SPLIT_CHOICES

DONE = 0
NEGATIVE = 1
BAD_INPUT = 2

_PIPED_TABLE_WIDTH = 200

_SHORT_FORMS = {
    "device": "where torch computes, such as cpu or cuda",
    "run_dir": "the folder that holds each Task's run",
    "corpus": "a recorded corpus, in place of the bundled one",
    "dataset_size": "which named corpus",
    "sync_dir": "the directory that the roles share",
    "save_dir": "where checkpoints go",
    "load_dir": "a run's folder or a checkpoint to take weights from, or `shipped`",
    "tensorboard_log_dir": "where TensorBoard's files go",
}


class Parser(argparse.ArgumentParser):
    """An argument parser whose errors are InputErrors, with the flags that commands share."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")

    def add_config(self, *short_forms: str, required: bool = True) -> None:
        """Add the config file, `--set`, and these short forms of it; by default all of them."""
        if required:
            self.add_argument(
                "config", type=expand_home, help="a JSON file, such as configs/dev.json"
            )
        self.add_argument(
            "--set", action="append", default=[], metavar="KEY=VALUE", help="override a config key"
        )
        for name in short_forms or _SHORT_FORMS:
            self.add_argument(f"--{name}", help=_SHORT_FORMS[name])

    def add_split(self, default: str) -> None:
        self.add_argument(
            "--split", choices=SPLIT_CHOICES, default=default, help=f"by default, {default}"
        )

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="end with one line of JSON")


def command(main: Callable[[Sequence[str]], int]) -> Callable[[], int]:
    """Make an entry point of a function from arguments to an exit code."""

    @functools.wraps(main)
    def entry() -> int:
        start_logging()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            for number, argument in enumerate(sys.argv[1:], 1):
                refuse_credentials(argument, f"argument {number}")
            code = main(sys.argv[1:])
            sys.stdout.flush()
        except BrokenPipeError:  # As under `| head`. Python would complain again on its way out.
            discard(sys.stdout)
            return 128 + signal.SIGPIPE
        except (InputError, OSError) as error:
            say(f"error: {describe(error)}")
            return BAD_INPUT
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
        return code

    return entry


def at_least(kind: Callable[[str], Any], lowest: float) -> Callable[[str], Any]:
    """Make an argument type for a finite int or float with a lower bound."""

    def convert(text: str) -> Any:
        try:
            if lowest <= kind(text) < math.inf:
                return kind(text)
        except ValueError:
            pass
        what = "a whole number" if kind is int else "a number"
        raise argparse.ArgumentTypeError(f"should be {what}, at least {lowest}, not {text!r}")

    return convert


def assignments_of(arguments: argparse.Namespace) -> dict[str, str]:
    """Return the text that `--set` gives each key, before any schema has checked it."""
    assignments = {}
    for assignment in arguments.set:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: should be KEY=VALUE")
        assignments[name] = text
    return assignments


def overrides_of(arguments: argparse.Namespace, schema: Schema) -> dict[str, object]:
    """Return the config keys that `--set` and its short forms give."""
    overrides: dict[str, object] = {}
    for name, text in assignments_of(arguments).items():
        if name not in schema.keys:
            raise InputError(f"--set: {schema.unknown(name)}")
        overrides[name] = typed_value(schema, name, text)
    for short in (*_SHORT_FORMS, "env"):  # `--env` comes with `--task`.
        value = getattr(arguments, short, None)
        if value is not None:
            if not (name := schema.key_of(short)):
                raise InputError(f"--{short}: this Task has no such setting")
            overrides[name] = value
    return overrides


def typed_value(schema: Schema, name: str, text: str) -> object:
    """Read a value as JSON, unless the key wants the text itself: `run_dir=7` names a folder."""
    try:
        value = parse(text)
    except ValueError:
        return text
    if isinstance(value, float) and not math.isfinite(value):
        return text
    for reading in (value, text):
        try:
            schema.keys[name].clean(reading)
        except ValueError:
            continue
        return reading
    return value


def load_config(arguments: argparse.Namespace, schema: Schema) -> Config:
    if arguments.config is not None:
        provide_packaged(arguments.config)
    return Config.load(schema, arguments.config, overrides_of(arguments, schema))


def provide_packaged(path: Path) -> None:
    """Write out a config that ships with the package, when it is asked for and is not there."""
    here = Path(__file__).parent
    # A wheel has them inside this package; a checkout has them beside it.
    root = here if (here / "configs").is_dir() else here.parent
    if not path.exists() and path in (p.relative_to(root) for p in root.glob("configs/**/*.json")):
        path.parent.mkdir(parents=True, exist_ok=True)
        if write_if_absent(path, (root / path).read_bytes()):
            log.info(f"wrote the packaged {path}, for you to edit")


def print_line(text: str) -> None:
    """Print a result that may hold users' text, with its control characters escaped."""
    print(printable(text))


def print_json(result: Mapping[str, object]) -> None:
    print(strict_json(result))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], right: int = 0) -> None:
    """Print a table whose last `right` columns hold numbers. Cells are text, never markup."""
    table = Table(box=box.SIMPLE_HEAD)
    for number, title in enumerate(header):
        justify: Literal["left", "right"] = "right" if number >= len(header) - right else "left"
        table.add_column(title, justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPED_TABLE_WIDTH)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
