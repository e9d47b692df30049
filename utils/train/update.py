"""From a batch to an update."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch

from utils.errors import InputError
from utils.metrics import Metric, Metrics
from utils.train.task import AnyTask, Loss


@dataclass
class Update:
    """`gradients["GROUP/UNIT"]` is flat, and is the gradient of a sum over `counts[...]` things."""

    gradients: dict[str, torch.Tensor]
    counts: dict[str, int]
    buffers: dict[str, torch.Tensor]  # those that the forward pass changed
    metrics: Metrics


def group_of(key: str) -> str:
    return key.rpartition("/")[0]


def compute_update(task: AnyTask, batch: Any) -> Update:
    """Each group gets the gradient of its own terms alone, whatever else they pass through."""
    task.modules.train()
    before = {name: buffer.clone() for name, buffer in task.modules.named_buffers()}
    groups, terms = task.groups(), task.loss(batch)
    shares: dict[str, dict[str, Loss]] = defaultdict(dict)
    for name, term in terms.items():
        for group in groups if term.groups is None else term.groups:
            if group not in groups:
                raise InputError(f"the loss term {name} trains {group}, which is no group")
            if term.count and term.weight and term.total.requires_grad:
                shares[f"{group}/{term.unit}"][name] = term
    update = Update({}, {}, {}, Metrics())
    for key, share in shares.items():
        counts = {term.count for term in share.values()}
        if len(counts) > 1:
            raise InputError(
                f"the loss terms {', '.join(share)} count different things: give each its `unit`"
            )
        parts = torch.autograd.grad(
            torch.stack([term.weight * term.total for term in share.values()]).sum(),
            groups[group_of(key)],
            retain_graph=len(shares) > 1,
            materialize_grads=True,
        )
        update.gradients[key] = torch.cat([part.reshape(-1) for part in parts])
        update.counts[key] = int(counts.pop())
    for name, buffer in task.modules.named_buffers():
        if not torch.equal(buffer, before[name]):
            update.buffers[name] = buffer.detach().clone()
    for name, term in terms.items():
        update.metrics[name] = Metric(float(term.total.detach()), int(term.count))
    return update
