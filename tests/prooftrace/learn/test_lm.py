import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from prooftrace.hol.steps import Rule, Step
from prooftrace.learn.examples import Examples, attempt_of, rules_chosen
from prooftrace.learn.lm import LmTask
from prooftrace.learn.replay import ReplayBuffer
from prooftrace.problems.state import ProofState
from tests.support.imitation import start_with_few_states
from tests.support.processes import eventually
from tests.support.toy import make_run
from utils.sync.directory import SyncDirectory
from utils.train.assembly import load_task_class
from utils.train.optimization.update import compute_update
from utils.train.task import Shard


@pytest.fixture
def task(tmp_path, config):
    return make_run(tmp_path, LmTask, **config).task


def first_batch(task, split="train"):
    return next(task.batches(split, 0, Shard(), 0))


@pytest.mark.slow
def test_four_processes_started_by_hand_learn_and_follow_a_live_edit(processes, config, tmp_path):
    untrained = make_run(tmp_path / "untrained", LmTask, **config).task.evaluate("validation")
    del config["prooftrace_dataset_dir"]
    config |= {"prooftrace_lm_learning_rate": 0, "prooftrace_lm_learning_rate_period": 0}
    config |= {"prooftrace_lm_iota_test_interval": 125}
    path = tmp_path / "config.json"
    path.write_text(json.dumps(config))
    roles = {role: processes.start(f"prooftrace_lm_{role}", path) for role in ("tst", "wrk", "ack")}
    roles["syn"] = processes.start("prooftrace_lm_syn", path, "--steps", 250, "--json")
    directory = SyncDirectory(tmp_path / "runs/lm/sync")
    eventually(lambda: directory.status().version, "the first step")

    edits = {
        "prooftrace_lm_learning_rate": 0.004,
        "prooftrace_lm_value_coeff": 0.5,
        "prooftrace_lm_iota_min_update_count": 2,
        "prooftrace_lm_batch_size": 48,
        "prooftrace_lm_reuse": 8.0,
    }
    path.write_text(json.dumps(config | edits))
    for role in roles.values():
        role.says("prooftrace_lm_value_coeff: 0.2 -> 0.5")
    eventually(lambda: directory.status().config_history, "the edit in the status")
    status = processes.run("iota_status", path, "--json").json
    assert edits.items() <= status["config"].items()
    alive = {role["role"]: role["pid"] for role in status["roles"] if role["alive"]}
    assert alive == {name: role.process.pid for name, role in roles.items()}

    for role in roles.values():
        role.wait()
    assert sum("extracting problems" in role.stderr for role in roles.values()) == 1
    result = roles["syn"].json
    assert result["updates_applied"] > 1.3 * result["version"]
    assert result["best"]["score"] >= max(0.6, untrained.metrics["proved"] + 0.3)
    curves = EventAccumulator(
        str(tmp_path / "runs/lm/tensorboard"), purge_orphaned_data=False
    ).Reload()
    rates = [point.value for point in curves.Scalars("optimizer/learning_rate")]
    assert (rates[0], max(rates)) == (0, pytest.approx(0.004, rel=0.2))
    for name in ("rll_cnt", "pos_cnt", "neg_cnt", "demo_len"):
        assert curves.Scalars(f"rollouts/{name}")[-1].value > 0

    evaluated = processes.run(
        "prooftrace_eval", path, "--corpus", config["prooftrace_corpus"], "--limit=20", "--json"
    )
    assert evaluated.json["proved"] > evaluated.json["random_proved"] + 0.15
    assert "best-" in evaluated.json["weights"]
    assert "A proof that was found" in evaluated.stdout


@pytest.mark.slow
def test_a_serial_run_is_repeatable_for_a_seed(processes, config, tmp_path):
    config |= {"prooftrace_eval_problem_count": 2, "prooftrace_lm_batch_size": 16}
    (tmp_path / "config.json").write_text(json.dumps(config))
    runs = [
        processes.start(
            "prooftrace_lm_run",
            *("config.json", "--serial", "--steps=12", "--json"),
            *(f"--run_dir={number}", f"--set=seed={seed}"),
            prelude=start_with_few_states,
        )
        for number, seed in enumerate((1, 1, 2))
    ]
    first, again, other = (run.wait().json["weights_sha256"] for run in runs)
    assert first == again != other


