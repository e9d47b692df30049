"""Says what state a run is in, from its heartbeats and from what it says about itself."""

from typing import Literal, NamedTuple

from utils.iota.diagnosis import format_duration
from utils.iota.status import RunStatus
from utils.results.runs import FAILED, RUNNING, Results
from utils.sync.liveness import RoleStatus
from utils.sync.states import Phase, State

_LOST = {State.KILLED: "was killed", State.SILENT: "fell silent", State.FAILED: "failed"}
_ENDINGS = {
    "finished": "It has reached its limit.",
    "out of time": "Its --minutes are spent.",
    "out of patience": "Its score had stopped improving.",
}

StateName = Literal[
    "starting",
    "running",
    "degraded",
    "stalled",
    "finished",
    "stopped",
    "failed",
    "killed",
    "silent",
]


class RunState(NamedTuple):
    """A run's state, with a sentence on the cause where there is one."""

    name: StateName
    cause: str = ""


def state_of_roles(status: RunStatus) -> RunState:
    """Returns the state of a run that IOTA's roles train."""
    syn = next((role for role in status.roles if role.is_owner), None)
    cause = _sentence(status.not_advancing or "")
    is_syn_coming = any(role.is_alive and role.beat.role == "syn" for role in status.roles)
    if syn is None or (is_syn_coming and not syn.is_alive):
        is_any_alive = any(role.is_alive for role in status.roles)
        return RunState("starting" if is_any_alive else "stopped", cause)
    if not syn.is_alive:
        return _ended(syn, cause)
    lost = " ".join(_lost_roles(status.roles))
    if not status.not_advancing or syn.beat.doing in (Phase.WAITING_FOR_TST, Phase.SCORING):
        return (
            RunState("degraded", f"{cause} {lost}".strip()) if lost else RunState("running", cause)
        )
    errors = [role.beat.error for role in status.roles if role.is_alive and role.beat.error]
    is_starting = not (syn.beat.made or lost or errors or status.syn.rejections_since_step)
    return RunState("starting" if is_starting else "stalled", cause)


def state_of_writer(
    writer: RoleStatus | None, results: Results | None, has_begun: bool
) -> RunState:
    """Returns the state of a run from its writer alone, which for a Learner's run is all."""
    if writer and writer.is_alive:
        is_training = results.outcome == RUNNING if results else has_begun
        return RunState("running" if is_training else "starting")
    if writer and writer.state in (State.KILLED, State.SILENT):
        return _ended(writer, _fate(writer))
    if results is None:
        if has_begun:
            return RunState("stopped", "It did not say how it ended.")
        return RunState("starting", "It has taken no step yet, and may be preparing its data.")
    if results.outcome == FAILED:
        return RunState("failed", results.error or "")
    if results.has_ended:
        return RunState("finished", _ENDINGS.get(results.outcome, _sentence(results.outcome)))
    if results.outcome == RUNNING:
        return RunState("killed", "It did not say how it ended.")
    return RunState("stopped", "The same command goes on from here.")


def _ended(writer: RoleStatus, cause: str) -> RunState:
    names: dict[State, StateName] = {
        State.FINISHED: "finished",
        State.OUT_OF_TIME: "finished",
        State.FAILED: "failed",
        State.KILLED: "killed",
        State.SILENT: "silent",
    }
    return RunState(names.get(writer.state, "stopped"), cause)


def _lost_roles(roles: list[RoleStatus]) -> list[str]:
    """Describes each kind of worker that has no live process, and whose last one died."""
    lost = []
    for name in dict.fromkeys(role.beat.role for role in roles):
        own = [role for role in roles if role.beat.role == name]
        last = min(own, key=lambda role: role.silent_seconds)
        if not any(role.is_alive for role in own) and last.state in _LOST:
            lost.append(f"No {name.upper()} is running. {_fate(last)}")
    return lost


def _fate(role: RoleStatus) -> str:
    process = f"pid {role.beat.pid} on {role.beat.host}"
    return (
        f"Its process ({process}) {_LOST[role.state]} {format_duration(role.silent_seconds)} ago."
    )


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:].removesuffix('.')}." if clause else ""
