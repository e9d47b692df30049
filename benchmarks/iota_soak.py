"""Kills, freezes and restarts the roles at random, then audits the run. Exits 1 on any finding.

python benchmarks/iota_soak.py [--seed 0] [--kills 250] [--updates 12000]

The seed decides the faults and the waits between them; where in its work each finds a role is up to
the scheduler. A calm stretch follows, because only a process that lives long can show a leak.
"""

import contextlib
import functools
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import psutil
from rig.marking import Audit, batches_taken, finish_and_audit, marking_stage
from rig.printing import parser_of
from rig.stage import Child, Stage, wait_for

from utils.cli import BAD_INPUT

_WORKERS = {"ack": 3, "wrk": 1, "tst": 1}
# Each entry is as likely as any other to be drawn.
_VICTIMS = ["syn"] * 5 + ["ack"] * 3 + ["wrk", "tst"]
_FAULTS = ["kill"] * 15 + ["freeze"] * 3 + ["stop", "rival"]
_LONGEST_FREEZE = 2.5  # The heartbeat's time-out is 1 s.
_BRIEF_PAUSE_PROBABILITY = 0.2
_LONGEST_BRIEF_PAUSE = 0.2
_POLL_SECONDS = 0.02
_SPARE_SLOTS = 4096
_CRASH_OUTPUT_SHOWN = 2000  # characters
_MOST_DISK_GROWTH = 1.5
_MOST_MEMORY_GROWTH = 1.02


class Chaos:
    """Injects random faults into the roles on a stage, and restarts the roles that are missing."""

    def __init__(self, stage: Stage, seed: int) -> None:
        self.faults: Counter[tuple[str, str]] = Counter()
        self._stage = stage
        self._random = random.Random(seed)
        self._wake_at: dict[Child, float] = {}

    @property
    def kills(self) -> int:
        return sum(count for (fault, _), count in self.faults.items() if fault == "kill")

    def running(self, role: str) -> list[Child]:
        return [
            child for child in self._stage.children if child.role == role and child.code is None
        ]

    def inject_fault(self) -> None:
        fault = self._random.choice(_FAULTS)
        role = self._random.choice(_VICTIMS)
        which = self._random.random()
        seconds = self._random.uniform(0, _LONGEST_FREEZE)
        awake = [child for child in self.running(role) if child not in self._wake_at]
        if not awake:
            return
        victim = awake[int(which * len(awake))]
        if fault == "rival":
            role = self._stage.start("syn").role
        elif fault == "freeze":
            victim.send(signal.SIGSTOP)
            self._wake_at[victim] = time.monotonic() + seconds
        else:
            victim.stop(signal.SIGKILL if fault == "kill" else signal.SIGTERM)
        self.faults[fault, role] += 1

    def pause(self, mean_updates: float) -> None:
        """Let the run go on. Some pauses are brief, so that faults also hit roles as they start."""
        is_brief = self._random.random() < _BRIEF_PAUSE_PROBABILITY
        share = self._random.random()
        taken = batches_taken(self._stage)
        if is_brief:
            self.run_until(taken, at_least=share * _LONGEST_BRIEF_PAUSE)
        else:
            self.run_until(taken + 2 * share * mean_updates)

    def run_until(self, batches: float, at_least: float = 0) -> None:
        """Keep the roles going until the run has taken `batches`, and for `at_least` seconds."""
        earliest = time.monotonic() + at_least

        def has_moved_from(taken: int) -> bool:
            self._restore_roles()
            return batches_taken(self._stage) > taken

        while (taken := batches_taken(self._stage)) < batches:
            wait_for(functools.partial(has_moved_from, taken), "an update: the run has stalled")
            time.sleep(_POLL_SECONDS)
        wait_for(lambda: has_moved_from(-1) and time.monotonic() >= earliest, "the pause to end")

    def calm_down(self) -> None:
        """Wait until no role is frozen, and only one SYN is left."""
        self.run_until(0, at_least=_LONGEST_FREEZE if self._wake_at else 0)

        def has_one_syn() -> bool:
            self._restore_roles()
            return len(self.running("syn")) == 1

        wait_for(has_one_syn, "all but one SYN to leave")

    def _restore_roles(self) -> None:
        """Wake whoever is due, and start what is missing. A frozen SYN gets a successor."""
        for child, due in list(self._wake_at.items()):
            if time.monotonic() >= due:
                child.send(signal.SIGCONT)
                del self._wake_at[child]
        if not set(self.running("syn")) - self._wake_at.keys():
            self._stage.start("syn")
        for role, count in _WORKERS.items():
            for _ in range(count - len(self.running(role))):
                self._stage.start(role)


