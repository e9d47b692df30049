"""A run as an onlooker sees it. Reads the sync directory, and never writes to it."""

import os
import socket
import time
from typing import Any

from utils.errors import InputError
from utils.iota.directory import SyncDirectory
from utils.iota.heartbeat import Beat, Census

_ROLE_ORDER = {"syn": 0, "ack": 1, "wrk": 2, "tst": 3}


def progress_line(status: dict[str, Any]) -> tuple[str, float | None]:
    """The text and the share done."""
    if not status:
        return "starting", None
    figures = status["figures"]
    parts = [f"step {status['version']}"]
    if status["doing"] == "training":
        parts.append(f"{status['steps_per_second']:.1f}/s")
        losses = [name for name in figures if name.startswith("train/")]
        parts += [f"{name.removeprefix('train/')} {figures[name]:.3f}" for name in losses[:1]]
    else:
        parts.append(status["doing"])
    if written := figures.get("rollouts/written"):
        parts.append(f"{written:.0f} rollouts")
    if best := status["best"]:
        parts.append(f"best validation {best['name']} {best['score']:.3g}")
    return ", ".join(parts), status["share_done"]


def observe(directory: SyncDirectory, timeout: float) -> dict[str, Any]:
    """Waits until each process has shown a heartbeat, or has been silent for `timeout`."""
    identity, census = directory.identity(), Census(directory, timeout)
    census.refresh()
    if identity is None and not census.beats:
        raise InputError(f"{directory.root}: no run has been started in this directory")
    at_first = set(census.beats)

    def may_be_alive(process_id: str) -> bool:
        return census.is_alive(process_id) and not _is_gone_from_here(census.beats[process_id])

    while any(map(may_be_alive, at_first - census.seen_beating)):
        time.sleep(0.05)
        census.refresh()
    roles: list[dict[str, Any]] = [
        {key: beat[key] for key in ("role", "pid", "host", "doing")}
        | {"alive": census.is_alive(process_id) and process_id in census.seen_beating}
        for process_id, beat in census.beats.items()
        if beat and process_id in at_first
    ]
    roles.sort(key=lambda role: (not role["alive"], _ROLE_ORDER.get(role["role"], 4), role["pid"]))
    before_syn = {"version": 0, "updates_applied": 0, "updates_rejected": 0, "config": {}}
    return before_syn | directory.status() | {"sync_dir": str(directory.root), "roles": roles}


def _is_gone_from_here(beat: Beat) -> bool:
    """Spares the wait for a process that was killed on this machine."""
    if beat["host"] != socket.gethostname():
        return False
    try:
        os.kill(beat["pid"], 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
