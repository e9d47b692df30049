"""ACK, WRK and TST: each fetches SYN's weights, does its own work, and leaves a file."""

import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from utils.errors import InputError
from utils.iota.messages import (
    CPU_SECONDS,
    ROLLOUTS_USED,
    MessageOrigin,
    WorkerReport,
    new_cpu_seconds,
    write_update,
)
from utils.iota.orders import Orders, claim_order
from utils.iota.validation import validation_reports
from utils.log import Throttle, log
from utils.metrics import Metric, Metrics
from utils.sync.broadcast import Broadcast, BroadcastReader
from utils.sync.directory import MAX_PENDING
from utils.sync.heartbeat import Beat, Heartbeat, read_beat
from utils.sync.states import Activity, Awaited, AwaitedStep, State, WaitingFor
from utils.train.assembly import inference
from utils.train.optimization.update import augmented, compute_update
from utils.train.run import Run, edit_heading
from utils.train.seeds import seed_everything, seed_of
from utils.train.task import NoDataError, Shard
from utils.train.weights import FixedState

_SECONDS_BETWEEN_END_CHECKS = 0.2
_SECONDS_BETWEEN_IDLE_READS = 0.2
_TIMEOUTS_TO_AWAIT_NEW_SYN = 3
_EXHAUSTED = object()


class _Outbox:
    """The files that one worker has left for SYN in a folder.

    It looks only at its own files, so the cost does not grow with the number of workers.
    """

    def __init__(self, folder: Path, process_id: str) -> None:
        self._folder = folder
        self._process_id = process_id
        self._sequence = 0
        self._sent: list[Path] = []

    def next_path(self) -> Path:
        """Return a new path each time, since a write that failed may still have left its file."""
        self._sequence += 1
        self._sent.append(self._folder / f"{self._process_id}-{self._sequence:09}.safetensors")
        return self._sent[-1]

    def pending(self, ledger: Container[str] = ()) -> int:
        """Return how many of the files still exist and are not in SYN's `ledger`."""
        self._sent = [path for path in self._sent if path.exists()]
        return sum(path.name not in ledger for path in self._sent)


class Cursor(NamedTuple):
    """How far a worker has come in its data."""

    seed_from: str
    seeds_drawn: int
    position: int  # in the batches of the last seed
    batch_size: int  # with which `position` was counted


class _RunEnd(NamedTuple):
    syn_id: str
    state: State


