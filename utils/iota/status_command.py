"""iota_status: who is alive in each Task of a run, how fast it goes, and the config in force."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from utils.cli import (
    DONE,
    Parser,
    at_least,
    command,
    print_json,
    print_line,
    print_table,
)
from utils.config import Config, Schema
from utils.config_file import read_object
from utils.errors import InputError
from utils.files import expand_home
from utils.iota.directory import SyncDirectory
from utils.iota.settings import IotaSettings
from utils.iota.status import observe, progress_line
from utils.train.settings import RunSettings


@command
def main(argv: Sequence[str]) -> int:
    parser = Parser(description="Show who is alive in a run, its progress and its config.")
    parser.add_argument("config", nargs="?", type=expand_home, help="the run's config file")
    parser.add_argument("--run_dir", help="in place of the config's")
    parser.add_argument("--sync_dir", type=expand_home, help="one sync directory; needs no config")
    parser.add_argument(
        "--timeout",
        type=at_least(float, 1),
        default=IotaSettings().heartbeat_timeout,
        help="seconds of silence that mean a process is dead",
    )
    parser.add_json()
    arguments = parser.parse_args(argv)
    if not (arguments.config or arguments.run_dir or arguments.sync_dir):
        parser.error("give a config, --run_dir or --sync_dir")
    roots = (
        [arguments.sync_dir] if arguments.sync_dir else _find(arguments.config, arguments.run_dir)
    )
    statuses = [observe(SyncDirectory(root), arguments.timeout) for root in roots]
    for status in statuses:
        _show(status)
    if arguments.json:
        print_json(statuses[0] | {"tasks": statuses} if len(statuses) > 1 else statuses[0])
    return DONE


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
        if (identity := directory.identity()) is None or identity.task == directory.root.parent.name
        if identity or any(directory.alive.glob("*.json"))
    ]
    roots += [root for root in map(expand_home, named) if root.is_dir() and root not in roots]
    if not roots:
        raise InputError(f"{folder}: no run has been started here")
    return roots


def _show(status: dict[str, Any]) -> None:
    print_line(f"{status.get('task', 'waiting for SYN')} in {status['sync_dir']}")
    if "task" in status:
        if not any(role["alive"] and role["role"] == "syn" for role in status["roles"]):
            status = status | {"doing": "no SYN is running"}
        reasons = ", ".join(f"{count} {reason}" for reason, count in status["rejections"].items())
        updates = f"{status['updates_applied']} applied, {status['updates_rejected']} rejected"
        print_line(f"  {progress_line(status)[0]}")
        print(f"  updates: {updates}" + (f" ({reasons})" if reasons else ""))
        if "iota/staleness" in status["figures"]:
            print(f"  staleness: {status['figures']['iota/staleness']:.1f} versions")
    print_table(
        ["role", "alive", "pid", "host", "last seen"],
        [
            [role["role"].upper(), "yes" if role["alive"] else "no"]
            + [role[key] for key in ("pid", "host", "doing")]
            for role in status["roles"]
        ],
    )
    if status["config"]:
        values = [[name, json.dumps(value)] for name, value in status["config"].items()]
        print_table(["config in force", ""], values)
    if status.get("config_history"):
        print_table(["step", "edit"], status["config_history"])
