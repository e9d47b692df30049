from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from tests.support.toy import make_run
from utils.metrics import Metrics
from utils.ppo.episodes import Episode, draw, gathered
from utils.ppo.settings import PpoSettings
from utils.ppo.task import Outputs, PpoTask
from utils.train.optimization.update import compute_update
from utils.train.rollouts import Record, RolloutStore, UseOnce
from utils.train.task import Shard


class Table(PpoTask):
    """State n has the value n. Of its three actions, which start alike, the last is masked."""

    name, settings_class = "table", PpoSettings
    episodes = ()

    def build(self):
        return {"scores": nn.Embedding.from_pretrained(torch.zeros(20, 3), freeze=False)}

    def play(self, generator):
        return self.episodes, Metrics()

    def outputs(self, picks):
        states = torch.from_numpy(gathered(picks, "states"))
        legal = torch.tensor([True, True, False]).expand(len(states), 3)
        return Outputs(self.modules["scores"](states), legal, states.float())


def episode(states, rewards, probability=0.5):
    actions, logs = np.zeros(len(rewards), int), np.full(len(rewards), np.log(probability))
    ended = len(states) == len(rewards)
    return Episode({"states": np.array(states)}, actions, logs, np.array(rewards, float), ended)


def batches_of(folder, *episodes, task_class=Table, **keys):
    keys = {"round_size": sum(len(e.actions) for e in episodes), "discount": 0.5} | keys
    task = make_run(folder, task_class, **{f"task_{k}": v for k, v in keys.items()}).task
    task.episodes = episodes
    task.store.put([Record({"data": "another Task's"}), *task.rollout(0).records], version=0)
    return task, list(iter(task.batches("train", 0, Shard(), 0).__next__, None))


def test_only_an_episode_that_was_cut_off_gets_the_value_of_its_last_state(tmp_path):
    episodes = episode([1, 2], [1, 2]), episode([1, 2, 8], [1, 2]), episode([3], [5])
    _, (batch,) = batches_of(tmp_path, *episodes, passes=1, trace_decay=1)
    assert batch.steps.targets == pytest.approx([2, 2, 4, 6, 5])


def test_each_pass_has_every_step_once_beside_its_own_state(tmp_path):
    episodes = [episode(range(a, b + cut), range(a, b)) for a, b, cut in [(0, 5, 1), (5, 12, 0)]]
    _, batches = batches_of(tmp_path, *episodes, passes=2, batch_size=4, discount=0)
    states = np.array([gathered(batch.picks, "states") for batch in batches])
    assert np.array([batch.steps.targets for batch in batches]) == pytest.approx(states)
    assert sorted(states[:3].flat) == sorted(states[3:].flat) == list(range(12))
    assert states[:3].tolist() != states[3:].tolist()


def test_steps_that_go_together_come_from_one_episode(tmp_path):
    class Together(Table):
        together = 4

    episodes = [episode(range(8), [0] * 8)] * 3
    _, batches = batches_of(tmp_path, *episodes, task_class=Together, batch_size=4)
    assert [len(batch.picks) for batch in batches] == [1] * 24


def test_the_lag_weights_a_step_and_does_not_use_up_the_clip(tmp_path):
    episodes = episode([0], [1], probability=1), episode([1], [0], probability=0.1)
    task, (batch,) = batches_of(tmp_path, *episodes, passes=1)
    update = compute_update(task, batch)
    assert update.metrics["clipped"].total == 0
    gradient = update.gradients["all/example"][:6].tolist()
    assert gradient == pytest.approx([-0.25, 0.25, 0, 0.5, -0.5, 0], rel=1e-5)

    task.modules["scores"].weight.data[:2, 0] = torch.tensor([1, -1])
    update = compute_update(task, batch)
    assert update.metrics["clipped"].total == 2
    assert not update.gradients["all/example"].any()


@pytest.mark.parametrize("entropy_coeff", [0, 1])
def test_with_equal_advantages_only_the_entropy_moves_the_policy(tmp_path, entropy_coeff):
    episodes = [episode([0], [0.1])] * 7
    task, (batch,) = batches_of(tmp_path, *episodes, passes=1, entropy_coeff=entropy_coeff)
    task.modules["scores"].weight.data[0, 0] = 0.1
    gradient = compute_update(task, batch).gradients["all/example"]
    assert gradient[:3].sign().tolist() == [entropy_coeff, -entropy_coeff, 0]


def test_actions_are_drawn_as_often_as_their_probabilities_say():
    shares, generator = np.array([0.1, 0.6, 0.3]), np.random.default_rng(0)
    actions, logs = zip(*(draw(np.log(shares) + 900, generator) for _ in range(4000)), strict=True)
    assert np.bincount(actions) / 4000 == pytest.approx(shares, abs=0.02)
    assert np.exp(logs) == pytest.approx(shares[list(actions)])


@pytest.mark.slow
def test_the_roles_learn_to_balance_the_cartpole(processes):
    task = Path(__file__).parents[3] / "examples/cartpole.py:CartPole"
    (processes.folder / "config.json").write_text("{}")
    run = processes.run(
        "iota_run", "config.json", "--task", task, "--serial", "--env_steps=12000", "--json"
    )
    assert run.json["best"]["score"] > 100  # A random policy gets 22.


def test_an_episode_made_of_a_tables_columns_travels_whole(tmp_path):
    table = np.arange(9.0).reshape(3, 3)
    store = RolloutStore(tmp_path, UseOnce())
    store.put([Record(Episode({}, *table.T, ended=True).as_record())], version=0)
    back = Episode.from_record(store.take()[0].data)
    assert np.array_equal([back.actions, back.log_probabilities, back.rewards], table.T)
