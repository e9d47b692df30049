import pytest
import torch
from torch import nn
from torch.optim import SGD, Adam, AdamW
from torch.optim.lr_scheduler import CosineAnnealingWarmRestarts, MultiStepLR, OneCycleLR

from tests.support.learning import Squares, run_of
from tests.support.toy import Line
from utils.errors import InputError, NotFiniteError
from utils.train.callbacks import EveryBatches
from utils.train.fitting import fit
from utils.train.optimization.optimizer import GroupOptimizer
from utils.train.optimization.stepper import Stepper
from utils.train.optimization.update import compute_update
from utils.train.run import Limits
from utils.train.settings import TrainSettings
from utils.train.task import Loss
from utils.train.weights import weights_of

DATA = torch.linspace(-1, 1, 12)[:, None]


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("adam", lambda weights: Adam(weights, 0.02, (0.5, 0.999), weight_decay=0.1)),
        ("adamw", lambda weights: AdamW(weights, 0.02, (0.5, 0.999), weight_decay=0.1)),
        ("sgd", lambda weights: SGD(weights, 0.02, momentum=0.5, weight_decay=0.1)),
    ],
)
def test_each_optimizer_equals_torchs(tmp_path, name, make):
    keys = {"optimizer": name, "momentum": 0.5, "weight_decay": 0.1, "grad_norm_max": 0}
    task, plain = (run_of(tmp_path, **keys).task for _ in range(2))
    stepper, optimizer = Stepper(task), make(plain.modules.parameters())
    for _ in range(5):
        stepper.step([compute_update(task, DATA)])
        optimizer.zero_grad()
        (plain.loss(DATA)["error"].total / len(DATA)).backward()
        optimizer.step()
    torch.testing.assert_close(weights_of(task), weights_of(plain))


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_every_weight_moves_whatever_its_type(optimizer, dtype):
    weight = nn.Parameter(torch.zeros(103, dtype=dtype))
    group = GroupOptimizer([weight], TrainSettings(optimizer=optimizer))
    with torch.no_grad():
        group.set_gradient([(group.gradient.fill_(4), 0.25)], norm_max=0)
        group.step(TrainSettings(optimizer=optimizer), learning_rate=0.5)
    assert weight.tolist() == pytest.approx([-0.5] * 103, abs=0.01)


def test_a_sparse_embedding_gets_its_gradient(tmp_path):
    class Looking(Line):
        def build(self):
            return {"table": nn.Embedding(3, 1, sparse=True)}

        def loss(self, batch):
            return {"sum": Loss(self.modules["table"](batch).sum(), len(batch))}

    update = compute_update(run_of(tmp_path, Looking).task, torch.tensor([2, 0, 2]))
    assert update.gradients["all/example"].tolist() == [1, 0, 2]


class Slope(Line):
    """The gradient is always 1, so plain SGD moves the bias by exactly the rate."""

    def loss(self, batch):
        return {"slope": Loss(self.modules["line"].bias.sum(), 1)}


@pytest.mark.parametrize(
    ("keys", "make"),
    [
        (
            {"learning_rate_schedule": "one_cycle", "learning_rate_period": 20},
            lambda optimizer: OneCycleLR(optimizer, 0.05, total_steps=20, cycle_momentum=False),
        ),
        (
            {"learning_rate_milestones": [3, 11], "learning_rate_decay": 0.5},
            lambda optimizer: MultiStepLR(optimizer, [3, 11], 0.5),
        ),
        ({"learning_rate_period": 6}, lambda optimizer: CosineAnnealingWarmRestarts(optimizer, 6)),
    ],
)
def test_each_schedule_moves_the_weights_as_torchs_would(tmp_path, keys, make):
    run = run_of(tmp_path, Slope, optimizer="sgd", momentum=0, **keys)
    bias = run.task.modules["line"].bias
    places = [bias.item()]
    fit(run, Limits(steps=20), [EveryBatches(1, lambda _: places.append(bias.item()))])
    optimizer, rates = SGD([torch.zeros(1)], 0.05), []
    schedule = make(optimizer)
    for _ in range(20):
        rates += schedule.get_last_lr()
        optimizer.step()
        schedule.step()
    assert (-torch.tensor(places).diff()).tolist() == pytest.approx(rates, abs=1e-6)


def test_one_cycle_needs_a_length(tmp_path):
    with pytest.raises(InputError, match="one_cycle needs a learning_rate_period"):
        run_of(tmp_path, learning_rate_schedule="one_cycle")


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_computes_in_it_and_still_learns(tmp_path, precision):
    run, types = run_of(tmp_path, precision=precision), set()
    run.task.modules["net"].register_forward_hook(lambda _, __, out: types.add(out.dtype))
    assert fit(run, Limits(epochs=20))["best"]["score"] < 0.01
    assert types == {getattr(torch, precision)}
    assert {weight.dtype for weight in weights_of(run.task).values()} == {torch.float32}


@pytest.mark.parametrize("size", [1e-8, 1, 1e3])
def test_float16_gradients_neither_vanish_nor_overflow(tmp_path, size):
    class Sized(Squares):
        def loss(self, batch):
            return {"error": Loss(super().loss(batch)["error"].total, len(batch), size)}

    half, full = (
        compute_update(run_of(tmp_path, Sized, precision=precision).task, DATA).gradients
        for precision in ("float16", "float32")
    )
    torch.testing.assert_close(half, full, rtol=0.05, atol=0.05 * size)


def test_a_finite_gradient_that_overflows_the_optimizer_is_undone(tmp_path):
    task = run_of(tmp_path, grad_norm_max=0).task
    stepper, update, before = Stepper(task), compute_update(task, DATA), weights_of(task)
    update.gradients["all/example"].fill_(1e30)
    with pytest.raises(NotFiniteError, match="would leave"):
        stepper.step([update])
    torch.testing.assert_close(weights_of(task), before, rtol=0, atol=0)
    assert not any(tensor.any() for tensor in stepper.optimizer_state().values())


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_weight_with_another_layout_trains_like_any(tmp_path, optimizer):
    class Transposed(Line):
        def build(self):
            self.twisted = self.settings.run.seed == 1
            weight = torch.arange(6.0).view(2, 3)
            layer = torch.nn.Linear(3, 2, bias=False)
            layer.weight.data = weight.t().contiguous().t() if self.twisted else weight
            return {"line": layer}

    tasks = [run_of(tmp_path, Transposed, seed=seed, optimizer=optimizer).task for seed in (0, 1)]
    for task in tasks:
        Stepper(task).step([compute_update(task, DATA.view(4, 3))])
    torch.testing.assert_close(*map(weights_of, tasks))


def test_a_task_can_keep_an_average_of_its_weights(tmp_path):
    class Averaged(Slope):
        def build(self):
            return super().build() | {"shadow": torch.nn.Linear(3, 1).requires_grad_(False)}

        def after_step(self):
            self.modules["shadow"].bias.lerp_(self.modules["line"].bias, 0.5)

    task = run_of(tmp_path, Averaged).task
    before = weights_of(task)["shadow.bias"]
    Stepper(task).step([compute_update(task, None)])
    after = weights_of(task)
    torch.testing.assert_close(after["shadow.bias"], (before + after["line.bias"]) / 2)
