import csv
import json
import time

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from tests.support.learning import Diverging, Squares, StopAt, run_of
from tests.support.toy import Acting, Line
from utils.errors import InputError, NotFiniteError
from utils.files import temporary_beside
from utils.train.bundle import load_bundle
from utils.train.callbacks import EveryBatches, EveryEpochs
from utils.train.checkpoint import Checkpoint
from utils.train.fitting import fit
from utils.train.learner import Callback
from utils.train.loops import evaluate
from utils.train.run import Limits
from utils.train.task import Evaluation, Loss
from utils.train.trials import overfit, smoke
from utils.train.weights import weights_of

STEPS_IN_AN_EPOCH = 7


def curves(run):
    return EventAccumulator(str(run.tensorboard), {"scalars": 0, "histograms": 0}).Reload()


def table(run):
    with (run.folder / "metrics.csv").open(newline="", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if not row["name"].startswith("seconds/")]


class Diary(Callback):
    def __init__(self):
        self.events = []

    def __getattribute__(self, name):
        if name in vars(Callback) and not name.startswith("_"):
            return lambda learner, *_: self.events.append((name, learner.steps))
        return super().__getattribute__(name)


def test_callbacks_surround_epochs_and_batches(tmp_path):
    diary = Diary()
    fit(run_of(tmp_path, batch_size=25), Limits(epochs=1), [diary])
    assert diary.events == [
        ("on_start", 0),
        ("before_epoch", 0),
        ("before_batch", 0),
        ("after_batch", 1),
        ("before_batch", 1),
        ("after_batch", 2),
        ("after_validation", 2),
        ("after_epoch", 2),
        ("on_end", 2),
    ]


def test_actions_run_every_so_many_batches_or_epochs(tmp_path):
    steps, epochs = [], []
    callbacks = [
        EveryBatches(10, lambda learner: steps.append(learner.steps)),
        EveryEpochs(2, lambda learner: epochs.append(learner.epochs)),
    ]
    fit(run_of(tmp_path), Limits(epochs=5), callbacks)
    assert (steps, epochs) == ([10, 20, 30], [2, 4])


@pytest.mark.parametrize(
    ("limits", "outcome", "steps"),
    [
        (Limits(epochs=2), "finished", 2 * STEPS_IN_AN_EPOCH),
        (Limits(steps=9, epochs=2), "finished", 9),
        (Limits(), "enough", 20),
    ],
)
def test_the_first_limit_or_a_callback_ends_the_run(tmp_path, limits, outcome, steps):
    results = fit(run_of(tmp_path), limits, [StopAt(20)])
    assert (results["outcome"], results["steps"]) == (outcome, steps)
    assert json.loads((tmp_path / "squares/results.json").read_text()) == results


def test_minutes_limit_each_start(tmp_path):
    nap = EveryBatches(1, lambda _: time.sleep(0.3))
    first, second = (fit(run_of(tmp_path), Limits(minutes=0.005), [nap]) for _ in range(2))
    assert first["outcome"] == second["outcome"] == "out of time"
    assert second["resumed_from"] == first["steps"] <= 1


def test_the_run_equals_a_plain_pytorch_loop(tmp_path):
    keys = {"optimizer": "sgd", "grad_norm_max": 0.5, "batch_size": 49}
    run, plain = run_of(tmp_path, **keys), run_of(tmp_path, **keys).task
    fit(run, Limits(steps=10))
    optimizer = torch.optim.SGD(plain.modules.parameters(), lr=0.02, momentum=0.9)
    for _ in range(10):
        optimizer.zero_grad()
        (plain.loss(plain.collate(list(plain.examples("train"))))["error"].total / 49).backward()
        nn.utils.clip_grad_norm_(plain.modules.parameters(), 0.5)
        optimizer.step()
    torch.testing.assert_close(weights_of(run.task), weights_of(plain))


def test_accumulation_equals_the_large_batch(tmp_path):
    small = run_of(tmp_path / "a", batch_size=5, accumulation_step_count=3, optimizer="sgd")
    large = run_of(tmp_path / "b", batch_size=15, optimizer="sgd")
    assert fit(small, Limits(epochs=3))["steps"] == fit(large, Limits(epochs=3))["steps"] == 12
    torch.testing.assert_close(weights_of(small.task), weights_of(large.task))


def test_a_seed_decides_the_weights(tmp_path):
    hashes = [
        fit(run_of(tmp_path / str(n), seed=seed, noise=0.2), Limits(steps=9))["weights_sha256"]
        for n, seed in enumerate([1, 1, 2])
    ]
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.parametrize(
    ("task_class", "keys"),
    [
        (Squares, {"noise": 0.2, "validation_interval": 5, "learning_rate_period": 6}),
        (Squares, {"noise": 0.2, "accumulation_step_count": 2, "optimizer": "sgd"}),
        (Squares, {"noise": 0.2, "loader_workers": 2, "precision": "bfloat16"}),
        (Line, {"optimizer": "adamw", "weight_decay": 0.1}),
        (Acting, {}),
    ],
)
def test_a_run_in_pieces_equals_one_never_interrupted(tmp_path, task_class, keys):
    whole, keys = tmp_path / "whole", keys | {"log_interval": 1}
    expected = fit(unbroken := run_of(whole, task_class, **keys), Limits(steps=17))
    for step in 3, 4, 5, 7, 12, 0:
        run = run_of(tmp_path, task_class, **keys)
        results = fit(run, Limits(steps=17), [StopAt(step)])
    assert results["resumed_from"] == 12
    for name in "weights_sha256", "best", "epochs":
        assert results[name] == expected[name]
    assert table(run) == table(unbroken)


