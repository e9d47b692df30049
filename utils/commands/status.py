"""iota_status: who is alive in each Task of a run, how fast it goes, and the config in force."""

import argparse
import contextlib
import functools
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from utils.cli import DONE, Parser, at_least, command, print_json
from utils.commands.status_text import show
from utils.config import Config, Schema
from utils.config.json_input import read_object
from utils.errors import InputError, describe
from utils.files import expand_home
from utils.iota.diagnosis import Status
from utils.iota.status import StatusReader
from utils.log import log
from utils.sync.directory import SyncDirectory
from utils.train.settings import RunSettings, without_fold


@command
def main(argv: Sequence[str]) -> int:
    parser = Parser(description="Show who is alive in a run, its progress and its config.")
    parser.add_argument("config", nargs="?", type=expand_home, help="the run's config file")
    parser.add_argument("--run_dir", help="in place of the config's")
    parser.add_argument("--sync_dir", type=expand_home, help="one sync directory; needs no config")
    parser.add_argument(
        "--timeout",
        type=at_least(float, 1),
        help="seconds of silence that mean a process is dead; by default the run's own",
    )
    parser.add_argument("--watch", action="store_true", help="look again and again, until Ctrl-C")
    parser.add_argument(
        "--interval", type=at_least(float, 0.1), default=2.0, help="seconds between two looks"
    )
    parser.add_json()
    arguments = parser.parse_args(argv)
    if not (arguments.config or arguments.run_dir or arguments.sync_dir):
        parser.error("give a config, --run_dir or --sync_dir")
    onlooker_of = functools.cache(lambda root: StatusReader(SyncDirectory(root), arguments.timeout))

    def look() -> list[Status]:
        named = arguments.sync_dir
        roots = [named] if named else _find(arguments.config, arguments.run_dir)
        return [onlooker_of(root).look() for root in roots]

    _print(look(), arguments)
    with contextlib.suppress(KeyboardInterrupt):
        while arguments.watch:
            time.sleep(arguments.interval)
            try:
                _print(look(), arguments)
            except BrokenPipeError:
                raise
            except (InputError, OSError) as error:  # As while the config is half-saved.
                log.warning(describe(error))
    return DONE


def _print(statuses: list[Status], arguments: argparse.Namespace) -> None:
    if arguments.watch:
        Console().clear()
    for status in statuses:
        show(status, brief=arguments.watch)
    if arguments.json:
        print_json(statuses[0] | {"tasks": statuses} if len(statuses) > 1 else statuses[0])
    sys.stdout.flush()


def _find(config: Path | None, run_dir: str | None) -> list[Path]:
    """The Tasks are not loaded here, so of their keys only those that name a place are read."""
    schema, given = Schema("", RunSettings), read_object(config) if config else {}
    shared = {name: value for name, value in given.items() if name in schema.keys}
    in_file = schema.clean(shared, config) | ({"run_dir": run_dir} if run_dir else {})
    folder = Config.load(schema, None, in_file).section(RunSettings).run_dir
    named = [v for k, v in given.items() if k.endswith("_iota_sync_dir") and isinstance(v, str)]
    # A run that --fresh moved aside is no longer in the folder named after its Task.
    roots = [
        directory.root
        for directory in map(SyncDirectory, sorted(folder.glob("*/sync")))
        if (identity := directory.identity()) is None
        or identity.task == without_fold(directory.root.parent.name)
        if identity or any(directory.alive.glob("*.json"))
    ]
    roots += [root for root in map(expand_home, named) if root.is_dir() and root not in roots]
    if not roots:
        raise InputError(f"{folder}: no run has been started here")
    return roots