def test_rollouts_on_training_problems_become_training_data(tmp_path, config, monkeypatch):
    monkeypatch.setattr("prooftrace.learn.lm._FIRST_STATES", 150)
    task = make_run(tmp_path, LmTask, **config, prooftrace_lm_rollout_share=1).task
    without = first_batch(task)
    records = [record for seed in range(5) for record in task.rollout(seed).records]
    assert {task.problems.entries[record.key].split for record in records} == {"train"}
    task.store.put(records, version=0)
    assert not np.array_equal(first_batch(task).states.features, without.states.features)
    assert task.store.take() == []


def test_a_rollouts_mistakes_are_labelled_wrong(task):
    problem = task.problems[task.problems.names("train", 16)[0]]
    state, generator = ProofState(problem), np.random.default_rng(0)
    recorded = set(problem.replay(problem.proof))
    right = sum(candidate.theorem in recorded for candidate in state.candidates)
    mistake = next(step for step, theorem, _ in state.candidates if theorem not in recorded)
    attempt = attempt_of(problem, task.prover, generator, [mistake, problem.proof[0]])
    first, second = map(Examples._make, zip(*attempt.states, strict=True))
    assert not attempt.proved
    assert first.missing == second.missing == 16
    assert first.right.sum() == min(right, 8)
    assert first.wrong.any()


def test_the_loss_agrees_with_its_definition_and_ignores_padding(task):
    batch = first_batch(task, "validation")
    assert not (batch.states.right | batch.states.wrong).all()
    step = rule = trust = 0.0
    for state in map(Examples._make, zip(*batch.states, strict=True)):
        scores, _ = task.prover(state.features[None], torch.ones(1, len(state.right), dtype=bool))
        weights = np.exp(scores[0].detach().numpy().astype(float))
        rights, present = weights[state.right], state.right | state.wrong
        step -= np.log(rights / (rights + weights[state.wrong].sum())).mean()
        of_right_rule = np.isin(state.rules, state.rules[state.right]) & present
        rule -= math.log(weights[of_right_rule].sum() / weights[present].sum())
        trust -= np.log(np.where(state.right, weights, 1) / (1 + weights))[present].sum()
    terms = task.loss(batch)
    assert terms["trust_loss"].total.item() == pytest.approx(trust, rel=1e-4)
    assert terms["step_loss"].total.item() == pytest.approx(step, rel=1e-4)
    assert terms["action_loss"].total.item() == pytest.approx(rule, rel=1e-4)


@pytest.mark.parametrize("key", ["action_coeff", "value_coeff", "trust_coeff"])
def test_each_coefficient_changes_the_gradient(task, key):
    batch = first_batch(task, "validation")
    before = compute_update(task, batch).gradients["all/example"]
    task.settings = task.settings.model_copy(update={key: 3.0})
    assert not torch.allclose(compute_update(task, batch).gradients["all/example"], before)


@pytest.mark.parametrize("mistakes", [0, 30])
def test_the_teacher_ends_an_attempt_in_a_proof_within_its_mistakes(task, mistakes):
    problem = task.problems[task.problems.names("train", 16)[0]]
    attempt = attempt_of(problem, task.prover, np.random.default_rng(0), mistakes=mistakes)
    assert attempt.proved
    assert mistakes / 3 <= (np.diff(attempt.states.missing) == 0).sum() <= mistakes


def test_the_replay_buffer_keeps_the_newest(task):
    problem = task.problems[task.problems.names("train", 16)[0]]
    generator = np.random.default_rng(0)
    attempt = task.attempt(problem, generator, problem.proof)
    states = attempt.states
    buffer = ReplayBuffer(3 * 16)
    for number in range(5):
        buffer.add(attempt._replace(states=states._replace(missing=np.full(16, number))))
    missing = buffer.sample(101, 2, generator).states.missing
    assert (len(missing), set(missing)) == (101, {2, 3, 4})


def test_the_first_states_after_a_resume_are_not_replayed_far_more_than_later_ones(task):
    generator = np.random.default_rng(0)
    attempt = task.attempt(task.problems[task.problems.names("train", 16)[0]], generator)
    attempt = attempt._replace(states=attempt.states._replace(features=np.zeros((16, 1))))
    task.attempts = lambda *_: (
        attempt._replace(states=attempt.states._replace(missing=np.full(16, number)))
        for number in itertools.count()
    )
    task.settings = task.settings.model_copy(update={"reuse": 8.0, "buffer_size": 8_000})
    assert not task.is_trained()
    torch.nn.init.zeros_(task.prover.policy.linear.weight)
    batches = itertools.islice(task.batches("train", 0, Shard(), 0), 1_100)
    draws = np.bincount(np.concatenate([batch.states.missing for batch in batches])) / 16
    assert draws[500:550].mean() == pytest.approx(8, rel=0.15)
    assert draws[:50].mean() == pytest.approx(8, rel=0.25)


