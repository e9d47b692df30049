"""The one place where weights change: average, clip, step, schedule."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import torch

from utils.errors import NotFiniteError
from utils.train.optimizers import Group
from utils.train.schedules import learning_rate
from utils.train.task import AnyTask
from utils.train.update import Update, group_of
from utils.train.weights import Weights, plain_name, shared_buffers

NOT_FINITE = "not finite"


def all_finite(*tensors: torch.Tensor) -> bool:
    """A finite sum tells, in one pass and with no copy; any other may only have overflowed."""
    floats = (tensor.detach() for tensor in tensors if tensor.is_floating_point())
    return all(math.isfinite(tensor.sum()) or tensor.isfinite().all() for tensor in floats)


class Stepper:
    """A gradient that is not finite is refused before it changes anything.

    With `undo`, so is a finite one that would make a weight overflow. That costs a copy of the
    weights and of the optimizers' state in each step.
    """

    def __init__(self, task: AnyTask, undo: bool = True) -> None:
        self.steps = 0
        self._task, self._undo = task, undo
        optimizer = task.settings.train.optimizer
        self._groups = {name: Group(weights, optimizer) for name, weights in task.trained.items()}
        self.gradients = {name: group.gradient for name, group in self._groups.items()}
        """Free between steps, so they can be lent to `compute_update`."""
        self._copies: list[torch.Tensor] = []
        buffers = task.modules.named_buffers(remove_duplicate=False)
        self._masks = {name for name, buffer in buffers if not all_finite(buffer)}

    @property
    def learning_rate(self) -> float:
        return learning_rate(self._task.settings.train, self.steps)

    def guarded(self) -> list[torch.Tensor]:
        """All that must stay finite: not a buffer that was built otherwise, as a mask of -inf."""
        weights = self._task.modules.state_dict()
        kept = [
            weight
            for name, weight in weights.items()
            if name not in self._masks and plain_name(name) not in self._task.late_buffers
        ]
        return [*kept, *self.optimizer_state().values()]

    def fault_of(self, update: Update) -> str | None:
        """Why an update from elsewhere cannot be used, if it cannot."""
        buffers = shared_buffers(self._task)
        if (
            update.gradients.keys() != update.counts.keys()
            or any(count <= 0 for count in update.counts.values())
            or any(
                group_of(key) not in self._groups
                or gradient.shape != self._groups[group_of(key)].gradient.shape
                for key, gradient in update.gradients.items()
            )
            or any(
                name not in buffers or buffer.shape != buffers[name].shape
                for name, buffer in update.buffers.items()
            )
        ):
            return "wrong shape"
        if not all_finite(*update.gradients.values(), *update.buffers.values()):
            return NOT_FINITE
        return None

    @torch.no_grad()
    def step(self, updates: Sequence[Update]) -> dict[str, float]:
        """One step, the same as on the updates' batches joined. Returns each gradient's norm."""
        settings, rate = self._task.settings.train, self.learning_rate
        norms = {
            name: self._groups[name].take(shares, settings.grad_norm_max)
            for name, shares in _shares(updates).items()
        }
        if not all(map(math.isfinite, norms.values())):
            raise NotFiniteError(f"the gradient of step {self.steps + 1} is not finite")
        with self._undone_unless_finite() if self._undo else contextlib.nullcontext():
            for name in norms:
                self._groups[name].descend(settings, rate * self._task.rate_factor(name))
            if any(update.buffers for update in updates):
                self._merge_buffers(updates)
            self._task.after_step()
        self.steps += 1
        return norms

    def optimizer_state(self) -> Weights:
        return {
            f"{name}/{key}": tensor
            for name, group in self._groups.items()
            for key, tensor in group.state().items()
        }

    def load_optimizer_state(self, tensors: Mapping[str, torch.Tensor]) -> None:
        """What `tensors` lacks starts from zero."""
        for name, own in self.optimizer_state().items():
            own.copy_(tensors.get(name, torch.zeros(())))

    @contextlib.contextmanager
    def _undone_unless_finite(self) -> Iterator[None]:
        live = self.guarded()
        self._copies = self._copies or [torch.empty_like(tensor) for tensor in live]
        for tensor, copy in zip(live, self._copies, strict=True):
            copy.copy_(tensor)
        yield
        if not all_finite(*live):
            for tensor, copy in zip(live, self._copies, strict=True):
                tensor.copy_(copy)
            raise NotFiniteError(f"step {self.steps + 1} would leave weights that are not finite")

    def _merge_buffers(self, updates: Sequence[Update]) -> None:
        """Statistics, such as batch norm's, are averaged by count; counters take the highest."""
        for name, buffer in shared_buffers(self._task).items():
            if changed := [update for update in updates if name in update.buffers]:
                values = torch.stack([update.buffers[name].cpu() for update in changed])
                if buffer.is_floating_point():
                    sizes = torch.tensor([max(u.counts.values(), default=1) for u in changed])
                    shares = (sizes / sizes.sum()).to(values.dtype)
                    buffer.copy_(torch.tensordot(shares, values, dims=1))
                else:
                    buffer.copy_(values.amax(dim=0))


def _shares(updates: Sequence[Update]) -> dict[str, list[tuple[torch.Tensor, float]]]:
    """For each group, its gradients with the factors that make their sum an average."""
    counts: dict[str, int] = defaultdict(int)
    for update in updates:
        for key, count in update.counts.items():
            counts[key] += count
    shares = defaultdict(list)
    for update in updates:
        for key, gradient in update.gradients.items():
            shares[group_of(key)].append((gradient, 1 / counts[key]))
    return shares
