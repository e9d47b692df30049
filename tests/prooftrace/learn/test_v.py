import json

import numpy as np
import pytest

from prooftrace.learn.replay import ImitationBatch
from prooftrace.learn.v import VTask, value_errors
from tests.support.toy import make_run
from utils.train.bundle import load_bundle


@pytest.fixture
def config(config):
    return {key.replace("_lm_", "_v_"): value for key, value in config.items()}


@pytest.mark.slow
def test_the_value_beats_a_constant_and_a_step_counter_on_held_out_states(
    processes, config, tmp_path
):
    shared = config | {"prooftrace_v_iota_test_interval": 1000, "prooftrace_lm_batch_size": 7}
    own = {"prooftrace_v_discount": 0.9, "prooftrace_v_reuse": 6, "prooftrace_v_batch_size": 64}
    own |= {"prooftrace_eval_problem_count": 2}
    (tmp_path / "config.json").write_text(json.dumps(shared | own))
    processes.run("prooftrace_v_run", "config.json", "--serial", "--steps=200")
    task = load_bundle(VTask, tmp_path / "runs/v", **config)
    task.prepare()
    metrics = task.evaluate("test").metrics
    assert 0 < metrics["failed"] < 1
    assert metrics["error"] < metrics["step_counter_error"] < metrics["constant_error"]

    corpus = f"--corpus={config['prooftrace_corpus']}"
    found = processes.run(
        "prooftrace_eval",
        "config.json",
        "--algo=v",
        corpus,
        "--limit=3",
        "--random_sample=0",
        "--json",
    )
    assert found.json["weights"].startswith("runs/v/")


def test_the_target_is_the_discounted_outcome(tmp_path, config):
    task = make_run(tmp_path, VTask, **config, prooftrace_v_discount=0.5).task
    problem, generator = task.problems[task.problems.names("train", 16)[0]], np.random.default_rng()
    proved, failed = (task.attempt(problem, generator, problem.proof[:end]) for end in (16, 15))
    assert task.value_targets(ImitationBatch.whole(proved))[-3:].tolist() == [0.125, 0.25, 0.5]
    assert task.value_targets(ImitationBatch.whole(failed)).tolist() == [0] * 15


def test_the_baselines_are_the_best_of_their_kind():
    errors = value_errors(np.array([0, 0, 2, 2]), np.full(4, 0.25), np.array([0, 0.5, 1, 1]))
    assert errors["error"] == pytest.approx((2 * 0.25**2 + 2 * 0.75**2) / 4)
    assert errors["constant_error"] == pytest.approx(np.var([0, 0.5, 1, 1]))
    assert errors["step_counter_error"] == pytest.approx(2 * 0.25**2 / 4)