@dataclass
class SoakResult:
    """What was done to a run, and what was measured of it."""

    faults: Counter[tuple[str, str]]
    audit: Audit
    crashes: list[str]
    replaced: int  # SYNs that woke to find a successor
    disk: list[tuple[int, int]]  # bytes and files, after each fault
    memory: dict[str, tuple[int, int]]  # resident bytes, early and late in the calm


def soak(folder: Path, seed: int, kills: int, updates: int, calm: int) -> SoakResult:
    slots = 2 * (updates + calm) + _SPARE_SLOTS
    with marking_stage(folder, task_slots=slots, task_iota_test_interval=50) as stage:
        chaos = Chaos(stage, seed)
        disk = []
        while chaos.kills < kills or batches_taken(stage) < updates:
            chaos.pause(mean_updates=0.8 * updates / kills)
            chaos.inject_fault()
            disk.append(_disk_use(stage))
        chaos.calm_down()
        readings = []
        for share in (0.2, 0.8):
            chaos.run_until(batches_taken(stage) + share * calm)
            survivors = {role: chaos.running(role)[0] for role in ("syn", *_WORKERS)}
            readings.append(
                {k: psutil.Process(a.pid).memory_info().rss for k, a in survivors.items()}
            )
        audit = finish_and_audit(stage)
        return SoakResult(
            faults=chaos.faults,
            audit=audit,
            crashes=[
                child.output[-_CRASH_OUTPUT_SHOWN:]
                for child in stage.children
                if _has_crashed(child)
            ],
            replaced=sum("has taken this run over" in child.output for child in stage.children),
            disk=disk,
            memory={role: (early, readings[1][role]) for role, early in readings[0].items()},
        )


def _has_crashed(child: Child) -> bool:
    if child.code == BAD_INPUT:
        return "another SYN" not in child.output
    return child.code not in (0, -signal.SIGKILL, -signal.SIGTERM)


def _disk_use(stage: Stage) -> tuple[int, int]:
    """Return the bytes and files of the sync directory and checkpoints. Neither may grow."""
    sizes = []
    for pattern in ("sync/*/*", "sync/*.*", "checkpoints/*"):
        for path in stage.run_folder.glob(pattern):
            with contextlib.suppress(FileNotFoundError):
                sizes.append(path.stat().st_size)
    return sum(sizes), len(sizes)


def report(result: SoakResult) -> list[str]:
    """Print the measurements, and return the findings."""
    audit = result.audit
    findings = list(result.crashes)
    for fault in sorted(set(_FAULTS)):
        roles = {
            role: count for (kind, role), count in sorted(result.faults.items()) if kind == fault
        }
        print(f"{fault}: {sum(roles.values())} {roles}")
    print(f"{result.replaced} SYNs found themselves replaced, and left")
    print(
        f"{audit.pushed} updates logged as pushed, and {audit.in_doubt} cut off before the log; "
        f"{audit.applied} applied, {audit.rejected} rejected, {len(audit.lost)} lost, "
        f"{len(audit.twice)} applied twice"
    )
    if not audit.is_clean:
        findings.append(str(audit))
    middle = len(result.disk) // 2
    for column, (unit, size) in enumerate([("MB", 1e6), ("files", 1)]):
        early, late = (
            max(sample[column] for sample in half) / size
            for half in (result.disk[:middle], result.disk[middle:])
        )
        print(f"disk: at most {early:.3g} {unit} in the first half, {late:.3g} in the second")
        if late > _MOST_DISK_GROWTH * early:
            findings.append(f"the directory grows in {unit}")
    for role, (early, late) in result.memory.items():
        print(f"memory of {role}: {early / 1e6:.1f} MB, then {late / 1e6:.1f} MB")
        if late > _MOST_MEMORY_GROWTH * early:
            findings.append(f"the memory of {role} grows")
    return findings


def main() -> int:
    parser = parser_of(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kills", type=int, default=250)
    parser.add_argument("--updates", type=int, default=12_000, help="while faults are injected")
    parser.add_argument("--calm", type=int, default=4_000, help="updates after the last fault")
    arguments = parser.parse_args()
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        findings = report(soak(Path(folder), **vars(arguments)))
    print(*findings or ["no findings"], f"{time.monotonic() - started:.0f} s", sep="\n")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