def test_after_a_crash_curves_do_not_fold_back(tmp_path):
    crash = EveryBatches(12, lambda _: 1 / 0)
    fit(run_of(tmp_path, log_interval=1), Limits(steps=4))
    with pytest.raises(ZeroDivisionError):
        fit(run_of(tmp_path, log_interval=1), Limits(), [crash])
    run = run_of(tmp_path, log_interval=1)
    assert fit(run, Limits(steps=15))["resumed_from"] == 5
    assert [point.step for point in curves(run).Scalars("train/error")] == [*range(1, 16)]
    assert [int(r["step"]) for r in table(run) if r["name"] == "train/error"] == [*range(1, 16)]
    assert [point.step for point in curves(run).Histograms("weights/net.0.weight")] == [4, 15]


def test_a_changed_batch_size_goes_on_from_the_same_example(tmp_path):
    seen = []

    class Watched(Squares):
        def loss(self, batch):
            seen.extend(batch[:, 0].tolist() * self.modules.training)
            return super().loss(batch)

    fit(run_of(tmp_path, Watched), Limits(steps=3))
    assert fit(run_of(tmp_path, Watched, batch_size=4), Limits(epochs=1))["steps"] == 3 + 7
    assert len(seen) == len(set(seen)) == 49


def test_metrics_are_weighted_by_count(tmp_path):
    run = run_of(tmp_path, learning_rate=0, log_interval=STEPS_IN_AN_EPOCH)
    figures = fit(run, Limits(epochs=1))["figures"]
    for split in "train", "validation":
        term = run.task.loss(run.task.collate(list(run.task.examples(split))))["error"]
        assert figures[f"{split}/error"] == pytest.approx(term.total.item() / term.count)


def test_data_time_is_apart_from_compute_time(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("utils.timers.time.perf_counter", lambda: clock[0])

    class Timed(Squares):
        def collate(self, examples):
            clock[0] += 1
            return super().collate(examples)

        def loss(self, batch):
            clock[0] += 100
            return super().loss(batch)

    seconds = fit(run_of(tmp_path, Timed, accumulation_step_count=2), Limits(steps=2))["seconds"]
    assert seconds == {"data": 4, "compute": 400, "validation": 101, "saving": 0}


class Scripted(Squares):
    """Validation is best at step 6. The test split must never be asked."""

    def evaluate(self, split):
        assert split == "validation"
        return Evaluation({"height": -abs(self.step - 6)}, "height")


def tell_the_step(learner):
    learner.task.step = learner.steps


def test_the_best_is_by_validation_and_patience_ends_the_run(tmp_path):
    keys = {"validation_interval": 2, "validation_epochs": 0, "patience": 3}
    for limits in Limits(steps=7), Limits(steps=9), Limits(), Limits():
        run = run_of(tmp_path, Scripted, **keys)
        results = fit(run, limits, [EveryBatches(1, tell_the_step)])
    assert (results["outcome"], results["steps"]) == ("out of patience", 12)
    assert results["best"] == {"name": "height", "score": 0, "step": 6}
    short = run_of(tmp_path / "short")
    fit(short, Limits(steps=6))
    for best in run.checkpoints.paths("best")[0], run.folder / "model.bundle":
        torch.testing.assert_close(Checkpoint.read(best).weights, weights_of(short.task))


def test_a_new_score_is_not_compared_with_the_old_one(tmp_path):
    class Rescored(Squares):
        score = "examples"

    assert fit(run_of(tmp_path), Limits(epochs=1))["best"]["score"] < 5
    results = fit(run_of(tmp_path, Rescored, patience=1), Limits(epochs=9))
    assert (results["best"]["name"], results["epochs"]) == ("examples", 3)


def test_with_no_validation_the_latest_weights_are_bundled(tmp_path):
    run = run_of(tmp_path, validation_share=0)
    assert fit(run, Limits(epochs=2))["best"] == {}
    assert Checkpoint.read(run.folder / "model.bundle").steps == 14


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_a_loss_that_is_not_finite_leaves_the_last_good_checkpoint(tmp_path, precision):
    run = run_of(tmp_path, Diverging, checkpoint_seconds=1e-9, precision=precision)
    with pytest.raises(NotFiniteError, match="loss of step 11"):
        fit(run, Limits())
    assert fit(run_of(tmp_path), Limits(steps=12))["resumed_from"] == 10


def test_weights_that_overflow_are_never_saved(tmp_path):
    fit(run_of(tmp_path), Limits(steps=3))
    spoil = EveryBatches(1, lambda learner: learner.task.modules.net[0].bias.data.fill_(torch.inf))
    with pytest.raises(NotFiniteError, match="weights of step 4"):
        fit(run_of(tmp_path), Limits(), [spoil])
    assert run_of(tmp_path).check_stored().steps == 3


def test_a_damaged_checkpoint_falls_back_and_says_so(tmp_path, said):
    expected = fit(run_of(tmp_path / "whole"), Limits(steps=12))
    for steps in 4, 5:
        fit(run := run_of(tmp_path), Limits(steps=steps))
    newest = run.checkpoints.paths("latest")[0]
    newest.write_bytes(newest.read_bytes()[:-9])
    results = fit(run_of(tmp_path), Limits(steps=12))
    assert (results["resumed_from"], results["weights_sha256"]) == (4, expected["weights_sha256"])
    assert any(newest.name in line and "falling back" in line for line in said)


def test_half_a_checkpoint_is_swept_away(tmp_path):
    fit(run := run_of(tmp_path), Limits(steps=1))
    (half := temporary_beside(run.checkpoints.paths("latest")[0])).touch()
    fit(run, Limits(steps=2))
    assert not half.exists()


def test_a_changed_fixed_key_is_refused_and_fresh_moves_the_run_aside(tmp_path):
    fit(run_of(tmp_path), Limits(steps=2))
    with pytest.raises(InputError, match="task_optimizer"):
        fit(run_of(tmp_path, optimizer="sgd"), Limits(steps=3))
    assert fit(run_of(tmp_path, optimizer="sgd"), Limits(steps=3), fresh=True)["resumed_from"] == 0
    (old,) = tmp_path.glob("squares-*")
    assert Checkpoint.read(old / "model.bundle").steps == 2


class Duel(Line):
    """A maker must reach 3, through a frozen encoder. A critic pulls the same number to -3."""

    def build(self):
        encoder = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Dropout(0.5))
        return {"encoder": encoder, "maker": nn.Linear(3, 1), "critic": nn.Linear(1, 1)}

    def groups(self):
        return {name: list(self.modules[name].parameters()) for name in ("maker", "critic")}

    def loss(self, batch):
        made = self.modules["maker"](self.modules["encoder"](batch))
        judged = self.modules["critic"](made) + made
        return {
            "make": Loss((made - 3).square().sum(), len(batch), groups=["maker"]),
            "judge": Loss((judged + 3).square().sum(), len(batch), self.settings.scale, ["critic"]),
        }


