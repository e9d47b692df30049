"""A run's status, laid out for people."""

import json
import shutil
import textwrap

from utils.cli import print_line, print_table
from utils.iota.diagnosis import Role, Status, counted, duration
from utils.iota.status import progress_line

_EDITS_WHEN_BRIEF = 5


def show(status: Status, brief: bool) -> None:
    """`brief` is to fit one screen: of the config, only the live keys and the last edits."""
    print_line(f"{status['task'] or 'waiting for SYN'} in {status['sync_dir']}")
    for line in _summary(status):
        print_line(f"  {line}")
    header = ["role", "host", "pid", "state", "last sign", "syncing", "waiting", "doing"]
    print_table(header, [_row(role) for role in status["roles"]])
    config, history = status["config"], status["config_history"]
    if brief:
        keys = ", ".join(f"{name}={json.dumps(config[name])}" for name in status["live_keys"])
        for line in textwrap.wrap(keys, shutil.get_terminal_size().columns - 2):
            print_line(f"  {line}")
        history = history[-_EDITS_WHEN_BRIEF:]
    elif config:
        print_table(["config in force", ""], [[k, json.dumps(v)] for k, v in config.items()])
    if history:
        print_table(["step", "edit"], history)


def _summary(status: Status) -> list[str]:
    why, lines = status["not_advancing"], []
    if status["task"]:
        lines.append(progress_line(status | ({"doing": "not advancing"} if why else {}))[0])
        reasons = f" ({counted(status['rejections'])})" if status["rejections"] else ""
        lines.append(
            f"updates: {status['updates_per_second']:.1f}/s, {status['updates_applied']} applied, "
            f"{status['updates_rejected']} rejected{reasons}"
        )
    if status["staleness"] is not None:
        lines.append(f"staleness: {status['staleness']:.1f} versions")
    if status["rollouts_written"] or status["rollouts_used"]:
        lines.append(
            f"rollouts: {status['rollouts_written']} written, {status['rollouts_used']} used"
        )
    if why:
        lines.append(f"not advancing: {why}")
    return lines + [f"warning: {warning}" for warning in status["warnings"]]


def _row(role: Role) -> list[object]:
    whole = sum(role["seconds"].values())
    shares = [
        f"{role['seconds'][key] / whole:.0%}" if whole else "" for key in ("syncing", "waiting")
    ]
    sign = f"{duration(role['silent_seconds'])} ago"
    doing = role["trouble"] or (role["doing"] if role["doing"] != role["state"] else "")
    return [role["role"].upper(), role["host"], role["pid"], role["state"], sign, *shares, doing]
