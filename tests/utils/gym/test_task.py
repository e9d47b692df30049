import json
from contextlib import closing

import gymnasium
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.support.cast import Cast, newest, rounds
from tests.support.environments import gym_run
from tests.support.learning import run_of
from utils.commands.status_text import show
from utils.errors import InputError
from utils.gym.task import GymTask
from utils.iota.status import StatusReader
from utils.iota.syn import Syn
from utils.iota.workers import Ack, Wrk
from utils.results.comparison import groups_of
from utils.results.plots import plot_of
from utils.results.runs import read_run
from utils.train.assembly import inference
from utils.train.bundle import load_bundle
from utils.train.fitting import fit
from utils.train.loops import evaluate
from utils.train.run import Limits


@pytest.fixture
def cast(tmp_path):
    with closing(Cast(tmp_path)) as cast:
        yield cast


@pytest.mark.parametrize(
    ("seen", "acts"),
    [("box", "box"), ("discrete", "multi"), ("image", "discrete"), ("dict", "discrete")],
)
@pytest.mark.slow
def test_each_kind_of_space_is_learned_and_its_bundle_acts(tmp_path, seen, acts):
    kwargs = {"seen": seen, "acts": acts}
    run = gym_run(tmp_path, "Quiz-v0", env_kwargs=kwargs, learning_rate=0.003)
    assert fit(run, Limits(env_steps=640))["best"]["score"] == 1
    task = load_bundle(GymTask, run.folder / "model.bundle")
    environment = gymnasium.make("Quiz-v0", **kwargs)
    for seed in range(6):
        assert environment.step(task.act(environment.reset(seed=seed)[0]))[1] == 1


def test_a_round_is_normalized_by_moments_that_include_it(tmp_path):
    task = gym_run(tmp_path, "Walk-v0", discount=0, batch_size=999).task
    with inference(task):
        (episode,), _ = task.play(np.random.default_rng(0))
    batch = next(task.round([episode], np.random.default_rng(0)))
    assert batch.steps.targets == pytest.approx(episode.rewards / episode.rewards.std(), rel=0.01)
    given = []
    task.modules["value"].register_forward_pre_hook(lambda _, inputs: given.extend(inputs))
    assert task.loss(batch)["kl"].total == pytest.approx(0, abs=1e-6)
    torch.testing.assert_close(given[0].mean(0), torch.zeros(2))
    torch.testing.assert_close(given[0].std(0, correction=0), torch.ones(2))


@pytest.mark.parametrize("passes", [1, 3])
def test_the_moments_travel_from_ack_through_syn_to_wrk(cast, passes):
    config = gym_run(cast.folder, "Quiz-v0", passes=passes, batch_size=64, max_lag=0).config
    syn, wrk, ack = (cast(role, GymTask, config=config) for role in (Syn, Wrk, Ack))
    while syn.version < 3 * passes:
        rounds(1, wrk, ack, syn)
    wrk.step()
    moments = wrk.run.task.modules["observation_moments"]
    assert moments.count == newest(syn).counters.env_steps == 3 * 64
    assert (moments.mean, moments.variance) == pytest.approx((1000.5, 0.25), abs=0.1)


def test_environment_steps_are_counted_on_through_the_learner_and_the_roles(cast, capsys):
    run = gym_run(cast.folder, "Walk-v0", log_interval=4)
    results = fit(run, Limits(env_steps=128))
    assert (results["outcome"], results["steps"], results["env_steps"]) == ("finished", 16, 128)
    syn, wrk, ack = (cast(role, GymTask, config=run.config) for role in (Syn, Wrk, Ack))
    while syn.version < 32:
        rounds(1, wrk, ack, syn)
    syn.close("stopped")
    cast.close()
    status = StatusReader(run.directory).look()
    assert (status.syn.env_steps, status.to_json()["env_steps_dropped"]) == (256, 0)
    assert 0 <= status.to_json()["policy_lag"] <= 8
    show(status, brief=True)
    assert "environment steps: 0/s, 256 learned from" in capsys.readouterr().out
    results = fit(gym_run(cast.folder, "Walk-v0", log_interval=4), Limits(env_steps=320))
    assert (results["steps"], results["figures"]["train/env_steps"]) == (40, 320)
    stored = read_run(run.folder)
    assert all(count == 8 * step for step, count in stored.curves()["train/env_steps"].items())
    events = EventAccumulator(str(run.tensorboard / "by_env_steps")).Reload()
    assert [point.step for point in events.Scalars("validation/return")] == [128, 320]
    (group,) = groups_of([stored])
    assert list(group.curve("validation/return", by_env_steps=True)) == [128, 320]
    assert b">environment steps<" in plot_of([group], None, "svg")


