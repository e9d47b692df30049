"""Orders for rollouts, with which an on-policy Task keeps WRKs from running ahead of its ACKs.

An order is an empty file, `ACK-NUMBER`. A WRK claims it by renaming it to `ACK-NUMBER.WRK`, which
only one can do, and removes it once the rollout is in the store. No count is kept: an ACK compares
what it wants with the files that it sees, so a lost order is placed again.
"""

import contextlib
from collections.abc import Collection
from pathlib import Path

from utils.clock import running_seconds
from utils.files import names_in
from utils.train.rollouts import RolloutStore

_MOST_OPEN = 256
_PATIENCE_FACTOR = 2


class Orders:
    """One ACK's orders. A claim older than `patience` seconds is ordered again from another WRK."""

    def __init__(self, folder: Path, process_id: str, patience: float) -> None:
        self._folder = folder
        self._prefix = f"{process_id}-"
        self._least_patience = patience
        self._patience = patience
        self._placed = 0
        self._claims: dict[str, tuple[float, float]] = {}  # when each was first and last seen

    def keep_at(self, count: int, store: RolloutStore) -> None:
        """Place or withdraw orders, so that `count` rollouts are in the store or on their way."""
        # In this order, a rollout that arrives meanwhile is counted twice for now, and not missed.
        own = [name for name in names_in(self._folder) if name.startswith(self._prefix)]
        unclaimed = [name for name in own if "." not in name]
        under_way = self._count_timely([name for name in own if "." in name])
        wanted = min(max(0, count - under_way - store.waiting()), _MOST_OPEN)
        for name in unclaimed[wanted:]:
            (self._folder / name).unlink(missing_ok=True)
        for _ in range(wanted - len(unclaimed)):
            self._placed += 1
            (self._folder / f"{self._prefix}{self._placed:09}").touch()

    def _count_timely(self, claims: list[str]) -> int:
        """Count the claims that are not overdue. The patience grows if rollouts prove slow."""
        now = running_seconds()
        for name in self._claims.keys() - claims:
            first, last = self._claims[name]
            self._patience = max(self._least_patience, _PATIENCE_FACTOR * (last - first))
        self._claims = {name: (self._claims.get(name, (now,))[0], now) for name in claims}
        return sum(now - first < self._patience for first, _ in self._claims.values())


def claim_order(folder: Path, process_id: str) -> Path | None:
    """Claim any ACK's open order for a WRK, and return the file to remove once it is filled."""
    for name in names_in(folder):
        if "." not in name:
            with contextlib.suppress(FileNotFoundError):
                return (folder / name).rename(folder / f"{name}.{process_id}")
    return None


def drop_orders_of(folder: Path, process_ids: Collection[str]) -> None:
    """Remove the orders and the claims of processes that are gone."""
    for name in names_in(folder):
        order, _, claimant = name.partition(".")
        if claimant in process_ids or order.rpartition("-")[0] in process_ids:
            (folder / name).unlink(missing_ok=True)
