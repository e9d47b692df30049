"""Models and losses as people write them, under the Learner and under the roles."""

import os
import subprocess
from contextlib import closing

import pytest
import torch
from torch import nn

from tests.support import faults
from tests.support.cast import Cast, newest, rounds
from tests.support.learning import Squares, run_of
from tests.support.processes import SCRIPTS
from tests.support.toy import Acting, Line
from utils.errors import InputError
from utils.iota.syn import Syn
from utils.iota.workers import Ack, Tst, Wrk
from utils.train.assembly import load_task_class
from utils.train.bundle import load_bundle
from utils.train.fitting import fit
from utils.train.loops import evaluate
from utils.train.run import Limits
from utils.train.seeds import use_deterministic_kernels
from utils.train.task import Loss, Shard
from utils.train.trials import smoke
from utils.train.weights import weights_of


class Compiled(Line):
    def build(self):
        return {"line": torch.compile(nn.Linear(3, 1), backend="eager")}


class Lazy(Line):
    def build(self):
        return {"line": nn.Sequential(nn.LazyLinear(4), nn.LazyBatchNorm1d(), nn.LazyLinear(1))}


class LazyActing(Acting):
    build = Lazy.build


class Centred(nn.Module):
    """It has a statistic that starts from the first batch, and caches that grow with the batch."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", None)
        self.register_buffer("stored_ones", None)
        self.register_buffer("ones", None, persistent=False)

    def forward(self, x):
        if self.mean is None:
            self.mean = x.mean(dim=0)
        if self.training:
            self.mean = 0.9 * self.mean + 0.1 * x.mean(dim=0)
        self.ones, self.stored_ones = torch.ones(len(x), 1), torch.ones(len(x), 1)
        return (x - self.mean) * self.ones * self.stored_ones


class FilledLater(Line):
    def build(self):
        return {"line": nn.Sequential(Centred(), nn.Linear(3, 1))}

    def batches(self, *arguments):
        return (batch[: 30 + int(batch[0, 0] > 0)] for batch in super().batches(*arguments))


MODELS = [Compiled, Lazy, LazyActing, FilledLater]


@pytest.mark.parametrize("task_class", MODELS)
def test_a_model_trains_resumes_and_loads_from_its_bundle(tmp_path, task_class):
    whole = run_of(tmp_path / "whole", task_class)
    first = evaluate(whole.task, "validation").value
    fit(whole, Limits(steps=20))
    for steps in 6, 20:
        best = fit(run := run_of(tmp_path, task_class), Limits(steps=steps))["best"]
    torch.testing.assert_close(weights_of(run.task), weights_of(whole.task))
    loaded = load_bundle(task_class, run.folder / "model.bundle")
    assert evaluate(loaded, "validation").value == best["score"] < first


@pytest.mark.parametrize("task_class", MODELS)
def test_a_model_trains_under_the_roles(tmp_path, task_class):
    with closing(Cast(tmp_path)) as cast:
        roles = [Syn, Ack, Tst] + [Wrk] * task_class.has_actors()
        syn, *workers = (cast(role, task_class, task_iota_test_interval=3) for role in roles)
        first = weights_of(syn.run.task)
        rounds(10, *workers, syn)
    assert (syn.version >= 9, newest(syn).counters.rejected) == (True, {})
    unchanged = [name for name, value in newest(syn).weights.items() if value.equal(first[name])]
    assert unchanged in ([], ["line.0.stored_ones"])


@pytest.mark.parametrize(("first", "second"), [(Compiled, Line), (Line, Compiled)])
def test_weights_move_between_a_compiled_model_and_a_plain_one(tmp_path, first, second):
    best = fit(run := run_of(tmp_path, first), Limits(steps=4))["best"]
    assert evaluate(load_bundle(second, run.folder), "validation").value == best["score"]
    assert fit(run_of(tmp_path, second), Limits(steps=5))["resumed_from"] == 4


def test_a_lazy_module_that_no_batch_reaches_is_named(tmp_path):
    class Unused(Line):
        def build(self):
            return super().build() | {"spare": nn.LazyLinear(1)}

    with pytest.raises(InputError, match=r"spare\.weight is lazy"):
        run_of(tmp_path, Unused)


def test_batch_norm_never_gets_a_last_batch_of_one(tmp_path):
    class Normed(Squares):
        def build(self):
            return {"net": nn.Sequential(nn.Linear(1, 4), nn.BatchNorm1d(4), nn.Linear(4, 1))}

    run = run_of(tmp_path, Normed)
    assert fit(run, Limits(epochs=2))["steps"] == 12
    for ranks in 1, 2, 4:
        shards = [Shard(rank, ranks) for rank in range(ranks)]
        sizes = [len(batch) for shard in shards for batch in run.task.batches("train", 0, shard, 0)]
        assert (sum(sizes), min(sizes) > 1) == (49, True)


def with_loss(terms):
    class Changed(Line):
        def loss(self, batch):
            return terms(super().loss(batch)["error"].total)

    return Changed


@pytest.mark.parametrize(
    "terms",
    [
        lambda total: {"error": Loss(total.detach(), 1)},
        lambda total: {"error": Loss(total.detach().requires_grad_(), 1)},
        lambda total: {"error": Loss(total.item(), 1)},
        lambda total: {"error": Loss(total, 1, groups=())},
        lambda total: {"sound": Loss(total, 1), "error": Loss(total.detach(), 1)},
    ],
    ids=["detached", "a new leaf", "a float", "only a metric", "one term of two"],
)
def test_a_loss_without_a_gradient_is_refused_and_fails_the_smoke_run(tmp_path, terms):
    with pytest.raises(InputError, match=r"error.* no gradient"):
        smoke(run_of(tmp_path, with_loss(terms)), 3)


def test_a_term_that_is_zero_or_a_metric_needs_no_gradient(tmp_path):
    task_class = with_loss(
        lambda total: {
            "error": Loss(total, 1),
            "nothing": Loss(torch.zeros(()), 1),
            "metric": Loss(total.detach(), 1, groups=()),
        }
    )
    assert fit(run_of(tmp_path, task_class), Limits(steps=5))["steps"] == 5


def test_cuda_gets_deterministic_kernels(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    try:
        use_deterministic_kernels()
        assert torch.are_deterministic_algorithms_enabled()
    finally:
        torch.use_deterministic_algorithms(False)
    assert (os.environ["CUBLAS_WORKSPACE_CONFIG"], torch.backends.cudnn.benchmark) == (
        ":4096:8",
        False,
    )


PRINTING = """
import sys
from tests.support.toy import Line

