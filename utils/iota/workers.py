"""ACK, WRK and TST: each fetches SYN's weights, does its own work, and leaves a file."""

import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from utils.errors import InputError
from utils.iota.messages import (
    CPU_SECONDS,
    ROLLOUTS_USED,
    Origin,
    Report,
    write_update,
)
from utils.iota.outbox import Outbox
from utils.iota.validation import validation_reports
from utils.log import Throttle, log
from utils.metrics import Metric, Metrics
from utils.sync.broadcast import Broadcast, BroadcastReader
from utils.sync.directory import MAX_PENDING
from utils.sync.effort import new_cpu_seconds
from utils.sync.heartbeat import NO_VALIDATION_DATA, Beat, Heartbeat, State, read_beat
from utils.train.assembly import inference
from utils.train.optimization.update import augmented, compute_update
from utils.train.run import Run, edit_heading
from utils.train.seeds import seed_everything, seed_of
from utils.train.task import NoDataError, Shard
from utils.train.weights import load_state

_END = object()


class Worker(ABC):
    """`seed_from` sets this worker's data apart from every other's; by default, its random id."""

    name: ClassVar[str]
    product: ClassVar[str]

    def __init__(self, run: Run, seed_from: str = "") -> None:
        self.run = run
        self._seed_from = seed_from or run.process_id
        self._seeds = 0
        self._reader = BroadcastReader(run.directory)
        self._newest: Broadcast | None = None
        self._syn_beat: Beat = {}
        self._updates = Outbox(run.directory.updates, run.process_id)
        self._reports = Outbox(run.directory.reports, run.process_id)
        run.check_directory()
        run.directory.create()
        self._started, self._often = time.monotonic(), Throttle(0.2)
        self._ended_before = self._ending()
        self.heartbeat = Heartbeat([run.directory], self.name.lower(), run.process_id, run.iota)
        self._effort = self.heartbeat.effort

    @property
    def made(self) -> int:
        return self._effort.made

    def step(self) -> bool:
        """Returns whether there was anything to do."""
        if (self._newest or self._is_syn_up()) and (news := self._reader.news()):
            self._adopt(news)
        waiting_for = self._work(self._newest) if self._newest else "SYN"
        self._tell(f"waiting for {waiting_for}" if waiting_for else "working", waiting_for)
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

    def _tell(self, doing: str, waiting_for: str | None = None) -> None:
        version = f", weights of step {self._newest.stamp.version}" if self._newest else ""
        self.heartbeat.doing = f"{doing} ({self.product}: {self.made}{version})"
        self.heartbeat.waiting_for = waiting_for

    def _is_syn_up(self) -> bool:
        """A worker starts only on the word of a live SYN.

        The next SYN may have another config, and workers that come and go while there is none
        must not fill the directory.
        """
        directory = self.run.directory
        epoch, stamps = directory.last_epoch(), directory.stamps()
        before, self._syn_beat = self._syn_beat, read_beat(directory, directory.owner(epoch))
        beats = self.run.task.repeatable or before not in ({}, self._syn_beat)
        has_published = any(stamp.epoch == epoch for stamp in stamps)
        return beats and has_published and self._syn_beat.get("state") == "running"

    def _ending(self) -> tuple[str, State] | None:
        directory = self.run.directory
        owner = directory.owner(directory.last_epoch())
        state = read_beat(directory, owner).get("state")
        return (owner, state) if state in ("finished", "out of time") else None

    def _adopt(self, news: Broadcast) -> None:
        run, is_first = self.run, self._newest is None
        self._require_own_run(news)
        heading = "SYN overrules this worker's" if is_first else edit_heading(news.stamp.version)
        run.apply_live(news.live, heading)
        load_state(run.task, news.weights)
        self._newest = news
        if is_first:
            self._seed_from += f" {run.task.settings.run.seed} {news.stamp.version}"
            seed_everything(self._next_seed(), run.task.device)
            self._effort.begin()

    def _require_own_run(self, news: Broadcast) -> None:
        """A worker serves one run, and only with SYN's code: other code may have another loss."""
        run, root = self.run, self.run.directory.root
        if self._newest and news.identity.run_id != self._newest.identity.run_id:
            raise InputError(
                f"{root}: a new run has replaced the one that this {self.name} served; "
                "start it again to join the new one"
            )
        if self._newest is None or news.identity != self._newest.identity:
            run.require_same_run(news.identity, root)
        if news.code != run.code:
            theirs = news.code if news.code.source_hash else "of an older version"
            raise InputError(
                f"{root}: SYN runs the Task {theirs}, and this {self.name} has {run.code}; "
                "start all roles with the same --task and the same code"
            )

    def _next_seed(self) -> int:
        self._seeds += 1
        return seed_of(self._seed_from, self._seeds)


