"""Clipped policy gradient, with V-trace for the lag between WRK and ACK.

ACK works in rounds. It gathers episodes, and judges them once with the weights that it has then.
V-trace corrects for how that policy differs from those that acted. The round's passes are then
clipped against that policy, so the lag does not use up the clip.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from utils.metrics import Metric, Metrics
from utils.ppo.episodes import Episode, Picks
from utils.ppo.losses import clipped_loss, entropy, log_policy, standardized, vtrace
from utils.ppo.settings import PpoSettings
from utils.train.assembly import inference, model_hash
from utils.train.rollouts import Record, UseOnce
from utils.train.task import Loss, Rollout, Shard, Task

OwnSettings = TypeVar("OwnSettings", bound=PpoSettings)


class Outputs(NamedTuple):
    """What the network gives for some states: logits, a mask of legal actions, and values."""

    scores: torch.Tensor  # [states, actions]
    legal: torch.Tensor  # [states, actions]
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


class PpoTask(Task[OwnSettings, PpoBatch]):
    """A Task that learns by PPO. A subclass defines `build`, `play`, `outputs` and `evaluate`."""

    retention = UseOnce(capacity=2)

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

    def rollout(self, seed: int) -> Rollout:
        episodes, metrics = self.play(np.random.default_rng(seed))
        metrics.add({"steps": Metric(sum(len(episode.actions) for episode in episodes))})
        return Rollout(
            [Record({"data": self._rollout_tag, **e.as_json()}) for e in episodes], metrics
        )

    def loss(self, batch: PpoBatch) -> dict[str, Loss]:
        return self.terms(batch, self.outputs(batch.picks))

    def terms(self, batch: PpoBatch, outputs: Outputs) -> dict[str, Loss]:
        """Compute PPO's loss terms and diagnostics from the network's outputs on a batch."""
        settings = self.settings.ppo
        count = len(batch.steps.actions)
        actions, before, lags, targets, advantages, weights = (
            torch.from_numpy(column).to(self.device, torch.float32) for column in batch.steps
        )
        logs = log_policy(outputs.scores, outputs.legal)
        log_ratios = logs.gather(1, actions.long()[:, None])[:, 0] - before
        errors = outputs.values - targets
        changes = log_ratios.detach().expm1()  # the probability ratio, less 1
        # Weighted only now: centred afterwards, an error that all values share would have pushed
        # the policy on in whichever way it last moved.
        surrogate = weights * clipped_loss(log_ratios, advantages, settings.clip)
        return {
            "policy_loss": Loss(surrogate.sum(), count),
            "value_loss": Loss(errors.square().sum(), count, settings.value_coeff),
            "entropy": Loss(entropy(logs).sum(), count, -settings.entropy_coeff),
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
            episodes: list[Episode] = []
            while sum(len(episode.actions) for episode in episodes) < self.settings.ppo.round_size:
                records = self.store.take()
                if not records:
                    yield None
                ours = (
                    record for record in records if record.data.get("data") == self._rollout_tag
                )
                episodes += (Episode.from_json(record.data) for record in ours)
            yield from self.round(episodes, generator)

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
    def _rollout_tag(self) -> str:
        """Marks our rollouts: another Task or model may have left some in the same store."""
        return f"{self.name} {model_hash(self)}"

    def _with_targets(self, episode: Episode) -> Steps:
        settings = self.settings.ppo
        count = len(episode.actions)
        parts = [
            self.outputs([(episode, r)]) for r in self._minibatches(np.arange(episode.state_count))
        ]
        scores, legal, estimates = map(torch.cat, zip(*parts, strict=True))
        logs = log_policy(scores, legal).numpy(force=True)[np.arange(count), episode.actions]
        values = estimates.float().numpy(force=True)
        ratios = logs - episode.log_probabilities
        last_value = 0.0 if episode.ended else float(values[count])
        traced = vtrace(
            episode.rewards,
            values[:count],
            last_value,
            ratios,
            settings.discount,
            settings.trace_decay,
        )
        return Steps(episode.actions, logs, np.abs(ratios), *traced)

    def _minibatches(self, rows: np.ndarray) -> list[np.ndarray]:
        """Split rows into parts of about the batch size: a small remainder would be noisy."""
        return np.array_split(rows, max(1, round(len(rows) / self.settings.train.batch_size)))


def _shuffled(owners: np.ndarray, together: int, generator: np.random.Generator) -> np.ndarray:
    """Order the steps: shuffled within each episode, and then `together` at a time."""
    within = np.lexsort((generator.random(len(owners)), owners))
    ranks = generator.permutation(len(owners))[np.arange(len(owners)) // together]
    return within[ranks.argsort(kind="stable")]
