"""The settings of GymTask."""

import re
from typing import Annotated

from pydantic import JsonValue, PositiveInt

from utils.config import NAMES_MODULE, fixed, live
from utils.iota.settings import IotaSettings
from utils.ppo.settings import Hyperparameters, PpoSettings
from utils.train.settings import LearnerSettings, TrainSettings

_STEPS_BETWEEN_VALIDATIONS = 400
_LONGEST_FOLDER_NAME = 100


class GymSettings(PpoSettings):
    """The settings of a GymTask."""

    train: TrainSettings = TrainSettings(learning_rate=2e-3, batch_size=512, grad_norm_max=0.5)
    learner: LearnerSettings = LearnerSettings(
        rollout_interval=0, validation_interval=_STEPS_BETWEEN_VALIDATIONS, log_interval=40
    )
    iota: IotaSettings = IotaSettings(
        max_staleness=1,
        max_pending=1,
        durable_weights=False,
        test_interval=_STEPS_BETWEEN_VALIDATIONS,
    )
    ppo: Hyperparameters = Hyperparameters(passes=10)

    env: Annotated[str, NAMES_MODULE] = fixed("", "ID or MODULE:ID; `--env` sets it.")
    env_kwargs: dict[str, JsonValue] = fixed(
        {}, "For `gymnasium.make`: the environment's own, or `max_episode_steps`."
    )
    envs: int = live(8, "Copies of the environment that each WRK steps together.", ge=1, le=2**16)
    rollout_steps: int = live(64, "Steps of each copy in one rollout.", ge=1, le=2**20)
    action_masks: bool = fixed(True, "Keeps to the environment's action masks, if it has any.")
    hidden_sizes: tuple[PositiveInt, ...] = fixed(
        (64, 64), "The layers of the policy's MLP, and of the value's."
    )
    initial_deviation: float = fixed(
        0.5, "Of a Box action at first, as a share of half its range.", gt=0, le=100
    )
    normalize_observations: bool = fixed(True, "By their running mean and deviation.")
    normalize_rewards: bool = fixed(True, "By the running deviation of the discounted return.")
    validation_episodes: int = live(16, "Played for each validation; 0 for none.", ge=0)
    test_episodes: int = live(100, "Played for the test score.", ge=1)
    evaluation_steps: int = live(
        10_000, "Ends a scored episode, if the environment has no time limit.", ge=1
    )

    def folder_name(self, task_name: str) -> str:
        """Give each environment a run of its own, such as `gym-CartPole-v1`."""
        name = re.sub(r"[^\w.-]", "_", self.env.rpartition(":")[2], flags=re.ASCII)
        return f"{task_name}-{name[:_LONGEST_FOLDER_NAME]}" if name else task_name
