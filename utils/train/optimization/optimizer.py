"""One group of parameters with its `torch.optim` optimizer, stepped by a flat gradient."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn

from utils.errors import InputError
from utils.train.optimization.choice import chosen_optimizer
from utils.train.optimization.update import flat_zeros
from utils.train.settings import TrainSettings

_FUSED = (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD)


class GroupOptimizer:
    """The optimizer of one parameter group. The group's gradient is one flat tensor."""

    def __init__(self, weights: Sequence[nn.Parameter], settings: TrainSettings) -> None:
        self.gradient = flat_zeros(weights)
        self._weights = list(weights)
        parts = self.gradient.split([weight.numel() for weight in weights])
        self._parts = [part.view(w.shape) for part, w in zip(parts, weights, strict=True)]
        self._class, self._arguments = chosen_optimizer(settings)
        self._first_momentum = settings.momentum
        try:
            self._optimizers = self._new_optimizers()
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"optimizer_args: {settings.optimizer} says: {error}") from None

    def set_gradient(self, terms: Sequence[tuple[torch.Tensor, float]], norm_max: float) -> float:
        """Sum these gradients, each times its factor, and clip. Returns the unclipped norm."""
        # One of them may be `self.gradient` itself, which must be read before it is overwritten.
        terms = sorted(terms, key=lambda term: term[0] is not self.gradient)
        total, factor = terms[0]
        total = total.to(self.gradient)
        if len(terms) > 1:
            total = torch.mul(total, factor, out=self.gradient)
            factor = 1.0
            for gradient, its_factor in terms[1:]:
                total.add_(gradient.to(total), alpha=its_factor)
        square = total.dot(total).item()
        if math.isinf(square):  # Perhaps it is only too large for float32.
            square = total.double().square().sum().item()
        norm = factor * math.sqrt(square)
        if 0 < norm_max < norm < math.inf:
            factor *= norm_max / norm
        torch.mul(total, factor, out=self.gradient)
        return norm

    def step(self, settings: TrainSettings, learning_rate: float) -> None:
        """Take one optimizer step, with the live hyperparameters as they are now."""
        for weight, part in zip(self._weights, self._parts, strict=True):
            weight.grad = part.to(weight.dtype)
        for optimizer in self._optimizers:
            (group,) = optimizer.param_groups
            group["lr"] = learning_rate
            group["weight_decay"] = settings.weight_decay
            if "betas" in group and "betas" not in self._arguments:
                group["betas"] = settings.momentum, group["betas"][1]
            elif self._class is torch.optim.SGD and "momentum" not in self._arguments:
                group["momentum"] = settings.momentum
            optimizer.step()
        for weight in self._weights:
            weight.grad = None

    def state(self) -> dict[str, torch.Tensor]:
        """Return the optimizer's own tensors, named `NUMBER/NAME`. Most have none at first."""
        return {
            f"{number}/{name}": tensor
            for number, weight in enumerate(self._weights)
            for optimizer in self._optimizers
            for name, tensor in optimizer.state.get(weight, {}).items()
        }

    def load_state(self, tensors: Mapping[str, torch.Tensor]) -> None:
        """Replace the optimizer's state by a copy of what `state` returned."""
        state: dict[nn.Parameter, dict[str, Any]] = defaultdict(dict)
        for key, tensor in tensors.items():
            number, _, name = key.partition("/")
            state[self._weights[int(number)]][name] = tensor.clone()
        self._optimizers = self._new_optimizers()
        if not state:
            return
        for optimizer in self._optimizers:
            (group,) = optimizer.param_groups
            own = {n: state[weight] for n, weight in enumerate(group["params"]) if weight in state}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": own})

    def _new_optimizers(self) -> list[torch.optim.Optimizer]:
        """Return one optimizer; but Muon takes only matrices, and leaves the rest to AdamW."""
        weights = self._weights
        arguments = dict(self._arguments)
        if self._class is torch.optim.Muon:
            matrices = [weight for weight in weights if weight.ndim == 2]
            others = [weight for weight in weights if weight.ndim != 2]
            optimizers: list[torch.optim.Optimizer] = []
            if matrices:
                optimizers.append(torch.optim.Muon(matrices, **arguments))
            if others:
                optimizers.append(torch.optim.AdamW(others))
            return optimizers
        if self._class in _FUSED and not arguments.keys() & {"foreach", "differentiable"}:
            arguments.setdefault("fused", self._can_fuse())
        if self._class is torch.optim.SGD and arguments.get("nesterov"):
            arguments.setdefault("momentum", self._first_momentum)  # SGD insists on one.
        return [self._class(weights, **arguments)]

    def _can_fuse(self) -> bool:
        if self._class is torch.optim.SGD and self.gradient.element_size() == 2:
            return False  # On a CPU, that kernel leaves most 16-bit weights as they were.
        # The fused kernels take for granted that a weight and its gradient are laid out alike.
        return all(w.is_contiguous() and w.dtype == self.gradient.dtype for w in self._weights)
