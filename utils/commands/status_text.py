"""Lays out a run's status as text and tables for people."""

import json
import shutil
import textwrap

from utils.cli import print_line, print_table
from utils.iota.diagnosis import format_counts, format_duration
from utils.iota.status import RunStatus, progress_text
from utils.sync.liveness import RoleStatus
from utils.sync.states import Activity

_EDITS_WHEN_BRIEF = 5
_INDENT = "  "


def show(status: RunStatus, brief: bool) -> None:
    """Print a status. To fit one screen, a `brief` one has only the live keys and last edits."""
    syn = status.syn
    print_line(f"{syn.task or 'waiting for SYN'} in {status.sync_dir}")
    for line in _summary(status):
        print_line(_INDENT + line)
    header = ["role", "host", "pid", "state", "last sign", "syncing", "waiting", "doing"]
    print_table(header, [_row(role) for role in status.roles])
    if brief:
        keys = ", ".join(f"{name}={json.dumps(syn.config[name])}" for name in syn.live_keys)
        for line in textwrap.wrap(keys, shutil.get_terminal_size().columns - len(_INDENT)):
            print_line(_INDENT + line)
    elif syn.config:
        print_table(["config in force", ""], [[k, json.dumps(v)] for k, v in syn.config.items()])
    edits = syn.config_history[-_EDITS_WHEN_BRIEF:] if brief else syn.config_history
    if edits:
        print_table(["step", "edit"], edits)


def _summary(status: RunStatus) -> list[str]:
    syn = status.syn
    lines = []
    if syn.task:
        lines.append(progress_text(syn, is_advancing=not status.not_advancing))
        reasons = f" ({format_counts(syn.rejections)})" if syn.rejections else ""
        lines.append(
            f"updates: {syn.updates_per_second:.1f}/s, {syn.updates_applied} applied, "
            f"{syn.updates_rejected} rejected{reasons}"
        )
    if status.staleness is not None:
        lines.append(f"staleness: {status.staleness:.1f} versions")
    if syn.env_steps:
        lines.append(
            f"environment steps: {syn.env_steps_per_second:,.0f}/s, "
            f"{syn.env_steps:,} learned from, {status.env_steps_dropped:,} dropped as too old"
        )
    if status.policy_lag is not None:
        lines.append(f"policy lag: {status.policy_lag:.1f} versions")
    if status.rollouts_written or status.rollouts_used:
        lines.append(f"rollouts: {status.rollouts_written} written, {status.rollouts_used} used")
    if status.not_advancing:
        lines.append(f"not advancing: {status.not_advancing}")
    return lines + [f"warning: {warning}" for warning in status.warnings]


def _row(role: RoleStatus) -> list[object]:
    beat = role.beat
    total = sum(beat.seconds.values())
    shares = [
        f"{beat.seconds[activity] / total:.0%}" if total else ""
        for activity in (Activity.SYNCING, Activity.WAITING)
    ]
    last_sign = f"{format_duration(role.silent_seconds)} ago"
    doing = beat.error or (beat.doing if beat.doing != role.state else "")
    return [beat.role.upper(), beat.host, beat.pid, role.state, last_sign, *shares, doing]
