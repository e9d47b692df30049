"""A Task's weights as named tensors."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import torch
from torch import nn

from utils.errors import InputError
from utils.train.task import AnyTask

Value = TypeVar("Value")
Weights = dict[str, torch.Tensor]


def plain_name(name: str) -> str:
    """Return a tensor's name as it would be without `torch.compile`, whose wrapper adds a level."""
    return name.replace("_orig_mod.", "")


def plainly_named(named: Mapping[str, Value]) -> dict[str, Value]:
    return {plain_name(name): value for name, value in named.items()}


def state_of(task: AnyTask) -> Weights:
    """Return the Task's own tensors, under the names with which they are stored."""
    return plainly_named(task.modules.state_dict())


def shared_buffers(task: AnyTask) -> Weights:
    """Return the buffers that ACKs report to SYN: stored ones that have kept their first shape."""
    return {
        plain_name(name): buffer
        for name, buffer in task.modules.named_buffers()
        if task.buffer_shapes.get(plain_name(name)) == buffer.shape
    }


def load_state(task: AnyTask, weights: Weights) -> None:
    """Copy stored weights into all of the Task's modules."""
    _load(task, task.modules, "", plainly_named(weights))


def _load(task: AnyTask, module: nn.Module, prefix: str, weights: Weights) -> None:
    """Load weights into a module whose names start with `prefix`.

    A buffer that was built as None may be absent on either side, or be a cache of another size.
    """
    weights = dict(weights)
    for name, (owner, field) in task.late_buffers.items():
        if not name.startswith(prefix):
            continue
        own = getattr(owner, field)
        given = weights.get(name)
        if own is None and given is not None:
            setattr(owner, field, given.to(task.device, copy=True))
        elif own is not None and (given is None or given.shape != own.shape):
            weights[name] = own
    own_names = {prefix + plain_name(name): name for name in module.state_dict(keep_vars=True)}
    module.load_state_dict({own_names.get(name, name): value for name, value in weights.items()})


def snapshot(tensors: Mapping[str, torch.Tensor]) -> Weights:
    """Copy tensors to the CPU, so that they share no memory, as safetensors needs."""
    return {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }


def weights_of(task: AnyTask) -> Weights:
    """Return a copy of the Task's weights, on the CPU."""
    return snapshot(state_of(task))


def weights_sha256(weights: Weights) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(name.encode())
        digest.update(weights[name].reshape(-1).view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()


def with_rows_matched(
    task: AnyTask, weights: Weights, vocabularies: Mapping[str, Sequence[str]]
) -> Weights:
    """Reorder the rows of `weights` into the Task's vocabularies.

    A new token keeps the row that the Task has for it.
    """
    matched = dict(weights)
    own = weights_of(task)
    for name, tokens in plainly_named(task.vocabularies()).items():
        if name in vocabularies and weights[name].shape[1:] == own[name].shape[1:]:
            old_rows = {token: row for row, token in enumerate(vocabularies[name])}
            common = [row for row, token in enumerate(tokens) if token in old_rows]
            matched[name] = own[name]
            matched[name][common] = weights[name][[old_rows[tokens[row]] for row in common]]
    return matched


def load_modules(task: AnyTask, weights: Weights, origin: Path) -> list[str]:
    """Load each module that `weights` has by name, and return those names."""
    loaded = []
    for name, module in task.modules.items():
        own = prefixed(f"{name}.", plainly_named(module.state_dict(keep_vars=True)))
        given = {key: value for key, value in weights.items() if key.startswith(f"{name}.")}
        if not given:
            continue
        for key in sorted((own.keys() | given.keys()) - task.late_buffers.keys()):
            if key in given and key in own and nn.parameter.is_lazy(own[key]):
                continue
            here = _shape_text(own.get(key))
            there = _shape_text(given.get(key))
            if here != there:
                raise InputError(f"{origin}: {key} is {there} there and {here} in this model")
        _load(task, module, f"{name}.", given)
        loaded.append(name)
    if not loaded:
        raise InputError(f"{origin}: holds none of the modules {', '.join(task.modules)}")
    return loaded


def _shape_text(tensor: torch.Tensor | None) -> str:
    if tensor is None:
        return "absent"
    return "lazy" if nn.parameter.is_lazy(tensor) else str(list(tensor.shape))


def under(prefix: str, tensors: Mapping[str, torch.Tensor]) -> Weights:
    """Return the tensors whose names start with `prefix`, without that prefix."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def prefixed(prefix: str, tensors: Mapping[str, torch.Tensor]) -> Weights:
    return {prefix + name: tensor for name, tensor in tensors.items()}
