import copy

import pytest
import torch
from torch import nn

from tests.support.toy import Line, make_run
from utils.errors import InputError, NotFiniteError
from utils.train.fitting import fit
from utils.train.optimization.schedules import learning_rate
from utils.train.optimization.stepper import Stepper
from utils.train.optimization.update import compute_update
from utils.train.run import Limits
from utils.train.settings import TrainSettings
from utils.train.task import Loss
from utils.train.weights import weights_of

DATA = torch.randn(12, 3, generator=torch.Generator().manual_seed(0))


class TwoCounts(Line):
    """One term for each example, and one for each positive input."""

    unit = "input"

    def loss(self, batch):
        positive = batch > 0
        sizes = (self.modules["line"].weight * batch).square()[positive]
        extra = Loss(sizes.sum(), int(positive.sum()), weight=0.3, unit=self.unit)
        return {**super().loss(batch), "size": extra}


class Rivals(Line):
    def build(self):
        return {name: nn.Linear(3, 3) for name in ("frozen", "maker", "critic")} | {
            "norm": nn.BatchNorm1d(3, affine=False)
        }

    def groups(self):
        return {name: list(self.modules[name].parameters()) for name in ("maker", "critic")}

    def loss(self, batch):
        made = self.modules["maker"](self.modules["norm"](self.modules["frozen"](batch)))
        verdict = self.modules["critic"](made).square().sum()
        return {
            "fool": Loss(-verdict, len(batch), groups=["maker"]),
            "judge": Loss(verdict, len(batch), groups=["critic"]),
            "watch": Loss(100 * verdict, len(batch), groups=()),
        }


def flat(tensors):
    return torch.cat([tensor.reshape(-1) for tensor in tensors])


def test_steps_on_unequal_parts_equal_plain_pytorch_on_the_joined_batch(tmp_path):
    task, plain = (make_run(tmp_path, TwoCounts, task_grad_norm_max=2).task for _ in range(2))
    stepper, optimizer = Stepper(task), torch.optim.Adam(plain.modules.parameters(), lr=0.05)
    for _ in range(5):
        norms = stepper.step([compute_update(task, part) for part in DATA.split([2, 7, 3])])
        optimizer.zero_grad()
        sum(term.weight * term.total / term.count for term in plain.loss(DATA).values()).backward()
        norm = nn.utils.clip_grad_norm_(plain.modules.parameters(), 2)
        optimizer.step()
        assert norms["all"] == pytest.approx(float(norm), rel=1e-5)
    torch.testing.assert_close(weights_of(task), weights_of(plain))


def test_a_gradient_in_the_steppers_own_tensor_gives_the_same_step(tmp_path):
    tasks = [make_run(tmp_path, TwoCounts, task_optimizer="sgd").task for _ in range(2)]
    for task, lend in zip(tasks, (False, True), strict=True):
        stepper = Stepper(task)
        other = compute_update(task, DATA[:5])
        stepper.step([other, compute_update(task, DATA, into=stepper.gradients if lend else None)])
    torch.testing.assert_close(*map(weights_of, tasks))


def test_terms_that_count_different_things_must_say_so(tmp_path):
    task = make_run(tmp_path, TwoCounts).task
    task.unit = "example"
    with pytest.raises(InputError, match="error, size count different things"):
        compute_update(task, DATA)


def test_each_group_gets_its_own_terms_and_a_frozen_module_stays(tmp_path):
    task = make_run(tmp_path, Rivals).task
    before, update = weights_of(task), compute_update(task, DATA)
    for group, name in (("maker", "fool"), ("critic", "judge")):
        expected = torch.autograd.grad(task.loss(DATA)[name].total, task.groups()[group])
        torch.testing.assert_close(update.gradients[f"{group}/example"], flat(expected))
    Stepper(task).step([update])
    changed = {
        key.split(".")[0] for key, old in before.items() if not old.equal(weights_of(task)[key])
    }
    assert changed == {"maker", "critic", "norm"}


def test_buffers_that_workers_changed_are_averaged_by_count(tmp_path):
    owner, first, second, joined = (make_run(tmp_path, Rivals).task for _ in range(4))
    Stepper(owner).step([compute_update(first, DATA[:3]), compute_update(second, DATA[3:])])
    compute_update(joined, DATA)
    torch.testing.assert_close(
        owner.modules["norm"].running_mean, joined.modules["norm"].running_mean
    )


@pytest.mark.parametrize("steps_before", [0, 2])
def test_a_step_that_is_not_finite_is_undone(tmp_path, steps_before):
    task = make_run(tmp_path).task
    stepper, poisoned = Stepper(task), compute_update(task, DATA)
    for _ in range(steps_before):
        stepper.step([compute_update(task, DATA)])
    before = copy.deepcopy((weights_of(task), stepper.optimizer_state(), stepper.steps))
    poisoned.gradients["all/example"][0] = torch.nan
    with pytest.raises(NotFiniteError):
        stepper.step([poisoned])
    after = weights_of(task), stepper.optimizer_state(), stepper.steps
    torch.testing.assert_close(after, before, rtol=0, atol=0)


def test_the_rate_ramps_up_then_falls_in_ever_lower_cosine_periods():
    settings = TrainSettings(
        learning_rate=8,
        learning_rate_ramp_up=2,
        learning_rate_period=2,
        learning_rate_annealing=0.5,
    )
    assert [learning_rate(settings, step) for step in range(6)] == pytest.approx([4, 8, 8, 4, 4, 2])


def test_the_stepper_follows_the_schedule(tmp_path):
    task = make_run(tmp_path, task_learning_rate_ramp_up=10).task
    before = flat(weights_of(task).values())
    Stepper(task).step([compute_update(task, DATA)])
    moved = (flat(weights_of(task).values()) - before).abs()
    assert moved.tolist() == pytest.approx([0.005] * 4, rel=1e-3)  # Adam's first step is the rate.


def test_a_mask_of_minus_infinity_is_no_divergence(tmp_path):
    class Masked(Line):
        def build(self):
            modules = super().build()
            modules["line"].register_buffer("mask", torch.full((3, 3), -torch.inf).triu(1))
            return modules

    run = make_run(tmp_path, Masked)
    assert Stepper(run.task).step([compute_update(run.task, DATA)])["all"] > 0
    assert fit(run, Limits(steps=2))["outcome"] == "finished"


class Recurrent(Line):
    def build(self):
        frozen = nn.Sequential(nn.Dropout(), nn.LSTM(3, 3)).requires_grad_(False)
        return {**super().build(), "frozen": frozen}


def test_a_frozen_lstm_stays_in_the_mode_in_which_cudnn_passes_gradients_through_it(tmp_path):
    compute_update(task := make_run(tmp_path, Recurrent).task, DATA)
    assert [part.training for part in task.modules["frozen"]] == [False, True]


@pytest.mark.parametrize("device", ["cuda:01", "cuda:200"])
def test_a_device_that_torch_would_misread_is_refused(tmp_path, device):
    with pytest.raises(InputError, match="device"):
        make_run(tmp_path, device=device)
