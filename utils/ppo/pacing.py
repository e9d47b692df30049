"""How many rollouts ACK may order now, so that none is too old when its round begins."""

import math
from dataclasses import dataclass

from utils.ppo.settings import Hyperparameters


@dataclass
class Pace:
    """Where one ACK stands in its rounds. Lags are in versions, or steps of the optimizer."""

    gathered: int = 0  # environment steps for the next round
    batches: int = 0  # in the round that is under way, or else in the last one
    batches_left: int = 0
    began_at: int = 0  # the version with which that round began
    rollouts_seen: int = 0
    steps_seen: int = 0

    def note_rollout(self, steps: int) -> None:
        self.rollouts_seen += 1
        self.steps_seen += steps

    def begin_round(self, batches: int, version: int) -> None:
        self.gathered = 0
        self.batches = batches
        self.batches_left = batches
        self.began_at = version

    def rollouts_wanted(self, settings: Hyperparameters, version: int, pending: int) -> int:
        """Count the rollouts of all rounds that will begin within `max_lag` versions from now.

        `pending` of this ACK's updates are not yet in the weights of `version`.
        """
        # Other ACKs' updates make versions too.
        per_batch = 1.0
        if done := self.batches - self.batches_left:
            per_batch = max(1.0, (version - self.began_at) / done)
        spare = settings.max_lag - per_batch * (pending + self.batches_left)
        if spare < 0:
            return 0
        if not self.steps_seen:
            return 1
        size = self.steps_seen / self.rollouts_seen
        later_rounds = int(spare / (per_batch * self.batches)) if self.batches else 0
        missing = max(1, settings.round_size - self.gathered)
        return math.ceil(missing / size) + later_rounds * math.ceil(settings.round_size / size)
