"""Computing an update: the gradients, counts and metrics of one batch."""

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
    """The gradients of one or more batches, as ACK sends them and the stepper applies them.

    Keys are `GROUP/UNIT`. Each gradient is flat, and is that of a sum over `counts[key]` things, so
    updates can be added before they are averaged.
    """

    gradients: dict[str, torch.Tensor]
    counts: dict[str, int]
    buffers: dict[str, torch.Tensor]  # those that the forward pass changed
    metrics: Metrics
    loss: float = 0.0  # summed; it stays with the process that computed it

    @classmethod
    def empty(cls) -> "Update":
        return cls(gradients={}, counts={}, buffers={}, metrics=Metrics())

    def add(self, other: "Update") -> None:
        """Add another update to this one. `other` must not be used afterwards."""
        for key, gradient in other.gradients.items():
            own = self.gradients.get(key)
            self.gradients[key] = gradient if own is None else own.add_(gradient)
            self.counts[key] = self.counts.get(key, 0) + other.counts[key]
        self.buffers |= other.buffers
        self.metrics.add(other.metrics)
        self.loss += other.loss


def group_of(key: str) -> str:
    """Return the GROUP of a `GROUP/UNIT` key."""
    return key.rpartition("/")[0]


def summed_over_ranks(task: AnyTask, own: Update) -> Update:
    """All-reduce an update. A rank that had no batch adds nothing, so no data is padded."""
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
    """Run the forward and backward passes on a batch.

    Each group gets the gradient of its own terms alone, whatever else they pass through. A process
    that takes the step itself already has the buffers, and can do without their copies. It may also
    give each group a tensor to write its gradient `into`.
    """
    if not task.modules.training:
        _start_training(task)
    buffers_before = {}
    if with_buffers:
        buffers_before = {name: buffer.clone() for name, buffer in shared_buffers(task).items()}
    with autocast(task):
        terms = task.loss(batch)
    terms_by_key = _terms_by_key(task, terms)
    outputs = dict(into or {})
    update = Update.empty()
    has_gradient = False
    for key, own_terms in terms_by_key.items():
        group = group_of(key)
        update.counts[key] = int(own_terms[0].count)
        update.gradients[key], is_connected = gradient_of(
            task,
            _weighted_sum(own_terms),
            update.counts[key],
            group,
            retain=len(terms_by_key) > 1,
            out=outputs.pop(group, None),
        )
        has_gradient |= is_connected
    if buffers_before:
        for name, buffer in shared_buffers(task).items():
            if name in buffers_before and not torch.equal(buffer, buffers_before[name]):
                update.buffers[name] = buffer.detach().clone()
    for name, term in terms.items():
        update.metrics[name] = Metric(term.total.item(), int(term.count))
        if term.coefficient and term.count:
            update.loss += term.coefficient * update.metrics[name].total
    _check_gradients(task, terms, update.metrics, has_gradient)
    if task.has("env_metrics"):
        update.metrics.add(task.env_metrics(batch))
    return update


def _weighted_sum(terms: Sequence[Loss]) -> torch.Tensor:
    first, *others = (
        term.total if term.weight == 1 else term.weight * term.total for term in terms
    )
    return sum(others, first)


def _check_gradients(
    task: AnyTask, terms: Mapping[str, Loss], metrics: Metrics, has_gradient: bool
) -> None:
    """Refuse a loss that trains nothing. A term of 0, or with no weight or count, is exempt."""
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
    """Enter train mode, except for frozen modules, whose statistics must stay as they are."""
    task.modules.train()
    for module in task.modules.values():
        weights = list(module.parameters())
        if weights and not any(weight.requires_grad for weight in weights):
            module.eval()
            for part in module.modules():  # In eval mode, cuDNN passes no gradient through these.
                if isinstance(part, nn.RNNBase) and not part.dropout:
                    part.train()


def _terms_by_key(task: AnyTask, terms: Mapping[str, Loss]) -> dict[str, list[Loss]]:
    """Check the loss terms, and sort those that have a gradient under their `GROUP/UNIT`."""
    names_by_key: dict[str, list[str]] = defaultdict(list)
    for name, term in terms.items():
        if not isinstance(term.total, torch.Tensor):
            raise InputError(f"the loss term {name} should be a tensor, or it has no gradient")
        if term.total.numel() != 1:
            raise InputError(f"the loss term {name} should be one number: the sum over its batch")
        groups = task.trained if term.groups is None else term.groups
        for group in groups:
            if group not in task.trained:
                raise InputError(f"the loss term {name} trains {group}, which is no group")
            if term.count and term.weight and term.total.requires_grad:
                names_by_key[f"{group}/{term.unit}"].append(name)
    for names in names_by_key.values():
        if len({int(terms[name].count) for name in names}) > 1:
            raise InputError(
                f"the loss terms {', '.join(names)} count different things: give each its `unit`"
            )
    return {key: [terms[name] for name in names] for key, names in names_by_key.items()}
