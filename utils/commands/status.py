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
from utils.iota.status import RunStatus, StatusReader
from utils.log import log
from utils.results.runs import is_moved_aside
from utils.sync.directory import SyncDirectory
from utils.train.settings import RunSettings


def _parse(argv: Sequence[str]) -> argparse.Namespace:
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
    return arguments


@command
def main(argv: Sequence[str]) -> int:
    arguments = _parse(argv)
    reader_of = functools.cache(lambda root: StatusReader(SyncDirectory(root), arguments.timeout))

    def look() -> list[RunStatus]:
        if arguments.sync_dir:
            roots = [arguments.sync_dir]
        else:
            roots = _find_sync_directories(arguments.config, arguments.run_dir)
        return [reader_of(root).look() for root in roots]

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


def _print(statuses: list[RunStatus], arguments: argparse.Namespace) -> None:
    if arguments.watch:
        Console().clear()
    for status in statuses:
        show(status, brief=arguments.watch)
    if arguments.json:
        tasks = [status.to_json() for status in statuses]
        print_json(tasks[0] | {"tasks": tasks} if len(tasks) > 1 else tasks[0])
    sys.stdout.flush()


def _find_sync_directories(config: Path | None, run_dir: str | None) -> list[Path]:
    """Return the sync directory of each Task in the run folder, and those that the config names.

    The Tasks are not loaded here, so of their keys only those that name a folder are read.
    """
    schema = Schema("", RunSettings)
    given = read_object(config) if config else {}
    run_keys = schema.clean({k: v for k, v in given.items() if k in schema.keys}, config)
    if run_dir:
        run_keys["run_dir"] = run_dir
    folder = Config.load(schema, None, run_keys).section(RunSettings).run_dir
    roots = [root for root in sorted(folder.glob("*/sync")) if _is_current(SyncDirectory(root))]
    named = [v for k, v in given.items() if k.endswith("_iota_sync_dir") and isinstance(v, str)]
    roots += [root for root in map(expand_home, named) if root.is_dir() and root not in roots]
    if not roots:
        raise InputError(f"{folder}: no run has been started here")
    return roots


def _is_current(directory: SyncDirectory) -> bool:
    """Return whether a role has started here, in a run that `--fresh` has not moved aside."""
    identity = directory.identity()
    if identity is None:
        return any(directory.alive.glob("*.json"))
    name = directory.root.parent.name
    return f"{name}-".startswith(f"{identity.task}-") and not is_moved_aside(name)
