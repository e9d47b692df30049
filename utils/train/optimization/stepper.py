"""The one place where weights change: average the gradients, clip them, and take a step."""

import contextlib
import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import torch

from utils.errors import NotFiniteError
from utils.metrics import ENV_STEPS
from utils.train.optimization.optimizer import GroupOptimizer
from utils.train.optimization.schedules import learning_rate
from utils.train.optimization.update import Update, group_of
from utils.train.task import AnyTask
from utils.train.weights import (
    FixedState,
    Weights,
    plain_name,
    prefixed,
    shared_buffers,
    state_of,
    under,
)

NOT_FINITE = "not finite"
WRONG_SHAPE = "wrong shape"


def all_finite(*tensors: torch.Tensor) -> bool:
    """Whether no tensor holds a NaN or an infinity."""
    floats = (tensor for tensor in tensors if tensor.is_floating_point())
    # A finite sum proves it in one pass and with no copy. Any other sum may only have overflowed.
    with torch.no_grad():
        return all(math.isfinite(each.sum().item()) or each.isfinite().all() for each in floats)


class Stepper:
    """Applies updates to a Task's weights, with one optimizer for each parameter group.

    A gradient that is not finite is refused before it changes anything. With `undo`, so is a finite
    one that would make a weight overflow. That costs a copy of the weights and of the optimizers'
    state in each step.
    """

    def __init__(self, task: AnyTask, undo: bool = True) -> None:
        self.steps = 0
        self.env_steps = 0
        """The environment steps that have been learned from, if the Task counts any."""
        self._task = task
        self._undo = undo
        # Only SYN undoes steps. Under the Learner, a callback may replace a module.
        self._state = FixedState(task).tensors if undo else functools.partial(state_of, task)
        self._optimizers = {
            group: GroupOptimizer(weights, task.settings.train)
            for group, weights in task.trained.items()
        }
        self.gradients = {group: each.gradient for group, each in self._optimizers.items()}
        """Each group's flat gradient. It is free between steps, so `compute_update` may fill it."""
        self._backup: Weights = {}
        # A buffer may be built with infinities, as an attention mask is.
        buffers = task.modules.named_buffers(remove_duplicate=False)
        masks = {plain_name(name) for name, buffer in buffers if not all_finite(buffer)}
        self._unchecked = masks | task.late_buffers.keys()

    @property
    def learning_rate(self) -> float:
        """The schedule's rate for the next step."""
        return learning_rate(self._task.settings.train, self.steps)

    def is_finite(self) -> bool:
        """Whether the weights and the optimizers' state are free of NaN and infinity."""
        return all_finite(*self._checked_tensors().values())

    def fault_of(self, update: Update) -> str | None:
        """Say why an update from another process cannot be used, if it cannot."""
        if not self._has_right_shapes(update):
            return WRONG_SHAPE
        if not all_finite(*update.gradients.values(), *update.buffers.values()):
            return NOT_FINITE
        return None

    @torch.no_grad()
    def step(self, updates: Sequence[Update]) -> dict[str, float]:
        """Take one step, as if on the updates' batches joined. Returns each gradient's norm."""
        settings = self._task.settings.train
        norms = {
            group: self._optimizers[group].set_gradient(terms, settings.grad_norm_max)
            for group, terms in _averaging_terms(updates).items()
        }
        if not all(map(math.isfinite, norms.values())):
            raise NotFiniteError(f"the gradient of step {self.steps + 1} is not finite")
        with self._undone_unless_finite() if self._undo else contextlib.nullcontext():
            for group in norms:
                rate = self.learning_rate * self._task.rate_factor(group)
                self._optimizers[group].step(settings, rate)
            if any(update.buffers for update in updates):
                self._merge_buffers(updates)
            self._task.after_step()
        self.steps += 1
        if self._task.has("env_metrics"):
            totals = [each.metrics[ENV_STEPS] for each in updates if ENV_STEPS in each.metrics]
            self.env_steps += sum(int(metric.total) for metric in totals)
        return norms

    def optimizer_state(self) -> Weights:
        """Return the optimizers' own tensors, named `GROUP/NUMBER/NAME`."""
        return {
            f"{group}/{key}": tensor
            for group, optimizer in self._optimizers.items()
            for key, tensor in optimizer.state().items()
        }

    def load_optimizer_state(self, tensors: Mapping[str, torch.Tensor]) -> None:
        """Restore what `optimizer_state` returned. A group that `tensors` lacks starts afresh."""
        by_group: dict[str, Weights] = defaultdict(dict)
        for key, tensor in tensors.items():
            group, number, name = key.rsplit("/", 2)
            by_group[group][f"{number}/{name}"] = tensor
        for group, optimizer in self._optimizers.items():
            optimizer.load_state(by_group[group])

    def _has_right_shapes(self, update: Update) -> bool:
        if update.gradients.keys() != update.counts.keys():
            return False
        for key, gradient in update.gradients.items():
            own = self.gradients.get(group_of(key))
            if own is None or own.shape != gradient.shape or update.counts[key] <= 0:
                return False
        buffers = shared_buffers(self._task) if update.buffers else {}
        return all(
            name in buffers and buffers[name].shape == buffer.shape
            for name, buffer in update.buffers.items()
        )

    def _checked_tensors(self) -> Weights:
        weights = {k: v for k, v in self._state().items() if k not in self._unchecked}
        return prefixed("weights/", weights) | prefixed("optimizer/", self.optimizer_state())

    @contextlib.contextmanager
    def _undone_unless_finite(self) -> Iterator[None]:
        before = self._checked_tensors()
        if self._backup.keys() != before.keys():
            self._backup = {name: torch.empty_like(tensor) for name, tensor in before.items()}
        torch._foreach_copy_([self._backup[name] for name in before], list(before.values()))
        yield
        if not self.is_finite():
            for name, tensor in before.items():
                tensor.copy_(self._backup[name])
            # This also drops any state that the optimizer made in this step.
            self.load_optimizer_state(under("optimizer/", self._backup))
            raise NotFiniteError(f"step {self.steps + 1} would leave weights that are not finite")

    def _merge_buffers(self, updates: Sequence[Update]) -> None:
        """Average statistics, such as batch norm's, by count. A counter takes the highest value."""
        for name, buffer in shared_buffers(self._task).items():
            changed = [update for update in updates if name in update.buffers]
            if not changed:
                continue
            values = torch.stack([update.buffers[name].cpu() for update in changed])
            if buffer.is_floating_point():
                sizes = torch.tensor([max(update.counts.values(), default=1) for update in changed])
                shares = (sizes / sizes.sum()).to(values.dtype)
                buffer.copy_(torch.tensordot(shares, values, dims=1))
            else:
                buffer.copy_(values.amax(dim=0))


def _averaging_terms(updates: Sequence[Update]) -> dict[str, list[tuple[torch.Tensor, float]]]:
    """For each group, list its gradients with the factors that make their sum an average."""
    counts: dict[str, int] = defaultdict(int)
    for update in updates:
        for key, count in update.counts.items():
            counts[key] += count
    terms = defaultdict(list)
    for update in updates:
        for key, gradient in update.gradients.items():
            terms[group_of(key)].append((gradient, 1 / counts[key]))
    return terms
