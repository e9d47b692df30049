"""Autoreset and the bootstrap, against one environment at a time and against Gymnasium's own."""

import gymnasium
import numpy as np
import pytest
import torch

from tests.support.environments import gym_run
from utils.gym.actions import actions_of
from utils.gym.environments import Environments
from utils.gym.observations import Observations
from utils.gym.playing import Player
from utils.ppo.episodes import gathered
from utils.train.assembly import inference
from utils.train.loops import evaluate
from utils.train.seeds import seed_of

COPIES = 4


def one_by_one(seeds, actions):
    """Replay the actions as Gymnasium's manual does. A row for each step, in a rollout's order."""
    columns = []
    for seed, own in zip(seeds, np.reshape(actions, (-1, COPIES)).T, strict=True):
        environment = gymnasium.make("Walk-v0")
        state = environment.reset(seed=seed)[0].copy()
        columns.append([])
        for action in own:
            after, reward, terminated, truncated, _ = environment.step(action)
            columns[-1].append((state, reward, after.copy(), terminated, truncated))
            state = (environment.reset()[0] if terminated or truncated else after).copy()
    rows = [row for moment in zip(*columns, strict=True) for row in moment]
    assert len({row[3:] for row in rows}) == 4  # Every way to end, or not to.
    return rows


def played(*lengths):
    copies = [gymnasium.make("Walk-v0") for _ in range(COPIES)]
    actions = actions_of(copies[0].action_space)
    environments = Environments(copies, Observations(copies[0].observation_space), actions)
    environments.reset(range(COPIES), with_masks=True)
    player, generator = Player(environments, actions), np.random.default_rng(0)
    return [player.play(lambda _: np.zeros((COPIES, 2)), n, 0.5, generator) for n in lengths]


def test_rollouts_hold_what_one_environment_at_a_time_gives():
    rollouts = played(5, 1, 17, 20)
    rows = iter(one_by_one(range(COPIES), np.concatenate([each.actions for each in rollouts])))
    sums, returns = np.zeros((COPIES, 2)), []
    for rollout in rollouts:
        states = rollout.inputs["vector"].tolist()
        for step, successor in enumerate(rollout.successors):
            state, reward, after, terminated, truncated = next(rows)
            assert (states[step], rollout.rewards[step]) == (state.tolist(), reward)
            assert successor == -1 if terminated else states[successor] == after.tolist()
            sums[step % COPIES] = sums[step % COPIES] * [1, 0.5] + reward
            assert rollout.discounted[step] == pytest.approx(sums[step % COPIES, 1])
            if terminated or truncated:
                returns.append(sums[step % COPIES, 0])
                sums[step % COPIES] = 0
    reported = np.sum([each.metrics["return"] for each in rollouts], axis=0)
    assert reported == pytest.approx([sum(returns), len(returns)])


def test_rollouts_agree_with_gymnasiums_same_step_autoreset():
    def make():  # Its vector environment keeps a final observation without copying it.
        walk = gymnasium.make("Walk-v0")
        return gymnasium.wrappers.TransformObservation(walk, np.copy, walk.observation_space)

    (rollout,) = played(30)
    theirs = gymnasium.vector.SyncVectorEnv([make] * COPIES, autoreset_mode="SameStep")
    observations, _ = theirs.reset(seed=0)
    states = rollout.inputs["vector"]
    for rows in np.arange(30 * COPIES).reshape(30, COPIES):
        assert states[rows].tolist() == observations.tolist()
        observations, _, terminated, truncated, infos = theirs.step(rollout.actions[rows, 0])
        assert (rollout.successors[rows] == -1).tolist() == terminated.tolist()
        for copy in np.flatnonzero(truncated & ~terminated):
            assert (
                states[rollout.successors[rows[copy]]].tolist() == infos["final_obs"][copy].tolist()
            )


def test_targets_bootstrap_from_the_final_observation_of_a_truncated_episode_only(tmp_path):
    plain = {"normalize_observations": False, "normalize_rewards": False, "batch_size": 999}
    task = gym_run(
        tmp_path, "Walk-v0", rollout_steps=23, discount=0.9, trace_decay=0.8, **plain
    ).task
    seeds = np.random.default_rng(0).integers(2**31, size=COPIES).tolist()
    with inference(task):
        (episode,), _ = task.play(np.random.default_rng(0))
    batch = next(task.round([episode], np.random.default_rng(0)))
    rows = one_by_one(seeds, episode.actions)

    def value(state):
        return task.modules["value"](torch.from_numpy(state)).item()

    def advantage(step):
        state, reward, after, terminated, truncated = rows[step]
        error = reward + (0 if terminated else 0.9 * value(after)) - value(state)
        goes_on = not (terminated or truncated) and step + COPIES < len(rows)
        return error + (0.9 * 0.8 * advantage(step + COPIES) if goes_on else 0)

    assert gathered(batch.picks, "vector").tolist() == [row[0].tolist() for row in rows]
    expected = [value(row[0]) + advantage(step) for step, row in enumerate(rows)]
    assert batch.steps.targets == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("envs", [1, 16])
def test_the_test_return_is_that_of_100_episodes_with_the_likeliest_action(tmp_path, envs):
    task = gym_run(tmp_path, "Walk-v0", envs=envs).task
    task.modules["policy"][-1].weight.data *= 100
    environment, returns = gymnasium.make("Walk-v0"), np.zeros(100)
    for number in range(100):
        observation, _ = environment.reset(seed=seed_of("test", number))
        terminated = truncated = False
        while not (terminated or truncated):
            observation, reward, terminated, truncated, _ = environment.step(task.act(observation))
            returns[number] += reward
    metrics = evaluate(task, "test").metrics
    assert (metrics["episodes"], metrics["unfinished"]) == (100, 0)
    assert metrics["return"] == pytest.approx(returns.mean())
    assert evaluate(task, "validation").value != metrics["return"]


def test_a_scored_episode_without_a_time_limit_is_ended_and_counted(tmp_path):
    keys = {"env_kwargs": {"max_episode_steps": -1}, "evaluation_steps": 7, "test_episodes": 3}
    task = gym_run(tmp_path, "Walk-v0", **keys).task
    task.modules["policy"][-1].bias.data[0] = 9
    metrics = evaluate(task, "test").metrics
    assert (metrics["length"], metrics["unfinished"]) == (7, 3)


@pytest.mark.parametrize("sizes", [[4], [2, 3]])
@pytest.mark.parametrize("source", ["info", "observation", "method"])
def test_masks_hold_in_acting_learning_and_scoring(tmp_path, source, sizes):
    kwargs = {"source": source, "sizes": sizes}
    task = gym_run(tmp_path, "Masked-v0", env_kwargs=kwargs).task
    with inference(task):
        episodes, _ = task.play(np.random.default_rng(0))  # The environment checks each action.
    assert not episodes[0].log_probabilities.any()
    assert task.loss(next(task.round(episodes, np.random.default_rng(0))))["entropy"].total == 0
    assert evaluate(task, "validation").value == 3