def test_a_task_without_environment_steps_refuses_that_limit(tmp_path):
    with pytest.raises(InputError, match="counts no environment steps"):
        fit(run_of(tmp_path), Limits(env_steps=1))


@pytest.mark.parametrize(
    ("env", "kwargs", "complaint"),
    [
        ("", {}, "give --env ID"),
        ("CartPol-v1", {}, "Did you mean: `CartPole`"),
        ("no_such_module:Walk-v0", {}, "No module named 'no_such_module'"),
        ("my/envs.py:Walk-v0", {}, "ID or MODULE:ID"),
        ("Walk-v0", {"speed": 1}, "Walk-v0: with env_kwargs {'speed': 1}"),
    ],
)
def test_an_environment_that_cannot_be_made_is_refused(tmp_path, env, kwargs, complaint):
    with pytest.raises(InputError, match=complaint):
        gym_run(tmp_path, env, env_kwargs=kwargs)


def test_a_reward_that_is_not_finite_is_refused_by_name(tmp_path):
    class Broken(GymTask):
        def make_environment(self):
            return gymnasium.wrappers.TransformReward(super().make_environment(), lambda _: np.nan)

    with pytest.raises(InputError, match="Walk-v0: it gave a NaN or an infinite reward"):
        gym_run(tmp_path, "Walk-v0", Broken).task.rollout(0)


def test_an_own_network_may_be_lazy_and_must_give_its_outputs(tmp_path):
    class Lazy(GymTask):
        def make_network(self, shapes, outputs):
            return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.LazyLinear(outputs))

    class Wrong(GymTask):
        def make_network(self, shapes, outputs):
            return super().make_network(shapes, 3)

    fit(run := gym_run(tmp_path, "Quiz-v0", Lazy, env_kwargs={"seen": "image"}), Limits(steps=1))
    assert load_bundle(Lazy, run.folder).modules["policy"][1].weight.shape == (3, 8 * 8 * 3)
    with pytest.raises(InputError, match=r"gives the shape \[2, 3\], and not \[2, 1\]"):
        gym_run(tmp_path / "other", "Quiz-v0", Wrong)


def test_a_bundle_imports_only_a_module_that_the_user_names(tmp_path):
    env = "tests.support.environments:Walk-v0"
    fit(run := gym_run(tmp_path, env), Limits(steps=1))
    with pytest.raises(InputError, match=f"only code that you name is run.* task_env={env}"):
        load_bundle(GymTask, run.folder)
    assert evaluate(load_bundle(GymTask, run.folder, task_env=env), "validation").value > 0


OWN_ENVIRONMENT = """
import gymnasium
from gymnasium.envs.classic_control import CartPoleEnv
gymnasium.register("own/Short-v0", CartPoleEnv, max_episode_steps=5)
"""
SMALL = {"task_envs": 4, "task_rollout_steps": 8, "task_round_size": 64, "task_passes": 2}
OWN = "config.json", "--env", "mine:own/Short-v0"


@pytest.fixture
def own(processes):
    (processes.folder / "mine.py").write_text(OWN_ENVIRONMENT)
    (processes.folder / "config.json").write_text(json.dumps(SMALL))
    return processes


@pytest.mark.slow
def test_one_line_trains_resumes_and_evaluates_a_module_of_the_working_directory(own):
    assert own.run("iota_train", *OWN, "--env_steps=128", "--json").json["env_steps"] == 128
    assert own.run("iota_run", *OWN, "--env_steps=256", "--json").json["env_steps"] == 256
    status = own.run("iota_status", "config.json", "--json").json
    assert (status["env_steps"], status["sync_dir"]) == (256, "runs/gym-own_Short-v0/sync")
    test = own.run("iota_train", *OWN, "--evaluate", "--json").json["test"]
    assert (test["return"], test["episodes"]) == (5, 100)
    assert "give --task or --env" in own.refuses("iota_run", "config.json")


@pytest.mark.slow
def test_single_roles_take_the_environment(own):
    workers = [own.start(f"iota_{role}", *OWN) for role in ("ack", "wrk", "wrk", "tst")]
    assert own.run("iota_syn", *OWN, "--env_steps=128", "--json").json["best"]["score"] == 5
    assert not any(worker.process.poll() for worker in workers)


@pytest.mark.slow
def test_a_sweep_takes_the_environment_and_its_limit(own):
    words = *OWN, "--vary=task_clip=0.1,0.3", "--env_steps=64", "--jobs=1", "--json"
    summary = own.run("iota_sweep", *words).json
    assert [setting["scores"] for setting in summary["settings"]] == [[5], [5]]
    assert read_run(own.folder / summary["settings"][0]["runs"][0]).results.env_steps == 64
    assert "2 of 2 trials are done already" in own.run("iota_sweep", *words).stderr
