"""One group of parameters with its `torch.optim` optimizer, stepped by a flat gradient."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn

from utils.train.optimization.update import flat_zeros
from utils.train.settings import TrainSettings

_OPTIMIZERS = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "sgd": torch.optim.SGD}


class GroupOptimizer:
    """The optimizer of one parameter group. The group's gradient is one flat tensor."""

    def __init__(self, weights: Sequence[nn.Parameter], name: str) -> None:
        self.gradient = flat_zeros(weights)
        self._weights = list(weights)
        parts = self.gradient.split([weight.numel() for weight in weights])
        self._parts = [part.view(w.shape) for part, w in zip(parts, weights, strict=True)]
        # The fused kernels take for granted that a weight and its gradient are laid out alike.
        fused = all(w.is_contiguous() and w.dtype == self.gradient.dtype for w in weights)
        if name == "sgd" and self.gradient.element_size() == 2:
            fused = False  # On a CPU, that kernel leaves most 16-bit weights as they were.
        self._optimizer: torch.optim.Optimizer = _OPTIMIZERS[name](self._weights, fused=fused)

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
        (group,) = self._optimizer.param_groups
        group["lr"] = learning_rate
        group["weight_decay"] = settings.weight_decay
        if "betas" in group:
            group["betas"] = settings.momentum, group["betas"][1]
        else:
            group["momentum"] = settings.momentum
        for weight, part in zip(self._weights, self._parts, strict=True):
            weight.grad = part.to(weight.dtype)
        self._optimizer.step()
        for weight in self._weights:
            weight.grad = None

    def state(self) -> dict[str, torch.Tensor]:
        """Return the optimizer's own tensors, named `NUMBER/NAME`. There are none before a step."""
        return {
            f"{number}/{name}": tensor
            for number, weight in enumerate(self._weights)
            for name, tensor in self._optimizer.state.get(weight, {}).items()
        }

    def load_state(self, tensors: Mapping[str, torch.Tensor]) -> None:
        """Replace the optimizer's state by a copy of what `state` returned."""
        state: dict[int, dict[str, Any]] = defaultdict(dict)
        for key, tensor in tensors.items():
            number, _, name = key.partition("/")
            state[int(number)][name] = tensor.clone()
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
