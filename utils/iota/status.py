"""The status of a run as seen from outside. This reads the sync directory, and never writes it."""

import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from utils.errors import InputError
from utils.iota.diagnosis import format_duration, why_not_advancing
from utils.metrics import TRAIN_ENV_STEPS
from utils.sync.directory import Stamp, SyncDirectory
from utils.sync.liveness import DELAY_ADVICE, LivenessMonitor, RoleStatus
from utils.sync.states import Phase
from utils.sync.status import SynStatus

_ROLE_ORDER = {"syn": 0, "ack": 1, "wrk": 2, "tst": 3}
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class RunStatus:
    """All that `iota_status` and the viewer show of a run: SYN's status, and what a reader adds."""

    syn: SynStatus
    sync_dir: Path
    free_bytes: int
    roles: list[RoleStatus]  # the live ones first
    warnings: list[str]
    not_advancing: str | None  # the reason, if the run is not

    @property
    def staleness(self) -> float | None:
        """The mean number of versions by which recent updates have lagged."""
        return self.syn.metrics.get("iota/staleness")

    @property
    def policy_lag(self) -> float | None:
        """The mean number of versions between the weights that acted and those that learn."""
        return self.syn.metrics.get("train/policy_lag")

    @property
    def env_steps_dropped(self) -> int:
        """How many environment steps were too old to be learned from."""
        return int(self.syn.metrics.get("train/env_steps_dropped", 0))

    @property
    def rollouts_written(self) -> int:
        return int(self.syn.metrics.get("rollouts/written", 0))

    @property
    def rollouts_used(self) -> int:
        return int(self.syn.metrics.get("rollouts/used", 0))

    def to_json(self) -> dict[str, Any]:
        """Return the object that `iota_status --json` prints."""
        return self.syn.to_json() | {
            "sync_dir": str(self.sync_dir),
            "free_bytes": self.free_bytes,
            "roles": [role.to_json() for role in self.roles],
            "staleness": self.staleness,
            "policy_lag": self.policy_lag,
            "env_steps_dropped": self.env_steps_dropped,
            "rollouts_written": self.rollouts_written,
            "rollouts_used": self.rollouts_used,
            "warnings": self.warnings,
            "not_advancing": self.not_advancing,
        }


def progress_text(status: SynStatus, is_advancing: bool = True) -> str:
    """Return one line with the step, the speed, the loss and the best score."""
    if not status.is_written:
        return "starting"
    parts = [f"step {status.version}"]
    if not is_advancing:
        parts.append("not advancing")
    elif status.doing == Phase.TRAINING:
        parts.append(f"{status.steps_per_second:.1f}/s")
        if status.env_steps:
            parts.append(f"{status.env_steps:,} environment steps")
        if (mean_return := status.metrics.get("rollouts/return")) is not None:
            parts.append(f"return {mean_return:.4g}")
        elif loss := next(filter(_is_loss_term, status.metrics), None):
            parts.append(f"{loss.removeprefix('train/')} {status.metrics[loss]:.3f}")
    else:
        parts.append(status.doing)
    if written := status.metrics.get("rollouts/written"):
        parts.append(f"{written:.0f} rollouts")
    if status.best:
        parts.append(f"best validation {status.best['name']} {status.best['score']:.3g}")
    return ", ".join(parts)


def _is_loss_term(name: str) -> bool:
    return name.startswith("train/") and not name.startswith(TRAIN_ENV_STEPS)


class StatusReader:
    """Reads the status of one run, and remembers which of its processes it has seen alive.

    `timeout` is the silence that means a process is dead; by default it is SYN's.
    """

    def __init__(self, directory: SyncDirectory, timeout: float | None = None) -> None:
        self._directory = directory
        self._liveness = LivenessMonitor(directory, timeout or directory.status().heartbeat_timeout)

    def look(self) -> RunStatus:
        """Return the status, once each process has shown a heartbeat or has timed out."""
        directory = self._directory
        self._liveness.refresh()
        if directory.identity() is None and not self._liveness.process_ids:
            raise InputError(f"{directory.root}: no run has been started in this directory")
        roles = self._await_roles()
        syn = directory.status()
        if not any(role.is_owner and role.is_alive for role in roles):
            syn = replace(
                syn, steps_per_second=0.0, updates_per_second=0.0, env_steps_per_second=0.0
            )
        free_bytes = shutil.disk_usage(directory.root).free
        return RunStatus(
            syn=syn,
            sync_dir=directory.root,
            free_bytes=free_bytes,
            roles=roles,
            warnings=syn.config_warnings + self._delay_warnings(syn),
            not_advancing=why_not_advancing(syn, roles, free_bytes),
        )

    def _await_roles(self) -> list[RoleStatus]:
        """Return the processes that are listed now, once each is known to be alive or dead."""
        liveness = self._liveness
        listed = set(liveness.process_ids)
        while any(map(liveness.is_alive, listed - liveness.seen_beating)):
            time.sleep(_POLL_SECONDS)
            liveness.refresh()
        owner = self._directory.owner()
        roles = [
            liveness.status_of(process_id, is_owner=process_id == owner)
            for process_id in liveness.beats
            if process_id in listed
        ]
        return sorted(roles, key=_display_order)

    def _delay_warnings(self, syn: SynStatus) -> list[str]:
        if delay := max(self._liveness.delay, syn.delay):
            return [f"heartbeats have arrived up to {format_duration(delay)} late. {DELAY_ADVICE}"]
        # SYN published these weights before it wrote the status.
        stamps = self._directory.stamps()
        if stamps and stamps[0] < Stamp(syn.generation, syn.version):
            return [f"the weights of step {syn.version} are not listed yet. {DELAY_ADVICE}"]
        return []


def _display_order(role: RoleStatus) -> tuple[bool, int, int]:
    return not role.is_alive, _ROLE_ORDER.get(role.beat.role, len(_ROLE_ORDER)), role.beat.pid
