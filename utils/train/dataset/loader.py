"""Turning lists of indices into batches, here or in worker processes."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from utils.errors import InputError
from utils.signals import STOP_SIGNALS
from utils.train.seeds import seed_everything, seed_of

Make = Callable[[list[int]], Any]


def load(make: Make, orders: Iterable[list[int]], workers: int, seed: int) -> Iterator[Any]:
    """Yield the batch of each list of indices, made here or by `workers` processes."""
    if not workers:
        yield from map(make, orders)
        return
    loader = DataLoader(
        _InWorker(make, seed),
        batch_size=None,
        sampler=orders,
        collate_fn=lambda batch: batch,
        num_workers=workers,
        worker_init_fn=_obey_only_the_parent,
        multiprocessing_context="fork",
        generator=torch.Generator(),
    )
    # A scheduler signals every process of a job. A worker that died of it would raise an error in
    # the Learner before that had saved. So the workers are born with those signals blocked.
    was_blocked = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        batches = iter(loader)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, was_blocked)
    for batch in batches:
        if isinstance(batch, InputError | OSError):
            del batches  # This ends the workers. The traceback would keep them alive.
            raise batch
        yield batch


def moved(batch: Any, device: torch.device) -> Any:
    """Move a batch's tensors to a device, also those inside tuples, lists and dictionaries."""
    if device.type == "cpu":
        return batch
    if isinstance(batch, torch.Tensor):
        return batch.to(device)
    if isinstance(batch, Mapping):
        return {name: moved(part, device) for name, part in batch.items()}
    if isinstance(batch, tuple | list):
        return getattr(batch, "_make", type(batch))(moved(part, device) for part in batch)
    return batch


class _InWorker(Dataset[Any]):
    def __init__(self, make: Make, seed: int) -> None:
        self._make = make
        self._seed = seed

    def __getitem__(self, indices: list[int]) -> Any:
        seed_everything(seed_of(self._seed, indices[0]))  # Whichever worker gets the batch.
        try:
            return self._make(indices)
        except (InputError, OSError) as error:  # Raised here, its message would be a traceback.
            return error


def _obey_only_the_parent(_: int) -> None:
    """Make a worker end on a SIGTERM from its parent, and on no other stop signal."""
    parent = os.getppid()

    def wait() -> None:
        while signal.sigwaitinfo([signal.SIGTERM]).si_pid != parent:
            pass
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()
