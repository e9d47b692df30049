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
from utils.iota.messages import MessageOrigin, read_update
from utils.log import log
from utils.metrics import Metrics
from utils.sync.broadcast import Counters
from utils.sync.directory import SyncDirectory
from utils.train.optimization.stepper import NOT_FINITE
from utils.train.optimization.update import Update

_ROLLED_BACK = "rolled back"

FaultFinder = Callable[[MessageOrigin, Update], str | None]
"""Returns the reason to reject an update, or None if it is good."""


class Inbox:
    """Reads updates as they arrive, and sums their gradients for the next step.

    Only the sum is kept, so memory does not grow with the number of workers.
    """

    def __init__(self, directory: SyncDirectory, counters: Counters, device: torch.device) -> None:
        self.pending: dict[str, tuple[MessageOrigin, Update]] = {}
        """The updates in the sum, by file name, without their gradients."""
        self.rejected_since_step: Counter[str] = Counter()
        self.not_finite: Counter[str] = Counter()
        """How many updates of each sender since the last step were not finite or rolled back."""
        self._directory = directory
        self._counters = counters
        self._device = device
        self._sums: dict[str, torch.Tensor] = {}
        self._first_buffer = Buffer()  # The sums grow in place, where the first update was read.
        self._later_buffer = Buffer()
        self._removed: set[str] = set()
        self._waiting_since = 0.0

    def collect(self, fault_of: FaultFinder) -> None:
        """Add each new update to the sum, or reject it."""
        ledger, refused = self._counters.ledger, self._counters.refused
        names = names_in(self._directory.updates, must_exist=True)
        # Only a listing proves that a file has gone: unlink also finds none while a mount is away.
        for name in self._removed.difference(names):
            ledger.pop(name, None)
            refused.pop(name, None)
        self._removed.clear()
        for name in names:
            if name not in self.pending and name not in ledger and name not in refused:
                self._admit(name, fault_of)

    def is_ready(self, min_count: int, acks: list[str], cap: int, max_wait: float) -> bool:
        """Return whether to step now, given the ids of the live `acks`, and what each may send.

        Fewer than `min_count` updates will do if no more can come, or after `max_wait` seconds, so
        that a missing ACK never stalls a run.
        """
        if not self.pending:
            return False
        if len(self.pending) >= min_count:
            return True
        senders = Counter(_sender(name) for name in (*self.pending, *self._counters.refused))
        at_their_caps = bool(acks) and all(senders[ack] >= cap for ack in acks)
        return at_their_caps or time.monotonic() - self._waiting_since >= max_wait

    def updates(self) -> list[Update]:
        """Return the summed gradients, and each update's counts and buffers, for the stepper."""
        summed = Update(self._sums, counts={}, buffers={}, metrics=Metrics())
        return [summed, *(update for _, update in self.pending.values())]

    def mark_applied(self, version: int) -> None:
        self._counters.ledger.update(dict.fromkeys(self.pending, version))
        self._counters.applied += len(self.pending)
        self.pending = {}
        self._sums = {}
        self.rejected_since_step.clear()
        self.not_finite.clear()

    def roll_back(self, detail: str) -> None:
        for name in self.pending:
            self._reject(name, _ROLLED_BACK, detail)
        self.pending = {}
        self._sums = {}

    def holds_rejected(self) -> bool:
        """Return whether a rejected update has yet to be committed and set aside."""
        return not self._removed.issuperset(self._counters.refused)

    def clear_away(self, up_to: int) -> None:
        """After a commit, set the rejected updates aside and delete those applied up to a version.

        `up_to` is the version before the newest, since the newest weights may yet prove damaged.
        """
        for name, version in self._counters.ledger.items():
            if version <= up_to and name not in self._removed:
                (self._directory.updates / name).unlink(missing_ok=True)
                self._removed.add(name)
        for name, detail in self._counters.refused.items():
            if name not in self._removed:
                log.debug(f"setting aside {name}")
                self._directory.set_aside(self._directory.updates / name, detail)
                self._removed.add(name)

    def _admit(self, name: str, fault_of: FaultFinder) -> None:
        into = self._later_buffer if self.pending else self._first_buffer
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
        counts = self._counters.rejected
        counts[reason] = counts.get(reason, 0) + 1
        self._counters.refused[name] = detail
        self.rejected_since_step[reason] += 1
        if reason in (NOT_FINITE, _ROLLED_BACK):
            self.not_finite[_sender(name)] += 1
        if _is_power_of_ten(counts[reason]):
            log.warning(f"rejected {name}: {detail} ({counts[reason]} so far as {reason})")


def _is_power_of_ten(number: int) -> bool:
    return str(number).rstrip("0") == "1"


def _sender(name: str) -> str:
    """Return the id of the ACK that wrote the update of this file name."""
    return name.rpartition("-")[0]
