"""A run as an onlooker sees it. Reads the sync directory, and never writes to it."""

import shutil
import time

from utils.errors import InputError
from utils.iota.diagnosis import Role, Status, duration, why_not_advancing
from utils.iota.settings import IotaSettings
from utils.sync.directory import DELAY_ADVICE, Stamp, SyncDirectory
from utils.sync.heartbeat import LivenessMonitor

_ROLE_ORDER = {"syn": 0, "ack": 1, "wrk": 2, "tst": 3}
_OF_A_BEAT = "role", "pid", "host", "doing", "waiting_for", "trouble", "made", "idle", "seconds"

_BEFORE_SYN: Status = {
    **dict.fromkeys(("epoch", "version", "delay", "steps_per_second", "updates_per_second"), 0),
    **dict.fromkeys(("updates_applied", "updates_rejected", "updates_pending"), 0),
    **{name: {} for name in ("config", "figures", "rejections", "rejections_since_step")},
    **{name: [] for name in ("live_keys", "config_history", "config_warnings")},
    "task": None,
    "heartbeat_timeout": IotaSettings().heartbeat_timeout,
}


def progress_line(status: Status) -> tuple[str, float | None]:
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


class StatusReader:
    """Without a `timeout` of its own, it takes SYN's."""

    def __init__(self, directory: SyncDirectory, timeout: float | None = None) -> None:
        self._directory = directory
        timeout = timeout or (_BEFORE_SYN | directory.status())["heartbeat_timeout"]
        self._census = LivenessMonitor(directory, timeout)

    def look(self) -> Status:
        """Waits until each process has shown a heartbeat, or has been silent for the time-out."""
        directory, census = self._directory, self._census
        census.refresh()
        if directory.identity() is None and not census.beats:
            raise InputError(f"{directory.root}: no run has been started in this directory")
        at_first = set(census.beats)
        while any(map(census.is_alive, at_first - census.seen_beating)):
            time.sleep(0.05)
            census.refresh()
        owner = directory.owner(directory.last_epoch())
        roles: list[Role] = [
            self._role(process_id) | {"is_owner": process_id == owner}
            for process_id, beat in census.beats.items()
            if beat and process_id in at_first
        ]
        roles.sort(key=lambda r: (not r["alive"], _ROLE_ORDER.get(r["role"], 4), r["pid"]))
        status = _BEFORE_SYN | directory.status()
        if not any(role["is_owner"] and role["alive"] for role in roles):
            status |= {"steps_per_second": 0.0, "updates_per_second": 0.0}
        status |= {
            "sync_dir": str(directory.root),
            "free_bytes": shutil.disk_usage(directory.root).free,
            "roles": roles,
            "staleness": status["figures"].get("iota/staleness"),
            "rollouts_written": int(status["figures"].get("rollouts/written", 0)),
            "rollouts_used": int(status["figures"].get("rollouts/used", 0)),
            "warnings": status["config_warnings"] + self._delays(status),
        }
        return status | {"not_advancing": why_not_advancing(status)}

    def _role(self, process_id: str) -> Role:
        census, beat = self._census, self._census.beats[process_id]
        state, silence = beat["state"], census.silence(process_id)
        is_alive = census.is_alive(process_id)
        if state == "running" and not is_alive:
            state = "killed" if census.is_gone(process_id) else "silent"
        if process_id not in census.seen_beating and beat["time"]:
            # It fell silent before we came. Only its own clock can tell when.
            silence = max(silence, time.time() - beat["time"])
        shown = {key: beat[key] for key in _OF_A_BEAT}
        return shown | {"alive": is_alive, "state": state, "silent_seconds": silence}

    def _delays(self, status: Status) -> list[str]:
        if delay := max(self._census.delay, status["delay"]):
            return [f"heartbeats have arrived up to {duration(delay)} late. {DELAY_ADVICE}"]
        # SYN published these weights before it wrote the status.
        stamps = self._directory.stamps()
        if stamps and stamps[0] < Stamp(status["epoch"], status["version"]):
            return [f"the weights of step {status['version']} are not listed yet. {DELAY_ADVICE}"]
        return []
