"""A Task's weights as named tensors."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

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
    if not task.buffer_shapes:
        return {}
    return {
        plain_name(name): buffer
        for name, buffer in task.modules.named_buffers()
        if task.buffer_shapes.get(plain_name(name)) == buffer.shape
    }


def load_state(task: AnyTask, weights: Weights) -> None:
    """Copy stored weights into all of the Task's modules."""
    _load(task, task.modules, "", plainly_named(weights))


class FixedState:
    """A quicker `state_of` and `load_state`, for a role, in which no module is ever replaced.

    Walking the modules costs a small model more than its gradient does. A model that has its own
    way of storing or loading anything takes the usual path.
    """

    def __init__(self, task: AnyTask) -> None:
        self._task = task
        self._places: dict[str, tuple[Mapping[str, Any], str]] = {}
        if task.late_buffers or not all(map(_is_stored_plainly, task.modules.modules())):
            return
        for name in task.modules.state_dict():
            path, _, field = name.rpartition(".")
            module = task.modules.get_submodule(path)
            holder = module._parameters if field in module._parameters else module._buffers
            self._places[plain_name(name)] = holder, field

    def tensors(self) -> Weights:
        if not self._places:
            return state_of(self._task)
        return {name: holder[field].detach() for name, (holder, field) in self._places.items()}

    def load(self, weights: Weights) -> None:
        own = self.tensors() if self._places.keys() == weights.keys() else {}
        if own and all(tensor.shape == weights[name].shape for name, tensor in own.items()):
            torch._foreach_copy_(list(own.values()), [weights[name] for name in own])
        else:
            load_state(self._task, weights)


def _is_stored_plainly(module: nn.Module) -> bool:
    methods = "state_dict", "_save_to_state_dict", "_load_from_state_dict", "get_extra_state"
    hooks = (
        module._state_dict_pre_hooks,
        module._state_dict_hooks,
        module._load_state_dict_pre_hooks,
        module._load_state_dict_post_hooks,
    )
    is_stock = all(getattr(type(module), name) is getattr(nn.Module, name) for name in methods)
    return is_stock and not any(hooks)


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
