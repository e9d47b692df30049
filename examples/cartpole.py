"""Balance Gymnasium's CartPole-v1, with the loss and the roles that `prooftrace_ppo_run` uses.

iota_run configs/dev.json --task examples/cartpole.py:CartPole --steps 3000
"""

from collections.abc import Callable

import gymnasium
import numpy as np
import torch
from torch import nn

from utils.iota.settings import IotaSettings
from utils.metrics import Metric, Metrics
from utils.ppo.episodes import Episode, Picks, draw, gathered
from utils.ppo.settings import Hyperparameters, PpoSettings
from utils.ppo.task import Outputs, PpoTask
from utils.train.seeds import seed_of
from utils.train.settings import TrainSettings
from utils.train.task import Evaluation

NAME = "CartPole-v1"
EPISODES = 100  # in each evaluation
ROLLOUT_STEPS = 128
"""A rollout is a small part of a round, so that few steps wait in the store and grow stale."""
REWARD_SCALE = 0.1
"""Scaling the rewards keeps the values near the range of a new network's outputs."""


class CartPoleSettings(PpoSettings):
    """PPO's settings, with defaults that suit CartPole."""

    train: TrainSettings = TrainSettings(learning_rate=1e-3, batch_size=256, grad_norm_max=0.5)
    iota: IotaSettings = IotaSettings(max_staleness=1, test_interval=80)
    ppo: Hyperparameters = Hyperparameters(
        round_size=1024, passes=10, discount=0.98, trace_decay=0.9
    )


class CartPole(PpoTask[CartPoleSettings]):
    """PPO with separate policy and value networks. An episode may span several rollouts."""

    name = "cartpole"
    settings_class = CartPoleSettings

    _observation: np.ndarray | None = None  # the latest of an unfinished episode
    _return = 0.0  # that episode's return so far

    def build(self) -> dict[str, nn.Module]:
        self._environment = gymnasium.make(NAME)
        return {"policy": _network(outputs=2, gain=0.01), "value": _network(outputs=1, gain=1)}

    def outputs(self, picks: Picks) -> Outputs:
        observations = torch.from_numpy(gathered(picks, "observations")).to(self.device)
        logits = self.modules["policy"](observations)
        values = self.modules["value"](observations)
        return Outputs(logits, torch.ones_like(logits, dtype=torch.bool), values[:, 0])

    def play(self, generator: np.random.Generator) -> tuple[list[Episode], Metrics]:
        episodes = []
        metrics = Metrics()
        left = ROLLOUT_STEPS
        while left:
            episode = self._play_segment(left, generator)
            episodes.append(episode)
            left -= len(episode.actions)
            if self._observation is None:
                metrics.add({"return": Metric(self._return, 1)})
        return episodes, metrics

    def evaluate(self, split: str) -> Evaluation:
        seed = seed_of(split, self.settings.run.seed)
        return Evaluation({"return": mean_return(self._logits, seed)}, score="return")

    def _logits(self, observations: np.ndarray) -> np.ndarray:
        logits: torch.Tensor = self.modules["policy"](torch.tensor(observations).to(self.device))
        return logits.float().numpy(force=True)

    def _play_segment(self, max_steps: int, generator: np.random.Generator) -> Episode:
        """Plays up to `max_steps` steps of the unfinished episode, or of a new one."""
        if self._observation is None:
            self._observation, _ = self._environment.reset(seed=int(generator.integers(2**32)))
            self._return = 0.0
        observations = [np.asarray(self._observation)]
        terminated = truncated = False
        steps: list[tuple[int, float, float]] = []
        while len(steps) < max_steps and not (terminated or truncated):
            action, log_probability = draw(self._logits(observations[-1]), generator)
            observation, reward, terminated, truncated, _ = self._environment.step(action)
            observations.append(observation)
            steps.append((action, log_probability, float(reward)))
            self._return += float(reward)
        self._observation = None if terminated or truncated else observations[-1]
        actions, log_probabilities, rewards = map(np.array, zip(*steps, strict=True))
        seen = {"observations": np.array(observations)}
        return Episode(seen, actions, log_probabilities, REWARD_SCALE * rewards, ended=terminated)


def mean_return(logits_of: Callable[[np.ndarray], np.ndarray], seed: int) -> float:
    """Plays EPISODES new episodes in parallel, sampling actions as training does."""
    environments = gymnasium.make_vec(NAME, EPISODES)
    generator = np.random.default_rng(seed)
    observations, _ = environments.reset(seed=seed)
    total = 0.0
    running = np.ones(EPISODES, np.bool_)
    while running.any():
        # The argmax of logits plus Gumbel noise is a sample from their softmax.
        actions = (logits_of(observations) + generator.gumbel(size=(EPISODES, 2))).argmax(axis=1)
        observations, rewards, terminated, truncated, _ = environments.step(actions)
        total += rewards[running].sum()
        running &= ~(terminated | truncated)
    return float(total / EPISODES)


def _network(outputs: int, gain: float) -> nn.Module:
    """Makes an MLP whose last layer has this `gain`. A small one starts a policy near uniform."""
    layers = nn.Linear(4, 64), nn.Linear(64, 64), nn.Linear(64, outputs)
    for layer in layers:
        nn.init.orthogonal_(layer.weight, gain if layer is layers[-1] else 2**0.5)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layers[0], nn.Tanh(), layers[1], nn.Tanh(), layers[2])
