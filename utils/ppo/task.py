"""Clipped policy gradient, with V-trace for the lag between WRK and ACK.

ACK works in rounds. It gathers episodes, and judges them once with the weights that it has then.
V-trace corrects for how that policy differs from those that acted. The round's passes are then
clipped against that policy, so the lag does not use up the clip. ACK orders rollouts only
for the rounds that will begin within `max_lag` steps, and drops any that arrive later.
"""

from abc import abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from utils.metrics import ENV_STEPS, Metric, Metrics
from utils.ppo.distributions import Categorical, Distribution
from utils.ppo.episodes import Episode, Picks
from utils.ppo.losses import clipped_loss, standardized, vtrace
from utils.ppo.pacing import Pace
from utils.ppo.settings import PpoSettings
from utils.train.assembly import inference, model_hash
from utils.train.rollouts import Record, UseOnce
from utils.train.task import Loss, Rollout, Shard, Task

OwnSettings = TypeVar("OwnSettings", bound=PpoSettings)


class Outputs(NamedTuple):
    """What the network gives for some states: logits, a mask of legal actions, and values."""

    scores: torch.Tensor  # [states, actions]
    legal: torch.Tensor | None  # [states, actions]; None if all are
    values: torch.Tensor  # [states]


class Steps(NamedTuple):
    """Per-step arrays, computed with the weights that their round began with."""

    actions: np.ndarray
    log_probabilities: np.ndarray
    lags: np.ndarray  # how far the actor's were from those
    targets: np.ndarray  # for the values
    advantages: np.ndarray
    weights: np.ndarray


class PpoBatch(NamedTuple):
    """A minibatch: some steps of some episodes, with their targets."""

    picks: Picks
    steps: Steps
    env_metrics: Mapping[str, Metric] = MappingProxyType({})


