"""Every embedder and every torso, in the Task that trains them."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from prooftrace.learn import lm
from prooftrace.learn.examples import attempt_of
from prooftrace.learn.lm import LmTask
from prooftrace.learn.replay import ImitationBatch
from prooftrace.models.prover import ProofContext, Prover
from prooftrace.models.transcript import pointers_of, token_count
from prooftrace.problems.state import ProofState
from prooftrace.search.best_first import best_first
from prooftrace.search.contract import Budget
from tests.support.toy import make_run
from utils.errors import InputError
from utils.iota.loop import run_serially
from utils.signals import StopSignals
from utils.train.assembly import inference
from utils.train.optimization.stepper import Stepper
from utils.train.optimization.update import compute_update
from utils.train.run import Limits
from utils.train.settings import RunSettings

EXAMPLE = Path(__file__).parents[3] / "examples/own_model.py"
MODELS = [
    ("features", "mlp"),
    ("evidence", "mlp"),
    ("features", "lstm"),
    ("treelstm", "mlp"),
    ("treelstm", "lstm"),
    ("treelstm", "transformer"),
    ("treelstm", "universal"),
    (f"{EXAMPLE}:Gated", f"{EXAMPLE}:Gru"),
]
READERS = MODELS[2:]


@pytest.fixture
def make(tmp_path, config):
    def make(model, task_class=LmTask, **more):
        shape = dict(zip(("prooftrace_embedder", "prooftrace_torso"), model, strict=True))
        small = {"prooftrace_torso_size": 16, "prooftrace_lm_learning_rate_period": 0}
        return make_run(tmp_path, task_class, **config | shape | small | more)

    return make


def each(models):
    return pytest.mark.parametrize(
        "model", models, ids=lambda model: "-".join(name.rpartition(":")[2] for name in model)
    )


def problem_of(task, number=0):
    return task.problems[task.problems.names("train", 16)[number]]


def attempts_of(task, *mistakes):
    generator = np.random.default_rng(0)
    return [
        attempt_of(problem_of(task, number), task.prover, generator, mistakes=count)
        for number, count in enumerate(mistakes)
    ]


def joined(attempts):
    return ImitationBatch.of(
        [(attempt, np.arange(len(attempt.states.steps))) for attempt in attempts]
    )


@each(MODELS)
def test_a_model_overfits_a_small_batch(make, model):
    task = make(model, prooftrace_lm_learning_rate=0.01).task
    batch, stepper = joined(attempts_of(task, 0)), Stepper(task)
    if model in READERS:  # With nothing in the descriptions, the pointer heads must do it alone.
        batch.states.features[:] = 0
    first = task.loss(batch)
    for _ in range(60):
        stepper.step([compute_update(task, batch)])
    with inference(task):
        last = task.loss(batch)
    assert first["accuracy"].total < last["accuracy"].total == len(batch.steps_left)
    assert last["step_loss"].total < first["step_loss"].total / 10


@each(MODELS)
def test_a_model_trains_under_iota(make, model, monkeypatch):
    monkeypatch.setattr(lm, "_FIRST_STATES", 20)
    run = make(model, prooftrace_eval_problem_count=1, prooftrace_lm_batch_size=32)
    before = {name: weight.clone() for name, weight in run.task.modules.state_dict().items()}
    run_serially(run, ["wrk", "ack", "tst"], Limits(None, 2), StopSignals())
    assert run.directory.status().version == 2
    after = run.task.modules.state_dict()
    assert [name for name in before if torch.equal(before[name], after[name])] == []


def test_attempts_between_updates_do_not_leave_the_model_in_eval_mode(make):
    """Dropout would be off, and cuDNN has no backward pass for an LSTM in that mode."""
    task = make(("evidence", "lstm")).task
    for _ in range(2):
        compute_update(
            task, ImitationBatch.whole(task.attempt(problem_of(task), np.random.default_rng(0)))
        )
        assert all(module.training for module in task.modules.modules())


@each(READERS)
def test_padding_and_neighbours_change_neither_loss_nor_gradient(make, model):
    task = make(model).task
    attempts = attempts_of(task, 0, 20)
    assert len(attempts[0].transcript.steps) != len(attempts[1].transcript.steps)

    def loss_and_gradient(batch):
        total = sum(term.total * term.coefficient for term in task.loss(batch).values())
        parts = torch.autograd.grad(total, task.trained["all"])
        return torch.cat([total[None], *(part.flatten() for part in parts)])

    together = joined(attempts)
    padding = ~(together.states.right | together.states.wrong)
    assert padding.any()
    together.states.features[padding], together.states.pointers[padding] = 255, 3
    apart = sum(loss_and_gradient(ImitationBatch.whole(attempt)) for attempt in attempts)
    assert torch.allclose(loss_and_gradient(together), apart, rtol=1e-3, atol=1e-4)


class Rescaled(Prover):
    def forward(self, *inputs):
        scores, values = super().forward(*inputs)
        return 3 * scores.tanh(), values + 1


class OwnForward(LmTask):
    def make_prover(self):
        return Rescaled(self.settings.model, self.vocabulary)


class OwnModules(LmTask):
    def build(self):
        modules = super().build()
        self.prover.torso[1] = nn.Tanh()
        for part in filter(None, (self.prover.embedder, self.prover.reader)):
            part.register_forward_hook(lambda _, __, output: -output)
        return modules


@pytest.mark.parametrize(
    ("model", "task_class"),
    [
        *((model, LmTask) for model in MODELS),
        *((model, own) for model in (MODELS[1], MODELS[4]) for own in (OwnForward, OwnModules)),
    ],
)
def test_a_search_step_by_step_scores_as_training_does_at_once(
    make, model, task_class, monkeypatch
):
    monkeypatch.setattr("prooftrace.models.incremental.FAVOURITES", 10_000)
    task = make(model, task_class, prooftrace_lm_average_decay=0.9).task
    problem, prover = problem_of(task), task.prover
    state = ProofState(problem)
    follower, seen = task.actor.follow(state), []
    for taken, step in enumerate(problem.proof):
        if taken % 3 != 1:  # A follower may have several steps to catch up on.
            judgement, numbers = follower.judge([follower])[0], state.open()
            assert follower() == pytest.approx(judgement.scores, abs=1e-5)
            pointers = pointers_of(problem, [state.candidates[number].step for number in numbers])
            seen.append((taken, follower.describe(numbers), pointers, judgement))
        state.apply(step)
    derived = problem.replay(problem.proof)
    transcripts = (
        [prover.reader.transcript(problem, problem.proof, derived)] if prover.reader else []
    )
    for taken, described, pointers, judgement in seen:
        length = np.array([token_count(problem, taken)])
        context = transcripts and ProofContext(transcripts, np.array([0]), length, pointers[None])
        scores, value = prover(described[None], torch.ones(1, len(pointers), dtype=bool), context)
        assert judgement.scores == pytest.approx(scores[0].detach().numpy(), abs=1e-4)
        assert judgement.value == pytest.approx(value.sigmoid().item(), abs=1e-4)


def test_weights_that_the_running_average_lacks_are_refused(make):
    class Deeper(LmTask):
        def build(self):
            modules = super().build()
            self.prover.torso.append(nn.LayerNorm(self.settings.model.hidden_size))
            return modules

    task = make(MODELS[0], Deeper, prooftrace_lm_average_decay=0.9).task
    with pytest.raises(InputError, match="change the network in make_prover"):
        task.search(problem_of(task), seed=0)


@each(READERS)
def test_a_search_reads_each_token_once(make, model):
    task = make(model).task
    problem, read = problem_of(task), []
    task.prover.reader.torso.register_forward_pre_hook(lambda _, given: read.append(given[0]))
    result = best_first(problem, task.prover.follow, Budget(len(problem.proof)))
    lengths = [tokens.shape[1] for tokens in read]
    assert lengths == [token_count(problem, 0)] + [1] * (result.steps - 1)


@each([MODELS[1], *MODELS[-3:]])
def test_forks_go_their_own_ways_and_are_judged_together(make, model):
    task = make(model).task
    problem = problem_of(task, 3)

    def advance(state, follower, places):
        for place in places:
            state.apply(state.candidates[state.open()[np.argsort(-follower())[place]]].step)
        return follower

    state = ProofState(problem)
    follower = advance(state, task.prover.follow(state), [0] * 5)
    twin = state.fork()
    forks = [advance(twin, follower.fork(twin), [2] * 9), advance(state, follower, [1] * 9)]
    for place, judgement in zip((2, 1), follower.judge(forks), strict=True):
        state = ProofState(problem)
        alone = advance(state, task.prover.follow(state), [0] * 5 + [place] * 9)
        (expected,) = alone.judge([alone])
        assert judgement.scores == pytest.approx(expected.scores, abs=1e-4)
        assert judgement.value == pytest.approx(expected.value, abs=1e-4)


def test_no_candidate_keeps_an_old_score_for_long(make):
    task = make(MODELS[0]).task
    state = ProofState(problem_of(task))
    follower = task.prover.follow(state)
    while len(state.open()) < 1000:
        state.apply(state.candidates[state.open()[follower().argmax()]].step)
    described = follower.describe(state.open())[None]
    scores, _ = task.prover(described, torch.ones(described.shape[:2], dtype=bool))
    fresh = scores[0].detach().numpy()
    assert follower() != pytest.approx(fresh, abs=1e-5)
    for _ in range(len(fresh) // 16 + 1):
        follower()
    assert follower() == pytest.approx(fresh, abs=1e-5)


@each(MODELS[-3:-1])
def test_a_model_learns_and_searches_in_mixed_precision(make, model):
    task = make(model, precision="bfloat16").task
    assert compute_update(task, joined(attempts_of(task, 0))).gradients["all/example"].any()
    with inference(task):
        follower = task.prover.follow(ProofState(problem_of(task)))
        assert np.isfinite(follower()).all()
        assert 0 < follower.judge([follower])[0].value < 1


def test_a_model_searches_a_corpus_whose_constants_it_never_saw(make, problems):
    task = make(("treelstm", "transformer")).task
    assert "real_add" not in task.vocabulary
    assert task.search(problems["REAL_ADD_AC/1"], seed=0).steps > 8


def test_the_large_config_asks_for_one_gpu():
    large = json.loads((Path(__file__).parents[3] / "configs/gpu.json").read_text())
    run = RunSettings(**{key: value for key, value in large.items() if key.endswith("device")})
    assert [role for role in ("syn", "ack", "wrk", "tst") if run.device_of(role) != "cpu"] == [
        "ack"
    ]


def test_the_large_config_takes_a_step_on_a_cpu(tmp_path, config):
    large = json.loads((Path(__file__).parents[3] / "configs/gpu.json").read_text())
    here = {"device": "cpu", "run_dir": str(tmp_path), "prooftrace_sequence_length": 16}
    task = make_run(tmp_path, LmTask, **config | large | here).task
    assert sum(weight.numel() for weight in task.trained["all"]) > 5_000_000
    assert Stepper(task).step([compute_update(task, joined(attempts_of(task, 0)))])["all"] > 0
