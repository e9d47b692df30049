"""From a batch to an update."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from utils.errors import InputError
from utils.metrics import Metric, Metrics
from utils.train.optimization.precision import autocast, gradient_of
from utils.train.task import AnyTask, Loss
from utils.train.weights import shared_buffers


@dataclass
class Update:
    """`gradients["GROUP/UNIT"]` is flat, and is the gradient of a sum over `counts[...]` things."""

    gradients: dict[str, torch.Tensor]
    counts: dict[str, int]
    buffers: dict[str, torch.Tensor]  # those that the forward pass changed
    metrics: Metrics
    loss: float = 0.0  # summed; it stays with the process that computed it

    @classmethod
    def empty(cls) -> "Update":
        return cls({}, {}, {}, Metrics())

    def add(self, other: "Update") -> None:
        """Become the update of both batches. `other` is used up."""
        for key, gradient in other.gradients.items():
            own = self.gradients.get(key)
            self.gradients[key] = gradient if own is None else own.add_(gradient)
            self.counts[key] = self.counts.get(key, 0) + other.counts[key]
        self.buffers |= other.buffers
        self.metrics.add(other.metrics)
        self.loss += other.loss


def group_of(key: str) -> str:
    return key.rpartition("/")[0]


def summed_over_ranks(task: AnyTask, own: Update) -> Update:
    """A rank that had no batch adds nothing, so no data is ever padded."""
    if task.ranks.world_size == 1:
        return own
    joined = Update.empty()
    for counts, metrics, loss in task.ranks.all_gather((own.counts, own.metrics, own.loss)):
        joined.counts |= {key: joined.counts.get(key, 0) + count for key, count in counts.items()}
        joined.metrics.add(metrics)
        joined.loss += loss
    for key in joined.counts:
        if (gradient := own.gradients.get(key)) is None:
            gradient = flat_zeros(task.trained[group_of(key)])
        task.ranks.all_reduce(gradient)
        joined.gradients[key] = gradient
    return joined


def flat_zeros(weights: Sequence[torch.Tensor]) -> torch.Tensor:
    return torch.cat([torch.zeros_like(weight).reshape(-1) for weight in weights])


def augmented(task: AnyTask, batch: Any, step: int) -> Any:
    """Return the batch to train on after `step` steps: augmented, until the last stage begins."""
    until = task.settings.train.augment_until
    return task.augment(batch) if until is None or step < until else batch


def compute_update(
    task: AnyTask,
    batch: Any,
    with_buffers: bool = True,
    into: Mapping[str, torch.Tensor] | None = None,
) -> Update:
    """Each group gets the gradient of its own terms alone, whatever else they pass through.

    A process that takes the step itself already has the buffers, and can do without their copies.
    It may also lend each group a tensor to write its gradient `into`.
    """
    if not task.modules.training:
        _start_training(task)
    before = {name: b.clone() for name, b in shared_buffers(task).items()} if with_buffers else {}
    with autocast(task):
        terms = task.loss(batch)
    shares, update, lent = _shares(task, terms), Update.empty(), dict(into or {})
    has_gradient = False
    for key, share in shares.items():
        first, *others = (t.total if t.weight == 1 else t.weight * t.total for t in share)
        update.counts[key] = count = int(share[0].count)
        group, total = group_of(key), sum(others, first)
        update.gradients[key], is_connected = gradient_of(
            task, total, count, group, retain=len(shares) > 1, out=lent.pop(group, None)
        )
        has_gradient |= is_connected
    if before:
        for name, buffer in shared_buffers(task).items():
            if name in before and not torch.equal(buffer, before[name]):
                update.buffers[name] = buffer.detach().clone()
    for name, term in terms.items():
        update.metrics[name] = Metric(term.total.item(), int(term.count))
        if term.coefficient and term.count:
            update.loss += term.coefficient * update.metrics[name].total
    _check_gradients(task, terms, update.metrics, has_gradient)
    return update


def _check_gradients(
    task: AnyTask, terms: Mapping[str, Loss], metrics: Metrics, has_gradient: bool
) -> None:
    """A term of exactly 0, or with a weight or a count of 0, has nothing to teach."""
    meant = [
        name
        for name, term in terms.items()
        if term.coefficient and term.count and metrics[name].total
    ]
    are_all_metrics = all(term.groups is not None and not term.groups for term in terms.values())
    task.gradient_check.check_loss(list(terms) if are_all_metrics else meant, has_gradient)
    for name in meant:
        # A term may have only frozen weights behind it.
        is_sound = terms[name].total.requires_grad or not all(
            weight.requires_grad for weight in task.modules.parameters()
        )
        task.gradient_check.check_term(name, is_sound)


def _start_training(task: AnyTask) -> None:
    """A frozen module has no dropout, and its statistics stay as they are."""
    task.modules.train()
    for module in task.modules.values():
        weights = list(module.parameters())
        if weights and not any(weight.requires_grad for weight in weights):
            module.eval()
            for part in module.modules():  # In eval mode, cuDNN passes no gradient through these.
                if isinstance(part, nn.RNNBase) and not part.dropout:
                    part.train()


def _shares(task: AnyTask, terms: Mapping[str, Loss]) -> dict[str, list[Loss]]:
    """The terms of each GROUP/UNIT."""
    shares: dict[str, list[str]] = defaultdict(list)
    for name, term in terms.items():
        if not isinstance(term.total, torch.Tensor):
            raise InputError(f"the loss term {name} should be a tensor, or it has no gradient")
        if term.total.numel() != 1:
            raise InputError(f"the loss term {name} should be one number: the sum over its batch")
        for group in task.trained if term.groups is None else term.groups:
            if group not in task.trained:
                raise InputError(f"the loss term {name} trains {group}, which is no group")
            if term.count and term.weight and term.total.requires_grad:
                shares[f"{group}/{term.unit}"].append(name)
    for names in shares.values():
        if len({int(terms[name].count) for name in names}) > 1:
            raise InputError(
                f"the loss terms {', '.join(names)} count different things: give each its `unit`"
            )
    return {key: [terms[name] for name in names] for key, names in shares.items()}