def test_new_step_loss_is_of_new_states_as_the_policy_scored_them(task, monkeypatch):
    monkeypatch.setattr("prooftrace.models.incremental.FAVOURITES", 10_000)
    monkeypatch.setattr("prooftrace.learn.lm._FIRST_STATES", 150)
    validation = first_batch(task, "validation")
    before = task.loss(validation)
    assert before["new_step_loss"].count == 0
    torch.nn.init.zeros_(task.prover.policy.linear.weight)
    new = task.loss(validation._replace(new=[validation.states]))["new_step_loss"]
    assert (new.count, new.coefficient) == (before["step_loss"].count, 0)
    assert new.total.item() == pytest.approx(before["step_loss"].total.item(), rel=1e-4)
    first, second = itertools.islice(task.batches("train", 0, Shard(), 0), 2)
    assert len(first.new) > len(second.new) > 0


def test_an_evaluation_counts_the_searches_that_time_cut(tmp_path, config):
    task = make_run(tmp_path, LmTask, **config, prooftrace_eval_seconds=1e-9).task
    task.batch_limit = 3
    assert task.evaluate("validation").metrics["timed_out"] == 3


def test_an_evaluation_has_metrics_for_each_rule(task):
    task.batch_limit = 3
    metrics = task.evaluate("validation").metrics
    chosen, wanted = np.concatenate(
        [rules_chosen(problem, task.prover) for _, problem in task.held_out("validation")], axis=1
    )
    assert 0 < (chosen == wanted).mean() < 1
    for rule in map(Rule, set(wanted)):
        assert metrics[f"recall/{rule.name}"] == (chosen[wanted == rule] == rule).mean()


def test_searches_use_the_running_average_of_the_weights(tmp_path, config):
    task = make_run(tmp_path, LmTask, **config, prooftrace_lm_average_decay=0.75).task
    for value in (1, 5):
        torch.nn.init.constant_(task.prover.policy.linear.weight, value)
        task.after_step()
    assert (task.actor.policy.linear.weight == 2).all()
    assert not set(task.actor.parameters()) & set(task.trained["all"])


@pytest.mark.slow
def test_a_changed_loss_trains_from_outside_the_package(processes, config, tmp_path):
    example = (Path(__file__).parents[3] / "examples/hinge_loss.py").read_text()
    assert len(example.splitlines()) < 40
    (tmp_path / "mine.py").write_text(example)
    config |= {"prooftrace_eval_problem_count": 20, "prooftrace_lm_reuse": 16}
    (tmp_path / "config.json").write_text(json.dumps(config))
    task = make_run(
        tmp_path / "own", load_task_class(f"{tmp_path}/mine.py:HingeTask"), **config
    ).task
    right, wrong = torch.tensor([[True, True, False, False]]), torch.tensor([[0, 0, 1, 0]]).bool()
    assert task.step_loss(torch.tensor([[9.0, 0.0, 1.0, 50.0]]), right, wrong).item() == 1.5
    run = processes.run(
        "iota_run", "config.json", "--task=mine.py:HingeTask", "--serial", "--steps=50", "--json"
    )
    assert run.json["best"]["score"] >= task.evaluate("validation").value + 0.2


def test_with_distractors_a_rollout_is_retraced_in_the_same_mixed_problem(task, tmp_path, config):
    keys = config | {"prooftrace_distractors": 2}
    actor, learner = (make_run(tmp_path / name, LmTask, **keys).task for name in ("wrk", "ack"))
    assert actor.fingerprint() == learner.fingerprint() != task.fingerprint()
    (record,) = actor.rollout(0).records
    problem = learner.problems[record.key]
    assert len(problem.hints) > len(task.problems[record.key].hints)
    applied = [Step(*step) for step in record.data["steps"]]
    assert learner.attempt(problem, np.random.default_rng(0), applied).length == len(applied) > 0
