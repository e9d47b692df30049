"""What syncing costs an ACK, how soon an edit arrives, and what more workers cost SYN.

python benchmarks/iota_workers.py [--seconds 5]

All with real processes. Times come from the roles' own heartbeats, and SYN's CPU from the system.
"""

import functools
import itertools
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil
import torch
from rig.printing import Row, parser_of, print_table
from rig.sized import sized_run
from rig.stage import Child, Stage

from utils.iota.workers import Ack
from utils.sync.heartbeat import Beat
from utils.sync.liveness import LivenessMonitor
from utils.sync.states import Activity

_TASK = "rig.sized:Sized"
_UPDATES_A_STEP = 8


def beat_of(stage: Stage, child: Child) -> Beat:
    liveness = LivenessMonitor(stage.directory, timeout=10)
    liveness.refresh()
    return next(beat for beat in liveness.beats.values() if beat.pid == child.pid)


def one_ack(folder: Path, seconds: float) -> None:
    """Print where one ACK's time goes, and how soon a config edit reaches it and SYN."""
    with Stage(folder, _TASK, task_parameters=10**6, task_batch_seconds=0.1) as stage:
        syn, ack = stage.start("syn"), stage.start("ack")
        stage.advances(3)
        before = beat_of(stage, ack)
        time.sleep(2 * seconds)
        after = beat_of(stage, ack)
        spent = {name: total - before.seconds[name] for name, total in after.seconds.items()}
        batch = 1000 * spent[Activity.WORKING] / (after.made - before.made)
        shares = ", ".join(f"{name} {s / sum(spent.values()):.1%}" for name, s in spent.items())
        print(f"an ACK, with 1,000,000 parameters and {batch:.0f} ms a batch: {shares}")
        delays = [_edit(stage, 1e-4 * number, syn, ack) for number in range(1, 11)]
        for role, column in zip(("SYN", "ACK"), zip(*delays, strict=True), strict=True):
            median = statistics.median(column)
            print(
                f"an edit is in force in {role} after {median:.2f} s; at most {max(column):.2f} s"
            )


def _edit(stage: Stage, rate: float, *children: Child) -> list[float]:
    """Edit a live key, and return the seconds until each child has logged the new value."""
    started = time.monotonic()
    delays = []
    stage.edit(task_weight_decay=rate)
    for child in children:
        child.says(f"-> {rate}\n")
        delays.append(time.monotonic() - started)
    return delays


def _run_acks_in_turn(config_file: Path, count: int) -> None:
    torch.set_num_threads(1)
    acks = [Ack(sized_run(config_file)) for _ in range(count)]
    while True:
        if not sum(ack.step() for ack in acks):
            time.sleep(0.002)


class Reading(NamedTuple):
    """SYN's running totals at one moment. Times are in seconds."""

    cpu: float
    busy: float  # which also counts the wait for the disk
    updates: float
    steps: float
    rejected: float
    clock: float


def _read(stage: Stage, syn: Child) -> Reading:
    """Take a reading just after a step, so that whole steps are measured."""
    stage.advances(1)
    times = psutil.Process(syn.pid).cpu_times()
    newest = stage.newest()
    seconds = beat_of(stage, syn).seconds
    return Reading(
        cpu=times.user + times.system,
        busy=seconds[Activity.WORKING] + seconds[Activity.SYNCING],
        updates=newest.counters.applied,
        steps=newest.stamp.version,
        rejected=sum(newest.counters.rejected.values()),
        clock=time.monotonic(),
    )


def many_acks(folder: Path, parameters: int, count: int, seconds: float) -> Iterator[Row]:
    """Yield SYN's cost for each update from `count` ACKs, for a small step and a full one."""
    with Stage(folder, _TASK, task_parameters=parameters) as stage:
        syn = stage.start("syn")
        stage.run("ack", functools.partial(_run_acks_in_turn, stage.config_file, count))
        for least in sorted({_UPDATES_A_STEP, count}):
            stage.edit(task_iota_min_update_count=least)
            stage.advances(max(2, 3 * count // least))
            before = _read(stage, syn)
            time.sleep(seconds)
            after = _read(stage, syn)
            change = Reading(*(new - old for old, new in zip(before, after, strict=True)))
            yield (
                f"{parameters:,}",
                count,
                f"{change.updates / change.steps:.1f}",
                f"{change.updates / change.clock:.0f}",
                *(f"{1000 * spent / change.updates:.2f}" for spent in (change.cpu, change.busy)),
                change.rejected,
            )


def costs(sizes: list[int], counts: list[int], seconds: float) -> Iterator[Row]:
    yield "parameters", "workers", "updates a step", "a second", "CPU ms", "busy ms", "rejected"
    for parameters, count in itertools.product(sizes, counts):
        with tempfile.TemporaryDirectory() as folder:
            yield from many_acks(Path(folder), parameters, count, seconds)


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="of each measurement")
    parser.add_argument("--parameters", type=int, nargs="+", default=[10**4, 10**6])
    parser.add_argument("--workers", type=int, nargs="+", default=[8, 32, 128])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        one_ack(Path(folder), arguments.seconds)
    print("\nSYN's cost for each update, with all the workers in one other process:\n")
    print_table(costs(arguments.parameters, arguments.workers, arguments.seconds))


if __name__ == "__main__":
    main()
