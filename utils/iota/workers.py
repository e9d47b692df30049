"""ACK, WRK and TST: each fetches SYN's weights, does its own work, and leaves a file."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import torch
import xxhash

from utils.config import differences
from utils.errors import InputError
from utils.files import names_in
from utils.iota.directory import MAX_PENDING
from utils.iota.heartbeat import Heartbeat, State, read_beat
from utils.iota.messages import Broadcast, BroadcastReader, Origin, Report, write_update
from utils.iota.run import Run
from utils.log import Every, log
from utils.metrics import Metric, Metrics
from utils.train.task import Shard
from utils.train.update import compute_update

_END = object()


class Worker(ABC):
    """`seed_from` sets this worker's data apart from every other's; by default, its random id."""

    name: ClassVar[str]
    product: ClassVar[str]

    def __init__(self, run: Run, seed_from: str = "") -> None:
        self.run = run
        self.made = 0
        self._seed_from = seed_from or run.process_id
        self._seeds = self._sequence = 0
        self._reader = BroadcastReader(run.directory)
        self._newest: Broadcast | None = None
        run.check_directory()
        run.directory.create()
        self._started, self._often = time.monotonic(), Every(0.2)
        self._ended_before = self._ending()
        self.heartbeat = Heartbeat(run.directory, self.name.lower(), run.process_id)

    def step(self) -> bool:
        """Returns whether there was anything to do."""
        # A SYN that has left may be followed by one with another config: do not start on its word.
        may_fetch = self._newest is not None or self._owner()[1] == "running"
        if may_fetch and (news := self._reader.news()):
            self._adopt(news)
        waiting_for = self._work(self._newest) if self._newest else "SYN"
        state = f"waiting for {waiting_for}" if waiting_for else "working"
        version = f", weights of step {self._newest.stamp.version}" if self._newest else ""
        self.heartbeat.doing = f"{state} ({self.product}: {self.made}{version})"
        return waiting_for is None

    def outcome(self) -> State | None:
        """A worker leaves when the run ends. If it had already, a new SYN may be on its way."""
        if not self._often() or (ending := self._ending()) is None:
            return None
        overdue = time.monotonic() - self._started > 3 * self.run.iota.heartbeat_timeout
        if ending != self._ended_before or (ending[1] == "finished" and overdue):
            return ending[1]
        return None

    def close(self, state: State) -> None:
        self.heartbeat.stop(state)

    @abstractmethod
    def _work(self, weights: Broadcast) -> str | None:
        """Do one piece of work, or return what it waits for."""

    def _owner(self) -> tuple[str, State]:
        """The newest SYN's id, and what its heartbeat last said."""
        directory = self.run.directory
        owner = directory.owner(directory.last_epoch())
        return owner, read_beat(directory, owner).get("state", "stopped")

    def _ending(self) -> tuple[str, State] | None:
        owner, state = self._owner()
        return (owner, state) if state in ("finished", "out of time") else None

    def _adopt(self, news: Broadcast) -> None:
        run, is_first = self.run, self._newest is None
        news.identity.require(run.identity, run.directory.root)
        if changes := differences(run.config.values, news.live):
            run.configure(run.config.taking("live", news.live))
        for change in changes:
            how = (
                "SYN overrules this worker's"
                if is_first
                else f"config at step {news.stamp.version}:"
            )
            log.info(f"{how} {change}")
        run.task.modules.load_state_dict(news.weights)
        self._newest = news
        if is_first:
            self._seed_from += f" {run.task.settings.run.seed} {news.stamp.version}"
            torch.manual_seed(self._next_seed())

    def _next_seed(self) -> int:
        self._seeds += 1
        return xxhash.xxh32_intdigest(f"{self._seed_from} {self._seeds}".encode())

    def _own(self, folder: Path) -> list[str]:
        return [name for name in names_in(folder) if name.startswith(f"{self.run.process_id}-")]

    def _next_path(self, folder: Path) -> Path:
        self._sequence += 1
        return folder / f"{self.run.process_id}-{self._sequence:09}.safetensors"


class Ack(Worker):
    name, product = "ACK", "updates"

    _batches: Iterator[Any] = iter(())

    def _work(self, weights: Broadcast) -> str | None:
        updates, ledger = self.run.directory.updates, weights.tally.ledger
        pending = sum(name not in ledger for name in self._own(updates))
        if weights.is_last or pending >= MAX_PENDING:
            return "SYN"
        batch = self._next_batch()
        if batch is None:
            return "data"
        update = compute_update(self.run.task, batch)
        write_update(self._next_path(updates), Origin.of(weights), update)
        self.made += 1
        return None

    def _next_batch(self) -> Any:
        if (batch := next(self._batches, _END)) is _END:
            self._batches = iter(self.run.task.batches("train", self._next_seed(), Shard(), 0))
            if (batch := next(self._batches, _END)) is _END:
                raise InputError(f"the Task {self.run.task.name} has no training data")
        return batch


class Wrk(Worker):
    name, product = "WRK", "rollouts"

    def __init__(self, run: Run, seed_from: str = "") -> None:
        if not run.task.has_actors():
            raise InputError(f"the Task {run.task.name} has no rollout(), so no work for a WRK")
        super().__init__(run, seed_from)
        self._unreported = Metrics()

    def _work(self, weights: Broadcast) -> str | None:
        task, reports = self.run.task, self.run.directory.reports
        if self._unreported and len(self._own(reports)) < MAX_PENDING:
            Report(Origin.of(weights), self._unreported).write(self._next_path(reports))
            self._unreported = Metrics()
        if weights.is_last:
            return "SYN"
        if task.store.is_full():
            return "an ACK to use the rollouts"
        task.modules.eval()
        with torch.no_grad():
            rollout = task.rollout(self._next_seed())
        task.store.put(rollout.records, weights.stamp.version)
        self._unreported.add({**rollout.metrics, "written": Metric(1)})
        self.made += 1
        return None


class Tst(Worker):
    name, product = "TST", "scorings"

    _scored = 0

    def _work(self, weights: Broadcast) -> str | None:
        task, reports = self.run.task, self.run.directory.reports
        if self._own(reports):
            return "SYN"
        interval = 1 if weights.is_last else self.run.iota.test_interval
        if weights.stamp.version // interval == self._scored // interval:
            return f"step {(self._scored // interval + 1) * interval}"
        self.heartbeat.doing = f"scoring step {weights.stamp.version}"
        task.modules.eval()
        with torch.no_grad():
            evaluation = task.evaluate("validation")
        if math.isnan(evaluation.metrics[evaluation.score]):
            log.warning(f"{evaluation.score} is NaN at step {weights.stamp.version}")
        report = Report(Origin.of(weights), evaluation=evaluation, weights=weights.weights)
        report.write(self._next_path(reports))
        self._scored = weights.stamp.version
        self.made += 1
        return None


WORKERS: dict[str, type[Worker]] = {"ack": Ack, "wrk": Wrk, "tst": Tst}
