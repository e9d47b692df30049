"""The updates that wait for SYN: each is used once, or rejected with a reason."""

import time
from collections import Counter
from collections.abc import Callable

from utils.errors import InputError
from utils.files import names_in, write_atomically
from utils.iota.directory import MAX_PENDING, SyncDirectory
from utils.iota.messages import Origin, Tally, read_update
from utils.log import log
from utils.train.update import Update

_PATIENCE = 2.0
_REJECTED_KEPT = 8


class Inbox:
    def __init__(self, directory: SyncDirectory, tally: Tally) -> None:
        self.pending: dict[str, tuple[Origin, Update]] = {}
        self._directory, self._tally = directory, tally
        self._waiting_since = 0.0

    def collect(self, fault_of: Callable[[Origin, Update], str | None]) -> None:
        if not self.pending:
            self._waiting_since = time.monotonic()
        for name in names_in(self._directory.updates):
            if name in self.pending or name in self._tally.ledger:
                continue
            try:
                origin, update = read_update(self._directory.updates / name)
            except FileNotFoundError:
                continue
            except (InputError, IsADirectoryError) as error:
                self.reject(name, "unreadable", str(error))
                continue
            if fault := fault_of(origin, update):
                self.reject(name, fault, f"{fault}; it is based on version {origin.version}")
            else:
                self.pending[name] = origin, update

    def is_ready(self, min_count: int, acks: list[str]) -> bool:
        """Sooner than `min_count` if no more can come, so that a missing ACK never stalls a run."""
        senders = Counter(name.rpartition("-")[0] for name in self.pending)
        return bool(self.pending) and (
            len(self.pending) >= min_count
            or (bool(acks) and all(senders[ack] >= MAX_PENDING for ack in acks))
            or time.monotonic() - self._waiting_since >= _PATIENCE
        )

    def mark_applied(self, version: int) -> None:
        self._tally.ledger.update(dict.fromkeys(self.pending, version))
        self._tally.applied += len(self.pending)
        self.pending.clear()

    def delete_applied(self, up_to: int) -> None:
        """Those in the newest weights' parent. The newest may yet turn out to be damaged."""
        for name, version in list(self._tally.ledger.items()):
            if version <= up_to:
                (self._directory.updates / name).unlink(missing_ok=True)
                del self._tally.ledger[name]

    def reject(self, name: str, reason: str, detail: str) -> None:
        folder, counts = self._directory.rejected, self._tally.rejected
        kept = folder / f"{sum(counts.values()) + 1:09}-{name[:100]}"
        write_atomically(
            kept.with_name(f"{kept.name}.reason"), f"{detail}\n".encode(errors="replace")
        )
        (self._directory.updates / name).replace(kept)
        self.pending.pop(name, None)
        counts[reason] = counts.get(reason, 0) + 1
        if str(counts[reason]).rstrip("0") == "1":  # The 1st, the 10th, the 100th...
            log.warning(f"rejected {name}: {detail} ({counts[reason]} so far as {reason})")
        for old in names_in(folder)[: -2 * _REJECTED_KEPT]:
            if not (folder / old).is_dir():
                (folder / old).unlink(missing_ok=True)
