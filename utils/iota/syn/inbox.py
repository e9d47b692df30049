"""The updates that wait for SYN: each is used once, or rejected with a reason.

Either verdict counts only once it has been published with the weights. Until then no file moves,
so a SYN that dies, or that has been replaced and does not know it yet, takes nothing with it.
"""

import time
from collections import Counter
from collections.abc import Callable

import torch

from utils.errors import InputError
from utils.files import Buffer, names_in
from utils.iota.messages import Origin, read_update
from utils.iota.syn.rejected import set_aside
from utils.log import log
from utils.metrics import Metrics
from utils.sync.broadcast import Counters
from utils.sync.directory import MAX_PENDING, SyncDirectory
from utils.train.optimization.stepper import NOT_FINITE
from utils.train.optimization.update import Update

_ROLLED_BACK = "rolled back"


class Inbox:
    """Gradients are summed as they come, so memory does not grow with the number of workers."""

    def __init__(self, directory: SyncDirectory, tally: Counters, device: torch.device) -> None:
        self.pending: dict[str, tuple[Origin, Update]] = {}
        """Without their gradients."""
        self.rejected_since_step: Counter[str] = Counter()
        self.not_finite: Counter[str] = Counter()
        """By sender: updates since the last step that were not finite, or were rolled back."""
        self._directory, self._tally, self._device = directory, tally, device
        self._sums: dict[str, torch.Tensor] = {}
        self._first, self._later = Buffer(), Buffer()  # The sums grow where the first was read.
        self._removed: set[str] = set()
        self._waiting_since = 0.0

    def collect(self, fault_of: Callable[[Origin, Update], str | None]) -> None:
        names = names_in(self._directory.updates, must_exist=True)
        # Only a listing proves that a file has gone: unlink also finds none while a mount is away.
        for name in self._removed.difference(names):
            self._tally.ledger.pop(name, None)
            self._tally.refused.pop(name, None)
        self._removed.clear()
        for name in names:
            if not (
                name in self.pending or name in self._tally.ledger or name in self._tally.refused
            ):
                self._admit(name, fault_of)

    def is_ready(self, min_count: int, acks: list[str], max_wait: float) -> bool:
        """Sooner than `min_count` if no more can come, so that a missing ACK never stalls a run."""
        if not 0 < len(self.pending) < min_count:
            return bool(self.pending)
        senders = Counter(_sender(name) for name in (*self.pending, *self._tally.refused))
        at_their_caps = bool(acks) and all(senders[ack] >= MAX_PENDING for ack in acks)
        return at_their_caps or time.monotonic() - self._waiting_since >= max_wait

    def updates(self) -> list[Update]:
        """What the stepper needs: the summed gradients, and each update's counts and buffers."""
        return [Update(self._sums, {}, {}, Metrics()), *(rest for _, rest in self.pending.values())]

    def mark_applied(self, version: int) -> None:
        self._tally.ledger.update(dict.fromkeys(self.pending, version))
        self._tally.applied += len(self.pending)
        self.pending, self._sums = {}, {}
        self.rejected_since_step.clear()
        self.not_finite.clear()

    def roll_back(self, detail: str) -> None:
        for name in self.pending:
            self._reject(name, _ROLLED_BACK, detail)
        self.pending, self._sums = {}, {}

    def holds_rejected(self) -> bool:
        return not self._removed.issuperset(self._tally.refused)

    def clear_away(self, up_to: int) -> None:
        """After a commit. `up_to` is the parent's version: the newest may yet prove damaged."""
        for name, version in self._tally.ledger.items():
            if version <= up_to and name not in self._removed:
                (self._directory.updates / name).unlink(missing_ok=True)
                self._removed.add(name)
        for name, detail in self._tally.refused.items():
            if name not in self._removed:
                log.debug(f"setting aside {name}")
                set_aside(self._directory, self._directory.updates / name, detail)
                self._removed.add(name)

    def _admit(self, name: str, fault_of: Callable[[Origin, Update], str | None]) -> None:
        into = self._later if self.pending else self._first
        try:
            origin, update = read_update(self._directory.updates / name, self._device, into)
        except FileNotFoundError:
            return
        except InputError as error:
            self._reject(name, "unreadable", str(error))
            return
        if fault := fault_of(origin, update):
            self._reject(name, fault, f"{fault}; it is based on version {origin.version}")
            return
        if not self.pending:
            self._waiting_since = time.monotonic()
        for key, gradient in update.gradients.items():
            if key in self._sums:
                self._sums[key] += gradient
            else:
                self._sums[key] = gradient.clone() if self.pending else gradient
        update.gradients = {}
        self.pending[name] = origin, update

    def _reject(self, name: str, reason: str, detail: str) -> None:
        counts = self._tally.rejected
        counts[reason] = counts.get(reason, 0) + 1
        self._tally.refused[name] = detail
        self.rejected_since_step[reason] += 1
        if reason in (NOT_FINITE, _ROLLED_BACK):
            self.not_finite[_sender(name)] += 1
        if str(counts[reason]).rstrip("0") == "1":  # The 1st, the 10th, the 100th...
            log.warning(f"rejected {name}: {detail} ({counts[reason]} so far as {reason})")


def _sender(name: str) -> str:
    return name.rpartition("-")[0]
