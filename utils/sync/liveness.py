"""Which processes are alive. An observer times their heartbeats by its own clock."""

import time
from dataclasses import dataclass
from typing import Any

from utils.clock import running_seconds
from utils.files import names_in
from utils.sync.directory import Claims
from utils.sync.heartbeat import Beat, read_beat
from utils.sync.states import State

DELAY_ADVICE = (
    "The file system shows changes late, as NFS does by default: mount it with "
    "actimeo=1,lookupcache=positive, or raise *_iota_heartbeat_timeout"
)

_SHORTEST_DELAY = 1.0
_READS_PER_SECOND = 50
_FEWEST_REFRESHES_PER_TIMEOUT = 4
_SHOWN_KEYS = "role", "pid", "host", "doing", "waiting_for", "trouble", "made", "idle", "seconds"


@dataclass(frozen=True)
class RoleStatus:
    """One process as an observer sees it, which is one row of `iota_status`."""

    beat: Beat  # its last
    state: State
    silent_seconds: float
    is_owner: bool  # whether it is the run's latest SYN

    @property
    def is_alive(self) -> bool:
        return self.state == State.RUNNING

    def to_json(self) -> dict[str, Any]:
        beat = self.beat.to_json()
        return {key: beat[key] for key in _SHOWN_KEYS} | {
            "alive": self.is_alive,
            "state": self.state,
            "silent_seconds": self.silent_seconds,
            "is_owner": self.is_owner,
        }


class LivenessMonitor:
    """Follows the heartbeats in one folder.

    A process counts as alive until `timeout` seconds after its heartbeat was first seen, or last
    seen to change.
    """

    def __init__(self, claims: Claims, timeout: float) -> None:
        self.process_ids: list[str] = []
        """The processes that have a heartbeat file, even one that cannot be read."""
        self.beats: dict[str, Beat] = {}
        self.seen_beating: set[str] = set()
        """The processes whose heartbeat this monitor has seen change."""
        self.delay = 0.0
        """The longest time for which the file system has been seen to hide a heartbeat."""
        self._claims = claims
        self._timeout = timeout
        self._changed_at: dict[str, float] = {}
        self._exited: set[str] = set()
        self._refreshed_at = running_seconds()

    def refresh(self) -> None:
        """Read every heartbeat again."""
        began = running_seconds()
        names = names_in(self._claims.alive)
        ids = [name.removesuffix(".json") for name in names if name.endswith(".json")]
        beats = {key: beat for key in ids if (beat := read_beat(self._claims, key))}
        now = running_seconds()
        changed_at = {}
        for key in ids:
            old, new = self.beats.get(key), beats.get(key)
            changed_at[key] = self._changed_at.get(key, now) if old == new else now
            if old and new and old != new:
                self.seen_beating.add(key)
                self._note_delay(old, new, now)
        self.seen_beating.intersection_update(ids)
        self.process_ids = ids
        self.beats = beats
        self._changed_at = changed_at
        self._exited = {key for key, beat in beats.items() if beat.has_exited_here()}
        self._refreshed_at = began

    def is_due(self) -> bool:
        """Return whether to refresh: more rarely with more processes, so that the cost stays."""
        period = min(
            len(self.process_ids) / _READS_PER_SECOND, self._timeout / _FEWEST_REFRESHES_PER_TIMEOUT
        )
        return running_seconds() - self._refreshed_at >= period

    def silent_seconds(self, process_id: str) -> float:
        return running_seconds() - self._changed_at[process_id]

    def is_alive(self, process_id: str) -> bool:
        return process_id in self.beats and self._state_of(process_id) == State.RUNNING

    def alive(self, role: str) -> list[str]:
        """Return the ids of the live processes of one role."""
        return [key for key, beat in self.beats.items() if beat.role == role and self.is_alive(key)]

    def status_of(self, process_id: str, is_owner: bool) -> RoleStatus:
        beat = self.beats[process_id]
        silent_seconds = self.silent_seconds(process_id)
        if process_id not in self.seen_beating and beat.time:
            # It fell silent before this monitor started. Only its own clock can tell when.
            silent_seconds = max(silent_seconds, time.time() - beat.time)
        return RoleStatus(beat, self._state_of(process_id), silent_seconds, is_owner)

    def _state_of(self, process_id: str) -> State:
        reported = self.beats[process_id].state
        if reported != State.RUNNING:
            return reported
        if process_id in self._exited:
            return State.KILLED
        is_silent = self.silent_seconds(process_id) >= self._timeout
        return State.SILENT if is_silent else State.RUNNING

    def _note_delay(self, old: Beat, new: Beat, now: float) -> None:
        """Detect beats that a cache has held back. A frozen process skips none, so it differs."""
        unseen_seconds = (new.count - old.count - 1) * new.interval
        if unseen_seconds - (now - self._refreshed_at) >= _SHORTEST_DELAY:
            self.delay = max(self.delay, unseen_seconds)