class Worker(ABC):
    """What ACK, WRK and TST share: following SYN's weights, and leaving when the run ends.

    `seed_from` sets this worker's data apart from every other's; by default it is its random id.
    """

    name: ClassVar[str]
    product: ClassVar[str]  # what `made` counts

    def __init__(self, run: Run, seed_from: str = "") -> None:
        self.run = run
        self._seed_from = seed_from or run.process_id
        self._seeds_drawn = 0
        self._position = 0
        self._batch_size = 0
        self._state = FixedState(run.task)
        self._reader = BroadcastReader(run.directory)
        self._newest: Broadcast | None = None
        self._syn_beat: Beat | None = None
        self._updates = _Outbox(run.directory.updates, run.process_id)
        self._reports = _Outbox(run.directory.reports, run.process_id)
        run.check_directory()
        run.directory.create()
        self._started_at = time.monotonic()
        self._is_end_check_due = Throttle(_SECONDS_BETWEEN_END_CHECKS)
        self._end_before_start = self._run_end()
        self.heartbeat = Heartbeat([run.directory], self.name.lower(), run.process_id, run.iota)
        self._meter = self.heartbeat.meter

    @property
    def made(self) -> int:
        return self._meter.made

    @property
    def cursor(self) -> Cursor:
        return Cursor(self._seed_from, self._seeds_drawn, self._position, self._batch_size)

    def go_on_from(self, cursor: Cursor) -> None:
        """Take the place of an earlier worker. Call this before the first step."""
        self._seed_from, self._seeds_drawn, self._position, self._batch_size = cursor

    def step(self) -> bool:
        """Do one piece of work with the newest weights, and return whether there was any to do."""
        if self._needs_weights(self._newest) if self._newest else self._is_syn_up():
            broadcast = self._reader.read_new()
            if broadcast:
                self._adopt(broadcast)
        waiting_for = self._work(self._newest) if self._newest else Awaited.SYN
        self._show(f"waiting for {waiting_for}" if waiting_for else "working", waiting_for)
        return waiting_for is None

    def outcome(self) -> State | None:
        """Return how the run ended, once this worker should leave; until then None.

        If the run had ended before the worker started, a new SYN may be on its way.
        """
        end = self._run_end() if self._is_end_check_due() else None
        if end is None:
            return None
        patience = _TIMEOUTS_TO_AWAIT_NEW_SYN * self.run.iota.heartbeat_timeout
        is_overdue = time.monotonic() - self._started_at > patience
        if end != self._end_before_start or (end.state == State.FINISHED and is_overdue):
            return end.state
        return None

    def close(self, state: State) -> None:
        self.heartbeat.stop(state)

    @abstractmethod
    def _work(self, broadcast: Broadcast) -> WaitingFor | None:
        """Do one piece of work, or return what it waits for."""

    def _needs_weights(self, last: Broadcast) -> bool:
        """Return whether to look for newer weights than the `last`, before the next work."""
        return True

    def _show(self, doing: str, waiting_for: WaitingFor | None = None) -> None:
        """Put what this worker is doing in its heartbeat."""
        version = f", weights of step {self._newest.stamp.version}" if self._newest else ""
        self.heartbeat.doing = f"{doing} ({self.product}: {self.made}{version})"
        self.heartbeat.waiting_for = waiting_for

    def _is_syn_up(self) -> bool:
        """Return whether a SYN is seen to be alive, and has published weights.

        A worker starts only then: the next SYN may have another config, and workers that come and
        go while there is none must not fill the directory.
        """
        directory = self.run.directory
        generation = directory.last_generation()
        has_published = any(stamp.generation == generation for stamp in directory.stamps())
        previous = self._syn_beat
        self._syn_beat = read_beat(directory, directory.claimant(generation))
        is_running = self._syn_beat is not None and self._syn_beat.state == State.RUNNING
        has_changed = previous is not None and previous != self._syn_beat
        return has_published and is_running and (has_changed or self.run.task.repeatable)

    def _run_end(self) -> _RunEnd | None:
        """Return which SYN has reached the run's limit, if the latest one has."""
        owner = self.run.directory.owner()
        beat = read_beat(self.run.directory, owner)
        if beat and beat.state in (State.FINISHED, State.OUT_OF_TIME):
            return _RunEnd(owner, beat.state)
        return None

    def _adopt(self, broadcast: Broadcast) -> None:
        """Load a broadcast's weights and live config."""
        run = self.run
        version = broadcast.stamp.version
        is_first = self._newest is None
        self._require_own_run(broadcast)
        heading = "SYN overrules this worker's" if is_first else edit_heading(version)
        run.apply_live(broadcast.live, heading)
        self._state.load(broadcast.weights)
        run.task.weights_version = version
        self._newest = broadcast
        if is_first and not self._seeds_drawn:
            self._seed_from += f" {run.task.settings.run.seed} {version}"
            seed_everything(self._next_seed(), run.task.device)
        if is_first:
            self._meter.restart_clocks()

    def _require_own_run(self, broadcast: Broadcast) -> None:
        """Refuse the weights of another run, or of other code, which may have another loss."""
        run = self.run
        root = run.directory.root
        if self._newest and broadcast.identity.run_id != self._newest.identity.run_id:
            raise InputError(
                f"{root}: a new run has replaced the one that this {self.name} served; "
                "start it again to join the new one"
            )
        if self._newest is None or broadcast.identity != self._newest.identity:
            run.require_same_run(broadcast.identity, root)
        if broadcast.code != run.code:
            theirs = broadcast.code if broadcast.code.source_hash else "of an older version"
            raise InputError(
                f"{root}: SYN runs the Task {theirs}, and this {self.name} has {run.code}; "
                "start all roles with the same --task and the same code"
            )

    def _next_seed(self) -> int:
        self._seeds_drawn += 1
        return self._last_seed()

    def _last_seed(self) -> int:
        return seed_of(self._seed_from, self._seeds_drawn)

    def _seed_generators(self, *work: object) -> None:
        """Under `--serial`, let a piece of work depend on the cursor alone, as the Learner does."""
        if self.run.task.repeatable:
            seed_everything(seed_of(self._last_seed(), *work), self.run.task.device)


class Ack(Worker):
    """Computes the gradient of one batch at a time, and pushes it to SYN as an update."""

    name = "ACK"
    product = "updates"

    def __init__(self, run: Run, seed_from: str = "") -> None:
        super().__init__(run, seed_from)
        self._batches: Iterator[Any] | None = None
        self._rollouts_reported = 0
        self._orders = Orders(run.directory.orders, run.process_id, run.iota.heartbeat_timeout)
        self._has_ordered = False

    def _work(self, broadcast: Broadcast) -> WaitingFor | None:
        """Push one batch's update, unless SYN has yet to apply this ACK's earlier ones."""
        task = self.run.task
        pending = self._updates.pending(broadcast.counters.ledger)
        if broadcast.is_last or pending >= self.run.iota.max_pending:
            return Awaited.SYN
        if self.heartbeat.waiting_for != Awaited.DATA:
            self._show("working")
        with self._meter.timing(Activity.WORKING):
            batch = self._next_batch()
            self._order_rollouts(pending + (batch is not None))
            if batch is None:
                return Awaited.DATA
            self._show("working")
            self._seed_generators("loss", self._position)
            self._position += 1
            update = compute_update(task, augmented(task, batch, broadcast.stamp.version))
        if used := task.store.used - self._rollouts_reported:
            update.metrics[ROLLOUTS_USED] = Metric(used)
        update.metrics[CPU_SECONDS] = new_cpu_seconds()
        path = self._updates.next_path()
        write_update(path, MessageOrigin.of(broadcast), update, self.run.iota.bfloat16_gradients)
        log.debug(f"pushed {path.name}")
        self._rollouts_reported = task.store.used
        self._meter.count_one()
        return None

    def _order_rollouts(self, pending: int) -> None:
        task = self.run.task
        wanted = task.rollouts_wanted(pending) if task.has("rollouts_wanted") else 0
        if wanted or self._has_ordered:
            self._orders.keep_at(wanted, task.store)
        self._has_ordered = wanted > 0

    def _next_batch(self) -> Any:
        """Return the Task's next batch, which is None while it waits for rollouts.

        An edited batch size starts the batches anew, since they may have been cut to the old one.
        """
        task = self.run.task
        size = task.settings.train.batch_size
        batch = self._batch_at_cursor() if size == self._batch_size else _EXHAUSTED
        if batch is _EXHAUSTED:
            self._next_seed()
            self._position = 0
            self._batch_size = size
            self._batches = None
            batch = self._batch_at_cursor()
        if batch is _EXHAUSTED:
            raise InputError(f"the Task {task.name} has no training data")
        return batch

    def _batch_at_cursor(self) -> Any:
        if self._batches is None:
            batches = self.run.task.batches("train", self._last_seed(), Shard(), self._position)
            self._batches = iter(batches)
        self._seed_generators("batch", self._position)
        return next(self._batches, _EXHAUSTED)


