"""Your own network and wrappers for a Gymnasium environment. Without them, `--env ID` is enough.

iota_run configs/dev.json --task examples/cartpole.py:CartPole --env_steps 50000
"""

from collections.abc import Sequence
from typing import Any

import gymnasium
from torch import nn

from utils.gym.task import GymTask


class CartPole(GymTask):
    """CartPole-v1, seen through its last two observations, with one wide layer."""

    name = "cartpole"

    def make_environment(self) -> gymnasium.Env[Any, Any]:
        return gymnasium.wrappers.FrameStackObservation(gymnasium.make("CartPole-v1"), 2)

    def make_network(self, shapes: Sequence[tuple[int, ...]], outputs: int) -> nn.Module:
        ((inputs,),) = shapes
        return nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, outputs))