class PpoTask(Task[OwnSettings, PpoBatch]):
    """A Task that learns by PPO. A subclass defines `build`, `play`, `outputs` and `evaluate`."""

    retention = UseOnce(capacity=1024)  # It is `rollouts_wanted` that holds WRK back.

    @abstractmethod
    def play(self, generator: np.random.Generator) -> tuple[list[Episode], Metrics]:
        """Play one rollout: episodes of at least one step, whose actions come from `draw`."""

    @abstractmethod
    def outputs(self, picks: Picks) -> Outputs:
        """Run the network on some states. It must use no dropout, which would look like lag."""

    @property
    def together(self) -> int:
        """How many steps of one episode go into a batch at a time."""
        return 1

    def distribution(self, outputs: Outputs) -> Distribution:
        """Return the policy that the scores stand for: by default, one choice among the legal."""
        return Categorical(outputs.scores, outputs.legal)

    def rollout(self, seed: int) -> Rollout:
        episodes, metrics = self.play(np.random.default_rng(seed))
        metrics.add({"steps": Metric(sum(len(episode.actions) for episode in episodes))})
        return Rollout(
            [Record({"data": self._rollout_tag, **e.as_record()}) for e in episodes], metrics
        )

    def rollouts_wanted(self, pending: int) -> int:
        return self._pace.rollouts_wanted(self.settings.ppo, self.weights_version, pending)

    def env_metrics(self, batch: PpoBatch) -> Mapping[str, Metric]:
        return batch.env_metrics

    def loss(self, batch: PpoBatch) -> dict[str, Loss]:
        return self.terms(batch, self.outputs(batch.picks))

    def terms(self, batch: PpoBatch, outputs: Outputs) -> dict[str, Loss]:
        """Compute PPO's loss terms and diagnostics from the network's outputs on a batch."""
        settings = self.settings.ppo
        count = len(batch.steps.actions)
        actions, before, lags, targets, advantages, weights = (
            torch.from_numpy(column).to(self.device, torch.float32) for column in batch.steps
        )
        policy = self.distribution(outputs)
        log_ratios = policy.log_probability(actions) - before
        errors = outputs.values - targets
        # Weighted only now: centred afterwards, an error that all values share would have pushed
        # the policy on in whichever way it last moved.
        surrogate = weights * clipped_loss(log_ratios, advantages, settings.clip)
        log_ratios = log_ratios.detach()
        changes = log_ratios.expm1()  # the probability ratio, less 1
        return {
            "policy_loss": Loss(surrogate.sum(), count),
            "value_loss": Loss(errors.square().sum(), count, settings.value_coeff),
            "entropy": Loss(policy.entropy().sum(), count, -settings.entropy_coeff),
            "clipped": Loss((changes.abs() > settings.clip).sum(), count, groups=()),
            "kl": Loss((changes - log_ratios).sum(), count, groups=()),
            "lag": Loss(lags.sum(), count, groups=()),
        }

    def batches(
        self, split: str, seed: int, shard: Shard, position: int
    ) -> Iterator[PpoBatch | None]:
        """Yield training batches without end. Another `position` only starts a new round."""
        generator = np.random.default_rng([seed, shard.number, position])
        while split == "train":
            episodes, versions, dropped = yield from self._gather()
            sizes = [len(episode.actions) for episode in episodes]
            lag = float(np.average(self.weights_version - np.array(versions), weights=sizes))
            batches = list(self.round(episodes, generator))
            self._pace.begin_round(len(batches), self.weights_version)
            # A step is in a batch of each pass, and is counted once.
            shares = np.diff(np.linspace(0, sum(sizes), len(batches) + 1).astype(int))
            for batch, share in zip(batches, shares.tolist(), strict=True):
                self._pace.batches_left -= 1
                metrics = {
                    ENV_STEPS: Metric(share),
                    "env_steps_dropped": Metric(dropped),
                    "policy_lag": Metric(lag, 1),
                }
                dropped = 0
                yield batch._replace(env_metrics=metrics)

    def round(
        self, episodes: Sequence[Episode], generator: np.random.Generator
    ) -> Iterator[PpoBatch]:
        """Compute the episodes' advantages, and yield several passes of minibatches over them."""
        with inference(self):
            steps = Steps(
                *map(np.concatenate, zip(*map(self._with_targets, episodes), strict=True))
            )
        steps = steps._replace(advantages=standardized(steps.advantages))
        lengths = [len(episode.actions) for episode in episodes]
        owners = np.repeat(np.arange(len(episodes)), lengths)  # each step's episode
        starts = np.cumsum([0, *lengths])  # each episode's first step
        for _ in range(self.settings.ppo.passes):
            order = _shuffled(owners, self.together, generator)
            for rows in map(np.sort, self._minibatches(order)):
                parts = np.split(rows, rows.searchsorted(starts[1:-1]))
                picks = [(episodes[n], own - starts[n]) for n, own in enumerate(parts) if len(own)]
                yield PpoBatch(picks, Steps(*(column[rows] for column in steps)))

    @cached_property
    def _pace(self) -> Pace:
        return Pace()

    @cached_property
    def _rollout_tag(self) -> str:
        """Marks our rollouts: another Task or model may have left some in the same store."""
        return f"{self.name} {model_hash(self)}"

    def _gather(self) -> Generator[None, None, tuple[list[Episode], list[int], int]]:
        """Take a round's episodes from the store, and yield None while it has none.

        Returns them with the version that played each, and the steps that were too old.
        """
        pace = self._pace
        pace.gathered = 0
        pace.batches_left = 0
        episodes: list[Episode] = []
        versions: list[int] = []
        dropped = 0
        while pace.gathered < self.settings.ppo.round_size:
            records = self.store.take()
            ours = [record for record in records if record.data.get("data") == self._rollout_tag]
            if not records:
                yield None
            elif ours:
                taken = [Episode.from_record(record.data) for record in ours]
                steps = sum(len(episode.actions) for episode in taken)
                pace.note_rollout(steps)
                if abs(self.weights_version - ours[0].version) > self.settings.ppo.max_lag:
                    dropped += steps
                    continue
                episodes += taken
                versions += [record.version for record in ours]
                pace.gathered += steps
        return episodes, versions, dropped

    def _with_targets(self, episode: Episode) -> Steps:
        settings = self.settings.ppo
        count = len(episode.actions)
        logs = []
        values = []
        for rows in self._minibatches(np.arange(episode.state_count)):
            outputs = self.outputs([(episode, rows)])
            # A state at which the episode was cut off has no action, and borrows one.
            actions = torch.from_numpy(episode.actions[rows.clip(max=count - 1)]).to(self.device)
            logs.append(self.distribution(outputs).log_probability(actions))
            values.append(outputs.values.float())
        log_probabilities = torch.cat(logs)[:count].numpy(force=True)
        ratios = log_probabilities - episode.log_probabilities
        traced = vtrace(
            episode.rewards,
            torch.cat(values).numpy(force=True),
            episode.next_rows,
            ratios,
            settings.discount,
            settings.trace_decay,
        )
        return Steps(episode.actions, log_probabilities, np.abs(ratios), *traced)

    def _minibatches(self, rows: np.ndarray) -> list[np.ndarray]:
        """Split rows into parts of about the batch size: a small remainder would be noisy."""
        return np.array_split(rows, max(1, round(len(rows) / self.settings.train.batch_size)))


def _shuffled(owners: np.ndarray, together: int, generator: np.random.Generator) -> np.ndarray:
    """Order the steps: shuffled within each episode, and then `together` at a time."""
    if together == 1:
        return generator.permutation(len(owners))
    within = np.lexsort((generator.random(len(owners)), owners))
    ranks = generator.permutation(len(owners))[np.arange(len(owners)) // together]
    return within[ranks.argsort(kind="stable")]