class Printing(Line):
    def loss(self, batch):
        print("." * 9000)
        print("." * 9000, file=sys.stderr)
        return super().loss(batch)
"""


@pytest.mark.parametrize("command", ["iota_train", "iota_run"])
@pytest.mark.slow
def test_a_task_that_prints_trains_on_when_the_reader_has_gone(tmp_path, command, request):
    (tmp_path / "printing.py").write_text(PRINTING)
    (tmp_path / "config.json").write_text("{}")
    line = f"{SCRIPTS / command} config.json --task=printing.py:Printing --steps=30 2>&1 | head -1"
    environment = os.environ | {"PYTHONPATH": str(request.config.rootpath)}
    subprocess.run(
        ["bash", "-o", "pipefail", "-c", line], cwd=tmp_path, env=environment, check=True
    )
    printing = load_task_class(f"{tmp_path}/printing.py:Printing")
    assert run_of(tmp_path / "runs", printing).check_stored().steps == 30


def test_a_run_that_may_only_be_read_is_evaluated(tmp_path, processes):
    fit(run_of(runs := tmp_path / "runs"), Limits(steps=1))
    subprocess.run(["chmod", "-R", "a-w", runs], check=True)
    before = sorted(runs.rglob("*"))
    arguments = "--task=tests.support.learning:Squares", "--evaluate", "--json"
    scored = processes.run("iota_train", *arguments, prelude=faults.bound_by_permissions)
    assert scored.json["test"]["examples"] == 54
    assert sorted(runs.rglob("*")) == before
    subprocess.run(["chmod", "-R", "u+w", runs], check=True)
