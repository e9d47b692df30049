import json

import numpy as np
import pytest
import torch

from prooftrace.learn.lm import LmTask
from prooftrace.learn.ppo import ProverPpoTask
from prooftrace.learn.ppo_attempts import play_out
from prooftrace.learn.settings import SHIPPED
from prooftrace.problems.state import ProofState
from tests.support.toy import make_run
from utils.train.assembly import inference
from utils.train.learner import Learner
from utils.train.optimization.update import compute_update
from utils.train.run import Limits

AS_SHIPPED = {"prooftrace_embedder": "evidence", "prooftrace_hidden_size": 128}


def started(folder, task_class=ProverPpoTask, **keys):
    run = make_run(folder, task_class, **keys)
    run.check_before_starting()
    return run


@pytest.fixture
def shipped(tmp_path, config):
    return started(tmp_path, **config | AS_SHIPPED, prooftrace_load_dir=str(SHIPPED)).task


def played(task, budget, **settings):
    state = ProofState(task.problems[task.problems.names("train", 16)[0]])
    settings = task.settings.model_copy(update=settings)
    with inference(task):
        return state, play_out(state, task.prover, budget, settings, np.random.default_rng(0))


@pytest.mark.parametrize("progress_reward", [0, 0.5])
def test_a_proof_ends_the_episode_and_rewards_the_steps_that_it_needs(shipped, progress_reward):
    state, episode = played(shipped, 100, progress_reward=progress_reward)
    assert state.proved
    assert episode.ended
    assert episode.seen["useful"].sum() == len(state.proof())
    each = progress_reward * (1 - shipped.settings.ppo.discount)
    assert episode.rewards == pytest.approx([*(each * episode.seen["useful"][:-1]), 1])


def test_the_budget_cuts_an_episode_off_and_keeps_its_last_state(tmp_path, config):
    state, episode = played(started(tmp_path, **config).task, 20)
    assert (episode.ended, len(episode.actions), len(episode.seen["features"])) == (False, 20, 21)
    recorded = state.problem.replay(state.problem.proof)
    rewarded = [theorem in recorded for theorem in state.problem.replay(state.steps)]
    assert 0 < sum(rewarded) < 20
    assert (episode.rewards > 0).tolist() == rewarded


@pytest.mark.parametrize(
    ("embedder", "torso"),
    [
        ("features", "mlp"),
        ("evidence", "mlp"),
        ("features", "lstm"),
        ("evidence", "universal"),
        ("treelstm", "transformer"),
    ],
)
def test_ack_finds_the_probabilities_that_wrk_drew_with(tmp_path, config, embedder, torso):
    keys = {"prooftrace_embedder": embedder, "prooftrace_torso": torso}
    task = started(tmp_path, **config | keys, prooftrace_ppo_batch_size=8).task
    task.prover.policy.linear.weight.data *= 10
    episodes = [played(task, 3, shortlist=300)[1], played(task, 5, shortlist=300)[1]]
    assert not episodes[0].seen["present"].all()
    batch = next(task.round(episodes, np.random.default_rng(0)))
    update = compute_update(task, batch)
    assert np.median(batch.steps.lags) < 0.01
    assert update.metrics["kl"].total == pytest.approx(0, abs=1e-6)
    assert update.gradients["all/example"].isfinite().all()


@pytest.mark.slow
def test_the_policy_gradient_alone_improves_an_untrained_policy(tmp_path, config):
    keys = {"round_size": 256, "batch_size": 64, "learning_rate": 0.003, "trust_coeff": 0}
    keys = {f"prooftrace_ppo_{name}": value for name, value in keys.items()}
    run = started(tmp_path, **config | keys)

    def useful():
        with inference(run.task):
            metrics = [run.task.rollout(seed).metrics["useful"] for seed in range(20)]
        return np.divide(*np.sum(metrics, axis=0))

    before, learner = useful(), Learner(run, Limits(steps=120))
    learner.can_validate = False
    learner.train()
    assert useful() > before + 0.15


@pytest.mark.slow
def test_it_goes_on_from_the_shipped_policy_and_lm_from_it(processes, config, tmp_path):
    config |= AS_SHIPPED | {"prooftrace_ppo_round_size": 256, "prooftrace_eval_problem_count": 10}
    (tmp_path / "config.json").write_text(json.dumps(config))
    run = processes.run(
        "prooftrace_ppo_run",
        "config.json",
        "--serial",
        "--steps=6",
        "--load_dir",
        SHIPPED,
        "--json",
    )
    assert run.json["best"]["score"] >= 0.9
    first, later = (
        started(tmp_path / "lm", LmTask, **config, prooftrace_load_dir=str(place)).task.prover
        for place in (SHIPPED, tmp_path / "runs/ppo")
    )
    assert 0 < torch.dist(first.policy.linear.weight, later.policy.linear.weight) < 0.05


def test_a_tree_lstm_adds_no_noise_to_the_ratios(tmp_path, config):
    task = started(tmp_path, **config | {"prooftrace_embedder": "treelstm"}).task
    batch = next(task.round([played(task, 8)[1]], np.random.default_rng(0)))
    first, second = (compute_update(task, batch).metrics for _ in range(2))
    assert first == second
