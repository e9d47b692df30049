"""Why a run is not advancing, from what an onlooker has seen of it."""

from typing import Any

Status = dict[str, Any]
Role = dict[str, Any]

_SHORTEST_STALL = 3.0
_LEAST_FREE_BYTES = 2**16


def why_not_advancing(status: Status) -> str | None:
    """The first cause that holds, or None while the run advances at its usual pace."""
    alive = [role for role in status["roles"] if role["alive"]]
    syns, acks = ([role for role in alive if role["role"] == name] for name in ("syn", "ack"))
    syn = next((role for role in status["roles"] if role["is_owner"]), None)
    if syn and syn["state"] == "finished":
        return "it has taken its --steps"
    if syn and syn["state"] == "out of time":
        return "its --minutes are spent"
    if status["free_bytes"] < _LEAST_FREE_BYTES:
        return "the disk of the sync directory is full"
    if not (syn and syn["alive"]):
        if syns:
            return "a new SYN is waiting to take over"
        return "no SYN is running" + _fate([syn] if syn else [])
    if syn["trouble"]:
        return f"SYN keeps meeting an error: {syn['trouble']}"
    if syn["doing"] == "starting" or syn["doing"].startswith(("waiting for TST", "scoring")):
        return f"SYN is {syn['doing']}"
    if not acks:
        return "no ACK is running" + _fate(_named("ack", status))
    usual = (sum(syn["seconds"].values()) - syn["idle"]) / max(syn["made"], 1)
    if syn["idle"] < max(_SHORTEST_STALL, 3 * usual):
        return None
    return f"no step for {duration(syn['idle'])}: {_cause_of_stall(status, acks)}"


def _cause_of_stall(status: Status, acks: list[Role]) -> str:
    if troubled := [ack for ack in acks if ack["trouble"]]:
        return f"an ACK keeps meeting an error: {troubled[0]['trouble']}"
    if rejections := status["rejections_since_step"]:
        return f"updates are being rejected ({counted(rejections)}); see the folder rejected/"
    if pending := status["updates_pending"]:
        return f"SYN has {pending} of the updates that *_iota_min_update_count asks for"
    awaited = {ack["waiting_for"] for ack in acks}
    if None in awaited:
        return "an ACK is still working on its batch"
    if "data" not in awaited:
        return "the ACKs wait for SYN, which is busy or cannot see their updates"
    wrks = _named("wrk", status)
    if any(wrk["alive"] for wrk in wrks):
        return "the ACKs wait for data, and no WRK has finished a rollout for them"
    return "the ACKs wait for data, and no WRK is running" + _fate(wrks)


def _named(name: str, status: Status) -> list[Role]:
    return [role for role in status["roles"] if role["role"] == name]


def _fate(roles: list[Role]) -> str:
    """Of the one that was heard from last."""
    if not roles:
        return ""
    last = min(roles, key=lambda role: role["silent_seconds"])
    how = {
        "killed": "was killed",
        "silent": "is silent: dead, frozen or cut off",
        "failed": f"failed: {last['trouble']}",
    }.get(last["state"], "has stopped")
    return f"; the last one (pid {last['pid']} on {last['host']}) {how}"


def counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {what}" for what, count in counts.items())


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"
