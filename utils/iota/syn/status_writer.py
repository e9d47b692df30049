"""How SYN writes `status.json`, its summary for `iota_status`, the launcher and the viewer."""

import math
import time
from collections import deque
from dataclasses import dataclass

from utils.files import write_json
from utils.iota.syn.inbox import Inbox
from utils.iota.syn.live_config import LiveConfig
from utils.iota.syn.records import RunRecords
from utils.sync.broadcast import Counters
from utils.sync.liveness import LivenessMonitor
from utils.sync.ownership import Ownership
from utils.sync.status import SynStatus
from utils.train.run import Run

_RATE_WINDOW_SECONDS = 10.0
_SHORTEST_INTERVAL = 1e-9


class RateMeter:
    """Measures how fast a count has grown over about the last ten seconds."""

    def __init__(self, count: int) -> None:
        self._samples = deque([(time.monotonic(), count)])

    def per_second(self, count: int) -> float:
        now = time.monotonic()
        while len(self._samples) > 1 and now - self._samples[1][0] >= _RATE_WINDOW_SECONDS:
            self._samples.popleft()
        then, earlier_count = self._samples[0]
        self._samples.append((now, count))
        return (count - earlier_count) / max(now - then, _SHORTEST_INTERVAL)


@dataclass(kw_only=True)
class StatusWriter:
    """Gathers the status from the parts of a SYN, none of which it changes."""

    run: Run
    ownership: Ownership
    counters: Counters
    inbox: Inbox
    records: RunRecords
    live_config: LiveConfig
    liveness: LivenessMonitor
    step_rate: RateMeter
    update_rate: RateMeter
    env_step_rate: RateMeter

    def write(self, version: int, share_done: float | None, weights_sha256: str | None) -> None:
        run, counters = self.run, self.counters
        status = SynStatus(
            process_id=run.process_id,
            task=run.task.name,
            doing=self.ownership.heartbeat.doing,
            generation=self.ownership.generation,
            version=version,
            updates_applied=counters.applied,
            updates_rejected=sum(counters.rejected.values()),
            updates_pending=len(self.inbox.pending),
            rejections=counters.rejected,
            rejections_since_step=self.inbox.rejected_since_step,
            steps_per_second=self.step_rate.per_second(version),
            updates_per_second=self.update_rate.per_second(counters.applied),
            env_steps=counters.env_steps,
            env_steps_per_second=self.env_step_rate.per_second(counters.env_steps),
            share_done=share_done,
            metrics={k: v for k, v in self.records.events.latest.items() if math.isfinite(v)},
            best=self.records.checkpoints.best,
            task_code=run.code,
            config=dict(run.config.values),
            live_keys=list(run.config.of_kind("live")),
            config_history=counters.history,
            config_warnings=self.live_config.warnings,
            heartbeat_timeout=run.iota.heartbeat_timeout,
            delay=self.liveness.delay,
            weights_sha256=weights_sha256,
        )
        self.ownership.require()
        write_json(run.directory.status_file, status.to_json(), indent=None)
