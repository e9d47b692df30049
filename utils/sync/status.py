"""The record in `status.json`, which SYN writes about once a second. No role depends on it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from utils.iota.settings import IotaSettings
from utils.sync.identity import TaskCode
from utils.sync.states import Doing, Phase, parse_doing

_JSON_KEYS = {"process_id": "syn", "generation": "epoch", "metrics": "figures"}
"""The fields that are stored under another name."""

_UNKNOWN_BEFORE_SYN = "process_id", "doing", "share_done", "best"
_OMITTED_IF_NONE = "task_code", "weights_sha256"


@dataclass(frozen=True)
class SynStatus:
    """SYN's summary of its run. The defaults describe a run whose SYN has not written one yet."""

    process_id: str = ""
    task: str | None = None
    doing: Doing = Phase.STARTING
    generation: int = 0
    version: int = 0
    updates_applied: int = 0
    updates_rejected: int = 0
    updates_pending: int = 0
    rejections: dict[str, int] = field(default_factory=dict)  # by reason
    rejections_since_step: dict[str, int] = field(default_factory=dict)
    steps_per_second: float = 0
    updates_per_second: float = 0
    env_steps: int = 0  # that have been learned from
    env_steps_per_second: float = 0
    share_done: float | None = None  # of the nearest limit
    metrics: dict[str, float] = field(default_factory=dict)  # the latest value of each
    best: dict[str, Any] = field(default_factory=dict)  # as the best checkpoint records it
    task_code: TaskCode | None = None  # Older files lack it.
    config: dict[str, Any] = field(default_factory=dict)
    live_keys: list[str] = field(default_factory=list)
    config_history: list[tuple[int, str]] = field(default_factory=list)  # version, config edit
    config_warnings: list[str] = field(default_factory=list)
    heartbeat_timeout: float = IotaSettings().heartbeat_timeout
    delay: float = 0  # the most seconds by which SYN has seen a heartbeat arrive late
    weights_sha256: str | None = None  # only after a clean stop

    @property
    def is_written(self) -> bool:
        return bool(self.process_id)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "SynStatus":
        keys = {each.name: _JSON_KEYS.get(each.name, each.name) for each in fields(cls)}
        values = {name: stored[key] for name, key in keys.items() if key in stored}
        if "doing" in values:
            values["doing"] = parse_doing(values["doing"])
        if "task_code" in values:
            values["task_code"] = TaskCode.stored_in(stored)
        return cls(**values)

    def to_json(self) -> dict[str, Any]:
        values = dict(vars(self))
        if self.task_code:
            values["task_code"] = asdict(self.task_code)
        omitted = [name for name in _OMITTED_IF_NONE if values[name] is None]
        if not self.is_written:
            omitted += _UNKNOWN_BEFORE_SYN
        return {_JSON_KEYS.get(name, name): values[name] for name in values if name not in omitted}
