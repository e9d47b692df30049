"""The one place where weights change: average, clip, step, schedule."""

from collections import Counter
from collections.abc import Mapping, Sequence

import torch

from utils.train.schedules import learning_rate
from utils.train.task import AnyTask
from utils.train.update import Update, group_of


class NotFiniteError(ArithmeticError):
    """A step would have left a weight NaN or infinite, and was not taken."""


def all_finite(*tensors: torch.Tensor) -> bool:
    """The extremes tell, in one pass and with no copy."""
    return all(
        extreme.isfinite()
        for tensor in tensors
        if tensor.numel() and tensor.is_floating_point()
        for extreme in torch.aminmax(tensor)
    )


class Stepper:
    def __init__(self, task: AnyTask) -> None:
        self.steps = 0
        self._task = task
        self._groups = {name: list(group) for name, group in task.groups().items()}
        self._sizes = {name: [w.numel() for w in group] for name, group in self._groups.items()}
        self._optimizers = {name: torch.optim.Adam(group) for name, group in self._groups.items()}

    @property
    def learning_rate(self) -> float:
        return learning_rate(self._task.settings.train, self.steps)

    def fault_of(self, update: Update) -> str | None:
        """Why an update from elsewhere cannot be used, if it cannot."""
        buffers = dict(self._task.modules.named_buffers())
        if (
            update.gradients.keys() != update.counts.keys()
            or any(count <= 0 for count in update.counts.values())
            or any(
                gradient.shape != (sum(self._sizes.get(group_of(key), [-1])),)
                for key, gradient in update.gradients.items()
            )
            or any(
                name not in buffers or buffer.shape != buffers[name].shape
                for name, buffer in update.buffers.items()
            )
        ):
            return "wrong shape"
        if not all_finite(*update.gradients.values(), *update.buffers.values()):
            return "not finite"
        return None

    @torch.no_grad()
    def step(self, updates: Sequence[Update]) -> dict[str, float]:
        """One step, the same as on the updates' batches joined. Returns each gradient's norm."""
        gradients = self._averaged(updates)
        # These change in place. An optimizer's first step adds to its state.
        weights, state = self._task.modules.state_dict().values(), self.optimizer_state()
        live = [*weights, *state.values()]
        saved = [tensor.clone() for tensor in live]
        norms = {name: self._descend(name, gradient) for name, gradient in gradients.items()}
        self._merge_buffers(updates)
        if not all_finite(*weights, *self.optimizer_state().values()):
            for tensor, old in zip(live, saved, strict=True):
                tensor.copy_(old)
            self.load_optimizer_state(state)
            raise NotFiniteError(f"step {self.steps + 1} would leave weights that are not finite")
        self.steps += 1
        return norms

    def optimizer_state(self) -> dict[str, torch.Tensor]:
        return {
            f"{group}/{number}/{name}": tensor
            for group, optimizer in self._optimizers.items()
            for number, state in optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }

    def load_optimizer_state(self, tensors: Mapping[str, torch.Tensor]) -> None:
        whole = {name: {**o.state_dict(), "state": {}} for name, o in self._optimizers.items()}
        for key, tensor in tensors.items():
            group, number, name = key.rsplit("/", 2)
            whole[group]["state"].setdefault(int(number), {})[name] = tensor.clone()
        for group, optimizer in self._optimizers.items():
            optimizer.load_state_dict(whole[group])

    def _averaged(self, updates: Sequence[Update]) -> dict[str, torch.Tensor]:
        counts: Counter[str] = Counter()
        for update in updates:
            counts.update(update.counts)
        averaged: dict[str, torch.Tensor] = {}
        for update in updates:
            for key, gradient in update.gradients.items():
                group, share = group_of(key), gradient.to(self._task.device) / counts[key]
                averaged[group] = averaged[group].add_(share) if group in averaged else share
        return averaged

    def _descend(self, group: str, gradient: torch.Tensor) -> float:
        norm = float(torch.linalg.vector_norm(gradient, dtype=torch.float64))
        limit = self._task.settings.train.grad_norm_max
        if 0 < limit < norm:
            gradient *= limit / norm
        for weight, part in zip(
            self._groups[group], gradient.split(self._sizes[group]), strict=True
        ):
            weight.grad = part.view_as(weight).to(weight.dtype)
        optimizer = self._optimizers[group]
        optimizer.param_groups[0]["lr"] = self.learning_rate
        optimizer.step()
        optimizer.zero_grad()
        return norm

    def _merge_buffers(self, updates: Sequence[Update]) -> None:
        """Statistics, such as batch norm's, are averaged by count; counters take the highest."""
        for name, buffer in self._task.modules.named_buffers():
            if changed := [update for update in updates if name in update.buffers]:
                values = torch.stack([update.buffers[name].cpu() for update in changed])
                if buffer.is_floating_point():
                    sizes = torch.tensor([max(u.counts.values(), default=1) for u in changed])
                    shares = (sizes / sizes.sum()).to(values.dtype)
                    buffer.copy_(torch.tensordot(shares, values, dims=1))
                else:
                    buffer.copy_(values.amax(dim=0))
