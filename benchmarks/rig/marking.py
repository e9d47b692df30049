"""A Task whose weights record which updates went into them, and the audit that this allows.

Each batch takes a slot that no other has, and its gradient is 1 there and 0 elsewhere. After each
step, every slot that moved gets a mark. So the marks travel with the weights, through every crash
and takeover, and owe nothing to SYN's own ledger or counts.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from rig.stage import Stage, wait_for
from utils.config import fixed
from utils.log import log
from utils.sync.broadcast import Broadcast
from utils.train.rollouts import Record
from utils.train.settings import TaskSettings, TrainSettings
from utils.train.task import Evaluation, Loss, Rollout, Shard, Task

_TICKETS = "tickets"


class MarkingSettings(TaskSettings):
    """Plain SGD, so that a slot moves only in a step that has its gradient."""

    train: TrainSettings = TrainSettings(optimizer="sgd", momentum=0, checkpoint_seconds=0.5)
    slots: int = fixed(2**14, "The most batches in a run.")


class Marking(Task[MarkingSettings, int]):
    """Counts, in a buffer among its weights, the steps that have moved each slot."""

    name = "marking"
    settings_class = MarkingSettings

    def build(self) -> dict[str, nn.Module]:
        self._moved = nn.Parameter(torch.zeros(self.settings.slots))
        self._marks = torch.zeros(self.settings.slots, dtype=torch.uint8)
        module = nn.ParameterDict({"moved": self._moved})
        module.register_buffer("marks", self._marks)
        return {"slots": module}

    def batches(self, split: str, seed: int, shard: Shard, position: int) -> Iterator[int]:
        with Path(_TICKETS).open("ab", buffering=0) as tickets:
            while True:
                self.store.take()
                tickets.write(b".")  # Appending is atomic, so the offset is ours alone.
                yield os.lseek(tickets.fileno(), 0, os.SEEK_CUR) - 1

    def loss(self, batch: int) -> dict[str, Loss]:
        log.info(f"slot {batch}")
        return {"slot": Loss(self._moved[batch], 1)}

    def after_step(self) -> None:
        self._marks += self._moved != 0
        self._moved.zero_()

    def rollout(self, seed: int) -> Rollout:
        return Rollout([Record(seed)])

    def evaluate(self, split: str) -> Evaluation:
        return Evaluation({"marks": float(self._marks.sum())}, "marks")


def marking_stage(folder: Path, **config: Any) -> Stage:
    """Return a stage for Marking, with quick heartbeats and the logs that the audit reads."""
    quick = {"task_iota_heartbeat_timeout": 1, "task_iota_heartbeat_interval": 0.05}
    return Stage(folder, "rig.marking:Marking", **quick | config, task_iota_log_updates=True)


def batches_taken(stage: Stage) -> int:
    tickets = stage.folder / _TICKETS
    return tickets.stat().st_size if tickets.exists() else 0


@dataclass
class Audit:
    """What became of the updates that the ACKs pushed."""

    pushed: int
    applied: int
    rejected: int
    in_doubt: int  # The ACK died between taking a batch and logging its push; either fate is right.
    lost: list[str]
    twice: list[int]  # or applied although rejected, or although no ACK computed it
    miscounted: list[str]

    @property
    def is_clean(self) -> bool:
        return not (self.lost or self.twice or self.miscounted)


def audit(logs: Iterable[str], newest: Broadcast) -> Audit:
    """Compare the workers' own logs of what they pushed with the marks in the weights."""
    taken: set[int] = set()
    pushed: dict[int, str] = {}
    rejected: set[str] = set()
    for text in logs:
        slot = -1
        for what, value in re.findall(r"^\w+: (slot|pushed|setting aside) (\S+)$", text, re.M):
            if what == "slot":
                slot = int(value)
                taken.add(slot)
            elif what == "pushed":
                pushed[slot] = value
            else:
                rejected.add(value)
    marks = newest.weights["slots.marks"].tolist()
    counters = newest.counters
    allowed = {slot: int(pushed.get(slot) not in rejected) for slot in taken}
    counts = {
        "applied": (counters.applied, sum(marks)),
        "rejected": (sum(counters.rejected.values()), len(rejected)),
    }
    return Audit(
        pushed=len(pushed),
        applied=sum(marks),
        rejected=len(rejected),
        in_doubt=len(taken) - len(pushed),
        lost=[name for slot, name in pushed.items() if marks[slot] < allowed[slot]],
        twice=[slot for slot, count in enumerate(marks) if count > allowed.get(slot, 0)],
        miscounted=[f"SYN counts {a} {what}, not {b}" for what, (a, b) in counts.items() if a != b],
    )


def finish_and_audit(stage: Stage) -> Audit:
    """Stop the workers, let the running SYN use up their updates, stop it too, and audit."""
    for child in stage.children:
        if child.role != "syn":
            child.stop()
    wait_for(lambda: not stage.pending(), "the last updates")
    for child in stage.children:
        child.stop()
    return audit((child.output for child in stage.children), stage.newest())
