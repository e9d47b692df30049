"""Mixed precision. Weights, gradients and the optimizer's state keep their own type."""

import contextlib
from typing import Any

import torch

from utils.train.task import AnyTask

_FLOAT16_SCALES = (2.0**12, 2.0**8, 2.0**4, 1.0)


def autocast(task: AnyTask) -> contextlib.AbstractContextManager[Any]:
    """Return the context in which forward passes run, for the configured precision."""
    precision = task.settings.run.precision
    if precision == "float32":
        return contextlib.nullcontext()
    return torch.autocast(task.device.type, getattr(torch, precision))


def gradient_of(
    task: AnyTask,
    total: torch.Tensor,
    count: int,
    group: str,
    retain: bool,
    out: torch.Tensor | None,
) -> tuple[torch.Tensor, bool]:
    """Return a group's flat gradient of a sum over `count` things, and whether it has any.

    Small gradients vanish in float16, so there the mean loss is scaled up as far as stays finite.
    Unlike GradScaler this keeps no state to share between workers, and skips no batch.
    """

    def flat(loss: torch.Tensor, retain: bool) -> tuple[torch.Tensor, bool]:
        weights = task.trained[group]
        parts = torch.autograd.grad(loss, weights, retain_graph=retain, allow_unused=True)
        dense = [
            torch.zeros_like(weight) if part is None else part.to_dense()
            for part, weight in zip(parts, weights, strict=True)
        ]
        is_connected = any(part is not None for part in parts)
        return torch.cat([part.reshape(-1) for part in dense], out=out), is_connected

    if task.settings.run.precision != "float16":
        return flat(total, retain)
    for scale in _FLOAT16_SCALES:
        gradient, is_connected = flat(total.float() * (scale / count), retain=True)
        if gradient.isfinite().all():
            break
    return gradient.mul_(count / scale), is_connected