def test_two_optimizers_do_not_leak_and_a_frozen_module_stays(tmp_path):
    runs = [run_of(tmp_path / str(scale), Duel, scale=scale) for scale in (1, 1000, 0)]
    first = weights_of(runs[0].task)
    for run in runs:
        fit(run, Limits(steps=12))
    calm, fierce, idle = (weights_of(run.task) for run in runs)
    for name, weight in first.items():
        assert weight.equal(calm[name]) == name.startswith("encoder")
        assert weight.equal(idle[name]) != name.startswith("maker")
        assert calm[name].equal(fierce[name]) or name.startswith("critic")


@pytest.mark.parametrize("interval", [0, 1])
def test_a_task_with_rollouts_learns_from_them(tmp_path, interval):
    results = fit(run_of(tmp_path, Acting, rollout_interval=interval), Limits(steps=150))
    assert results["best"]["score"] < 0.01
    assert results["figures"]["rollouts/made"] == 150 + interval


class OnlyActing(Acting):
    """Pays no heed to the split."""

    def batches(self, split, seed, shard, position):
        return super().batches("train", seed, shard, position)

    def predict(self, batch):
        return self.modules["line"](batch)


def test_nothing_but_training_waits_for_rollouts(tmp_path):
    assert smoke(run_of(tmp_path, OnlyActing, rollout_interval=0), 3)["steps"] == 3
    run = run_of(tmp_path, OnlyActing)
    assert fit(run, Limits(steps=3))["best"] == {}
    with pytest.raises(InputError, match="waits for rollouts"):
        evaluate(load_bundle(OnlyActing, run.folder), "test")


def test_overfitting_one_batch_leaves_the_run_alone(tmp_path):
    results = overfit(run_of(tmp_path, batch_size=2), 200)
    assert results["last"]["error"] < results["first"]["error"] / 1000
    assert not (tmp_path / "squares/checkpoints").exists()


def test_a_smoke_run_finds_a_bug_in_predict_and_leaves_the_run_alone(tmp_path):
    class Broken(Squares):
        def predict(self, batch):
            raise RuntimeError("a bug")

    assert smoke(run_of(tmp_path, batch_size=1), 3)["figures"]["validation/examples"] == 2
    with pytest.raises(RuntimeError, match="a bug"):
        smoke(run_of(tmp_path, Broken), 3)
    assert not (tmp_path / "squares/checkpoints").exists()