class Ack(Worker):
    name, product = "ACK", "updates"

    _batches: Iterator[Any] = iter(())
    _batch_size = _rollouts_told = 0

    def _work(self, weights: Broadcast) -> str | None:
        task = self.run.task
        if weights.is_last or self._updates.pending(weights.tally.ledger) >= MAX_PENDING:
            return "SYN"
        if self.heartbeat.waiting_for != "data":
            self._tell("working")
        with self._effort.spent("working"):
            if (batch := self._next_batch()) is None:
                return "data"
            self._tell("working")
            update = compute_update(task, augmented(task, batch, weights.stamp.version))
        if used := task.store.used - self._rollouts_told:
            update.metrics[ROLLOUTS_USED] = Metric(used)
        update.metrics[CPU_SECONDS] = Metric(new_cpu_seconds())
        path = self._updates.next_path()
        write_update(path, Origin.of(weights), update, self.run.iota.bfloat16_gradients)
        log.debug(f"pushed {path.name}")
        self._rollouts_told = task.store.used
        self._effort.count_one()
        return None

    def _next_batch(self) -> Any:
        """An edited batch size starts the batches anew: they may have been cut to the old one."""
        task = self.run.task
        size = task.settings.train.batch_size
        if size != self._batch_size or (batch := next(self._batches, _END)) is _END:
            self._batches = iter(task.batches("train", self._next_seed(), Shard(), 0))
            self._batch_size = size
            if (batch := next(self._batches, _END)) is _END:
                raise InputError(f"the Task {task.name} has no training data")
        return batch


class Wrk(Worker):
    name, product = "WRK", "rollouts"

    def __init__(self, run: Run, seed_from: str = "") -> None:
        if not run.task.has_actors():
            raise InputError(f"the Task {run.task.name} has no rollout(), so no work for a WRK")
        super().__init__(run, seed_from)
        self._unreported = Metrics()

    def close(self, state: State) -> None:
        with contextlib.suppress(OSError):
            self._report()
        super().close(state)

    def _work(self, weights: Broadcast) -> str | None:
        task = self.run.task
        if self._reports.pending() < MAX_PENDING:
            self._report()
        if weights.is_last:
            return "SYN"
        if task.store.is_full():
            return "an ACK to use the rollouts"
        self._tell("working")
        with self._effort.spent("working"), inference(task):
            rollout = task.rollout(self._next_seed())
        task.store.put(rollout.records, weights.stamp.version)
        self._unreported.add({**rollout.metrics, "written": Metric(1)})
        self._unreported.add({CPU_SECONDS: Metric(new_cpu_seconds())})
        self._effort.count_one()
        return None

    def _report(self) -> None:
        if self._unreported and self._newest:
            Report(Origin.of(self._newest), self._unreported).write(self._reports.next_path())
            self._unreported = Metrics()


class Tst(Worker):
    name, product = "TST", "scorings"

    _scored, _has_data = 0, True

    def _work(self, weights: Broadcast) -> str | None:
        if not self._has_data:
            return NO_VALIDATION_DATA
        if self._reports.pending():
            return "SYN"
        interval = 1 if weights.is_last else self.run.iota.test_interval
        if weights.stamp.version // interval == self._scored // interval:
            return f"step {(self._scored // interval + 1) * interval}"
        self._tell("scoring")
        try:
            with self._effort.spent("working"):
                reports = list(validation_reports(self.run, Origin.of(weights)))
        except NoDataError as error:
            log.warning(f"{error}; no checkpoint will be kept as the best")
            self._has_data = False
            return NO_VALIDATION_DATA
        reports[-1].metrics[CPU_SECONDS] = Metric(new_cpu_seconds())
        for report in reports:
            report.write(self._reports.next_path())
        self._scored = weights.stamp.version
        self._effort.count_one()
        return None


WORKERS: dict[str, type[Worker]] = {"ack": Ack, "wrk": Wrk, "tst": Tst}