class Wrk(Worker):
    """Acts with the newest weights, stores the rollouts for the ACKs, and reports their metrics."""

    name = "WRK"
    product = "rollouts"

    def __init__(self, run: Run, seed_from: str = "") -> None:
        if not run.task.has_actors():
            raise InputError(f"the Task {run.task.name} has no rollout(), so no work for a WRK")
        super().__init__(run, seed_from)
        self._unreported = Metrics()
        self._works_to_order = run.task.has("rollouts_wanted")
        self._order: Path | None = None
        self._is_idle_read_due = Throttle(_SECONDS_BETWEEN_IDLE_READS)

    def close(self, state: State) -> None:
        with contextlib.suppress(OSError):
            self._report()
        super().close(state)

    def _needs_weights(self, last: Broadcast) -> bool:
        """Claim an order first, so that the weights are at least as new as the order.

        Without one, only the config and the run's end are of interest.
        """
        if not self._works_to_order:
            return True
        if not (self._order or last.is_last or self.run.task.store.is_full()):
            self._order = claim_order(self.run.directory.orders, self.run.process_id)
        return self._order is not None or self._is_idle_read_due() or self.run.task.repeatable

    def _work(self, broadcast: Broadcast) -> WaitingFor | None:
        task = self.run.task
        if self._reports.pending() < MAX_PENDING:
            self._report()
        if broadcast.is_last:
            return Awaited.SYN
        if self._order is None and (self._works_to_order or task.store.is_full()):
            return Awaited.ROOM_FOR_ROLLOUTS
        self._show("working")
        seed = self._next_seed()
        self._seed_generators("rollout")
        with self._meter.timing(Activity.WORKING), inference(task):
            rollout = task.rollout(seed)
        task.store.put(rollout.records, broadcast.stamp.version)
        if order := self._order:
            self._order = None
            order.unlink(missing_ok=True)
        self._unreported.add({**rollout.metrics, "written": Metric(1)})
        self._unreported.add({CPU_SECONDS: new_cpu_seconds()})
        self._meter.count_one()
        return None

    def _report(self) -> None:
        if self._unreported and self._newest:
            report = WorkerReport(MessageOrigin.of(self._newest), self._unreported)
            report.write(self._reports.next_path())
            self._unreported = Metrics()


class Tst(Worker):
    """Scores the weights on validation data every `test_interval` steps, and at the run's end."""

    name = "TST"
    product = "scorings"

    def __init__(self, run: Run, seed_from: str = "") -> None:
        super().__init__(run, seed_from)
        self._scored_version = 0
        self._has_data = True

    def _work(self, broadcast: Broadcast) -> WaitingFor | None:
        if not self._has_data:
            return Awaited.VALIDATION_DATA
        if self._reports.pending():
            return Awaited.SYN
        interval = 1 if broadcast.is_last else self.run.iota.test_interval
        if broadcast.stamp.version // interval == self._scored_version // interval:
            return AwaitedStep((self._scored_version // interval + 1) * interval)
        self._show("scoring")
        try:
            with self._meter.timing(Activity.WORKING):
                reports = list(validation_reports(self.run, MessageOrigin.of(broadcast)))
        except NoDataError as error:
            log.warning(f"{error}; no checkpoint will be kept as the best")
            self._has_data = False
            return Awaited.VALIDATION_DATA
        reports[-1].metrics[CPU_SECONDS] = new_cpu_seconds()
        for report in reports:
            report.write(self._reports.next_path())
        self._scored_version = broadcast.stamp.version
        self._meter.count_one()
        return None


WORKERS: dict[str, type[Worker]] = {"ack": Ack, "wrk": Wrk, "tst": Tst}
