"""Explains why a run is not advancing, from SYN's status and the roles' heartbeats."""

from collections.abc import Mapping, Sequence

from utils.sync.liveness import RoleStatus
from utils.sync.states import Awaited, Phase, State
from utils.sync.status import SynStatus

_LEAST_FREE_BYTES = 2**16
# A run has stalled once it has gone this many seconds, and this many of its usual steps, with none.
_STALL_SECONDS = 3.0
_STALL_STEPS = 3
_MINUTE = 60
_HOUR = 3600


def why_not_advancing(
    status: SynStatus, roles: Sequence[RoleStatus], free_bytes: int
) -> str | None:
    """Return the first cause that holds, or None while the run advances at its usual rate."""
    syn = next((role for role in roles if role.is_owner), None)
    if syn and syn.state == State.FINISHED:
        return "it has taken its --steps" + (" or --env_steps" if status.env_steps else "")
    if syn and syn.state == State.OUT_OF_TIME:
        return "its --minutes are spent"
    if free_bytes < _LEAST_FREE_BYTES:
        return "the disk of the sync directory is full"
    if not (syn and syn.is_alive):
        if _alive("syn", roles):
            return "a new SYN is waiting to take over"
        return "no SYN is running" + _fate_of_last([syn] if syn else [])
    beat = syn.beat
    if beat.error:
        return f"SYN keeps meeting an error: {beat.error}"
    if beat.doing in (Phase.STARTING, Phase.WAITING_FOR_TST, Phase.SCORING):
        return f"SYN is {beat.doing}"
    if not _alive("ack", roles):
        return "no ACK is running" + _fate_of_last(_named("ack", roles))
    seconds_per_step = (sum(beat.seconds.values()) - beat.idle_seconds) / max(beat.made, 1)
    if beat.idle_seconds < max(_STALL_SECONDS, _STALL_STEPS * seconds_per_step):
        return None
    return f"no step for {format_duration(beat.idle_seconds)}: {_cause_of_stall(status, roles)}"


def _cause_of_stall(status: SynStatus, roles: Sequence[RoleStatus]) -> str:
    acks = [ack.beat for ack in _alive("ack", roles)]
    if errors := [ack.error for ack in acks if ack.error]:
        return f"an ACK keeps meeting an error: {errors[0]}"
    if rejections := status.rejections_since_step:
        return f"updates are being rejected ({format_counts(rejections)}); see the folder rejected/"
    if pending := status.updates_pending:
        return f"SYN has {pending} of the updates that *_iota_min_update_count asks for"
    awaited = {ack.waiting_for for ack in acks}
    if None in awaited:
        return "an ACK is still working on its batch"
    if Awaited.DATA not in awaited:
        return "the ACKs wait for SYN, which is busy or cannot see their updates"
    if _alive("wrk", roles):
        return "the ACKs wait for data, and no WRK has finished a rollout for them"
    return "the ACKs wait for data, and no WRK is running" + _fate_of_last(_named("wrk", roles))


def _named(name: str, roles: Sequence[RoleStatus]) -> list[RoleStatus]:
    return [role for role in roles if role.beat.role == name]


def _alive(name: str, roles: Sequence[RoleStatus]) -> list[RoleStatus]:
    return [role for role in _named(name, roles) if role.is_alive]


def _fate_of_last(dead: Sequence[RoleStatus]) -> str:
    """Return a clause that says how the process that was heard from last has ended, if any."""
    if not dead:
        return ""
    last = min(dead, key=lambda role: role.silent_seconds)
    fates = {
        State.KILLED: "was killed",
        State.SILENT: "is silent: dead, frozen or cut off",
        State.FAILED: f"failed: {last.beat.error}",
    }
    fate = fates.get(last.state, "has stopped")
    return f"; the last one (pid {last.beat.pid} on {last.beat.host}) {fate}"


def format_counts(counts: Mapping[str, int]) -> str:
    """Return a text such as `3 stale, 1 unreadable`."""
    return ", ".join(f"{count} {what}" for what, count in counts.items())


def format_duration(seconds: float) -> str:
    """Return a text such as `90 s`, `5 min` or `3 h`."""
    if seconds < 2 * _MINUTE:
        return f"{seconds:.0f} s"
    if seconds < 2 * _HOUR:
        return f"{seconds / _MINUTE:.0f} min"
    return f"{seconds / _HOUR:.0f} h"
