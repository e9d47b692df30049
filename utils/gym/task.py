"""PPO on any Gymnasium environment."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from utils.errors import InputError
from utils.gym.actions import DiscreteActions, actions_of
from utils.gym.environments import Environment, Environments, make_environment
from utils.gym.networks import default_network
from utils.gym.normalization import CLIP, Moments
from utils.gym.observations import VECTOR, Inputs, Observations
from utils.gym.playing import Player, play_to_the_end
from utils.gym.settings import GymSettings
from utils.metrics import Metrics
from utils.ppo.distributions import Distribution
from utils.ppo.episodes import Episode, Picks, gathered
from utils.ppo.task import Outputs, PpoBatch, PpoTask
from utils.train.assembly import inference
from utils.train.seeds import seed_of
from utils.train.task import Evaluation, Loss, NoDataError

_POLICY_GAIN = 0.01
"""Shrinks the policy's last layer, so that all actions start about equally likely."""


class GymTask(PpoTask[GymSettings]):
    """Learns an environment by PPO. A subclass may change `make_network` and `make_environment`."""

    name = "gym"
    settings_class = GymSettings

    _player: Player | None = None
    _round_moments: Sequence[torch.Tensor] = ()

    def make_environment(self) -> Environment:
        """Make one copy of the environment."""
        return make_environment(self.settings)

    def make_network(self, shapes: Sequence[tuple[int, ...]], outputs: int) -> nn.Module:
        """Make the policy's network or the value's. It is called with a batch of each shape.

        The vector comes first, if there is one, and then each image, with its channels first.
        """
        return default_network(shapes, self.settings.hidden_sizes, outputs)

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """Return the likeliest action for one of the environment's observations."""
        legal = None
        if action_mask is not None and isinstance(self._actions, DiscreteActions):
            legal = self._actions.legal([action_mask])
        with inference(self):
            scores = self._policy(self._observations.encode([observation]))
        return self._actions.for_environment(self._actions.choose(scores, legal, None))[0]

    def build(self) -> dict[str, nn.Module]:
        with contextlib.closing(self.make_environment()) as environment, self._naming():
            self._observations = Observations(environment.observation_space)
            self._actions = actions_of(environment.action_space)
            self._time_limit = environment.spec.max_episode_steps if environment.spec else None
        policy = self._checked_network(self._actions.outputs)
        _shrink_last_layer(policy, self._actions.outputs)
        is_tracked = self._observations.is_continuous & self.settings.normalize_observations
        self._observation_moments = Moments(is_tracked)
        self._return_moments = Moments(np.array([self.settings.normalize_rewards]))
        return {
            "policy": policy,
            "value": self._checked_network(1),
            "head": self._actions.make_head(self.settings.initial_deviation),
            "observation_moments": self._observation_moments,
            "return_moments": self._return_moments,
        }

    def play(self, generator: np.random.Generator) -> tuple[list[Episode], Metrics]:
        settings = self.settings
        with self._naming():
            player = self._started_player(generator)
            played = player.play(
                self._policy, settings.rollout_steps, settings.ppo.discount, generator
            )
            _require_finite("reward", played.rewards)
            _require_finite("observation", *played.inputs.values())
        seen = played.inputs | {"discounted": played.discounted}
        legal = None
        if played.legal is not None:
            seen["legal"] = played.legal
            legal = torch.from_numpy(played.legal[: len(played.actions)])
        policy = self._actions.distribution(torch.from_numpy(played.scores), legal)
        logs = policy.log_probability(torch.from_numpy(played.actions)).numpy()
        episode = Episode(seen, played.actions, logs, played.rewards, False, played.successors)
        return [episode], played.metrics

    def round(
        self, episodes: Sequence[Episode], generator: np.random.Generator
    ) -> Iterator[PpoBatch]:
        """Normalize the whole round by moments that include it.

        SYN hears of a buffer only if `loss` changes it. So the old ones are put back until then.
        """
        buffers = self._moments()
        old = [buffer.clone() for buffer in buffers]
        if VECTOR in self._observations.shapes:
            vectors = [episode.seen[VECTOR][: len(episode.actions)] for episode in episodes]
            self._observation_moments.add(np.concatenate(vectors))
        if self.settings.normalize_rewards:
            discounted = np.concatenate([episode.seen["discounted"] for episode in episodes])
            self._return_moments.add(discounted[:, None])
            deviation = self._return_moments.deviation().item()
            episodes = [
                episode._replace(rewards=(episode.rewards / deviation).clip(-CLIP, CLIP))
                for episode in episodes
            ]
        batches = list(super().round(episodes, generator))
        self._round_moments = [buffer.clone() for buffer in buffers]
        self._set_moments(old)
        return iter(batches)

    def loss(self, batch: PpoBatch) -> dict[str, Loss]:
        self._set_moments(self._round_moments)
        return super().loss(batch)

    def outputs(self, picks: Picks) -> Outputs:
        inputs = self._tensors({name: gathered(picks, name) for name in self._observations.shapes})
        legal = None
        if "legal" in picks[0][0].seen:
            legal = torch.from_numpy(gathered(picks, "legal")).to(self.device)
        return Outputs(self._scores(inputs), legal, self.modules["value"](*inputs)[:, 0])

    def distribution(self, outputs: Outputs) -> Distribution:
        return self._actions.distribution(outputs.scores, outputs.legal)

    def evaluate(self, split: str) -> Evaluation:
        """Play with the likeliest actions. A split's episodes have the same seeds in every run."""
        settings = self.settings
        count = settings.test_episodes if split == "test" else settings.validation_episodes
        if not count:
            raise NoDataError(f"the Task {self.name} plays no {split} episodes")
        seeds = [seed_of(split, number) for number in range(count)]
        most_steps = self._time_limit or settings.evaluation_steps
        waves = []
        environments = self._environments(min(count, settings.envs))
        with contextlib.closing(environments), self._naming():
            for first in range(0, count, settings.envs):
                environments.reset(seeds[first : first + settings.envs], settings.action_masks)
                waves.append(play_to_the_end(environments, self._actions, self._policy, most_steps))
        returns, lengths, unfinished = np.concatenate(waves).T
        metrics = {
            "return": returns.mean(),
            "return_deviation": returns.std(),
            "length": lengths.mean(),
            "episodes": count,
            "unfinished": unfinished.sum(),
        }
        return Evaluation(metrics, score="return")

    def _checked_network(self, outputs: int) -> nn.Module:
        """Make a network and call it once, which also gives any lazy layers their sizes."""
        shapes = list(self._observations.shapes.values())
        network = self.make_network(shapes, outputs).eval()
        with torch.no_grad():
            given = list(network(*(torch.zeros(2, *shape) for shape in shapes)).shape)
        if given != [2, outputs]:
            raise InputError(
                f"the Task {self.name}: for 2 states, the network that make_network made for "
                f"{outputs} outputs gives the shape {given}, and not [2, {outputs}]"
            )
        return network

    def _environments(self, count: int) -> Environments:
        copies = [self.make_environment() for _ in range(count)]
        return Environments(copies, self._observations, self._actions)

    def _started_player(self, generator: np.random.Generator) -> Player:
        """Return the Player, which is new at first, and after an edit of `envs`."""
        count = self.settings.envs
        if self._player is None or len(self._player.environments) != count:
            if self._player:
                self._player.environments.close()
            environments = self._environments(count)
            seeds = generator.integers(2**31, size=count).tolist()
            environments.reset(seeds, self.settings.action_masks)
            self._player = Player(environments, self._actions)
        return self._player

    def _tensors(self, inputs: Inputs) -> list[torch.Tensor]:
        tensors = []
        for name, rows in inputs.items():
            if name == VECTOR:
                vectors = self._observation_moments.standardized(rows)
                tensors.append(torch.from_numpy(vectors).to(self.device))
            else:
                pixels = torch.from_numpy(rows).to(self.device)
                tensors.append(self._observations.scaled_image(name, pixels))
        return tensors

    def _scores(self, inputs: Sequence[torch.Tensor]) -> torch.Tensor:
        scores: torch.Tensor = self.modules["head"](self.modules["policy"](*inputs))
        return scores

    def _policy(self, inputs: Inputs) -> np.ndarray:
        return self._scores(self._tensors(inputs)).float().numpy(force=True)

    def _moments(self) -> list[torch.Tensor]:
        both = self._observation_moments, self._return_moments
        return [buffer for each in both for buffer in (each.count, each.mean, each.variance)]

    def _set_moments(self, values: Sequence[torch.Tensor]) -> None:
        for buffer, value in zip(self._moments(), values, strict=False):
            buffer.copy_(value)

    @contextlib.contextmanager
    def _naming(self) -> Iterator[None]:
        """Put the environment's name before an error that is about it."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.settings.env or self.name}: {error}") from None


def _shrink_last_layer(policy: nn.Module, outputs: int) -> None:
    *_, last = policy.modules()
    if type(last) is nn.Linear and last.out_features == outputs:
        for weight in last.parameters():
            weight.data *= _POLICY_GAIN


def _require_finite(what: str, *arrays: np.ndarray) -> None:
    if not all(np.isfinite(array).all() for array in arrays if array.dtype.kind == "f"):
        raise InputError(f"it gave a NaN or an infinite {what}, which cannot be learned from")
