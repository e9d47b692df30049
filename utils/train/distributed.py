"""The processes of one data-parallel run, as torchrun starts them. Usually there is just one."""

import contextlib
import importlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist

from utils.errors import InputError
from utils.metrics import Metrics


class RankLostError(InputError):
    """Another process of the run has ended."""


@dataclass(frozen=True)
class Ranks:
    """This process's place among torchrun's, and the collective operations between them.

    Every rank must make the same calls in the same order.
    """

    rank: int = 0
    world_size: int = 1
    local_rank: int = 0

    @property
    def is_writer(self) -> bool:
        """Whether this is rank 0, which alone writes the run's files."""
        return self.rank == 0

    def device(self, name: str) -> str:
        """Resolve a device's name, so that each rank takes a GPU of its own."""
        return f"cuda:{self.local_rank}" if name == "cuda" and self.world_size > 1 else name

    def all_gather(self, value: Any) -> list[Any]:
        """Return each rank's value, in the order of the ranks. It travels as JSON."""
        if self.world_size == 1:
            return [value]
        text = json.dumps(value).encode()
        longest = torch.tensor(len(text))
        with _collective():
            dist.all_reduce(longest, dist.ReduceOp.MAX)
            own = torch.frombuffer(bytearray(text.ljust(int(longest))), dtype=torch.uint8)
            everyone = [torch.empty_like(own) for _ in range(self.world_size)]
            dist.all_gather(everyone, own)
        return [json.loads(part.numpy().tobytes()) for part in everyone]

    def sum_metrics(self, own: Metrics) -> Metrics:
        """Return the metrics of all ranks, added up."""
        total = Metrics()
        for theirs in self.all_gather(own):
            total.add(theirs)
        return total

    def barrier(self) -> None:
        """Wait until every rank has come this far."""
        self.all_gather(None)

    def all_reduce(self, tensor: torch.Tensor) -> None:
        """Replace a tensor by its sum over the ranks."""
        with _collective():
            dist.all_reduce(tensor)

    def broadcast(self, tensors: Iterable[torch.Tensor]) -> None:
        """Replace each tensor by rank 0's."""
        if self.world_size == 1:
            return
        for tensor in tensors:
            shared = tensor.contiguous()
            with _collective():
                dist.broadcast(shared, 0)
            tensor.copy_(shared)


@contextlib.contextmanager
def process_group(device: str) -> Iterator[Ranks]:
    """Join the other processes, if torchrun has started any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        yield Ranks()
        return
    on_gpus = device.startswith("cuda") and torch.cuda.is_available()
    # An optimizer would import this later, and its default arguments would then keep the group.
    # Gloo's threads would outlive `destroy_process_group`, and could abort the exit.
    importlib.import_module("torch.distributed.nn")
    dist.init_process_group("cpu:gloo,cuda:nccl" if on_gpus else "gloo")
    ranks = Ranks(dist.get_rank(), dist.get_world_size(), int(os.environ.get("LOCAL_RANK", 0)))
    if on_gpus and ranks.local_rank < torch.cuda.device_count():
        torch.cuda.set_device(ranks.local_rank)
    try:
        yield ranks
    finally:
        dist.destroy_process_group()


@contextlib.contextmanager
def _collective() -> Iterator[None]:
    """Turn the failure of a collective operation into a one-line error."""
    try:
        yield
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise RankLostError(f"lost touch with another process of this run: {cause}") from None
