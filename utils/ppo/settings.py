"""The settings of any Task that learns by PPO."""

from utils.config import Settings, live
from utils.iota.settings import IotaSettings
from utils.train.settings import LearnerSettings, TaskSettings


class Hyperparameters(Settings):
    """The hyperparameters of PPO's rounds and loss."""

    round_size: int = live(2048, "Steps of rollouts that ACK gathers for one round.", ge=1)
    passes: int = live(4, "How often a round goes through its steps.", ge=1)
    max_lag: int = live(
        8, "Versions by which a rollout may lag when ACK takes it. WRK keeps within that.", ge=0
    )
    clip: float = live(0.2, "The share by which a round may change a probability.", gt=0, lt=1)
    discount: float = live(0.99, "What a reward is worth one step earlier.", ge=0, le=1)
    trace_decay: float = live(0.95, "V-trace's lambda: 0 trusts the values, 1 rewards.", ge=0, le=1)
    value_coeff: float = live(0.5, "Weight of the value loss.", ge=0)
    entropy_coeff: float = live(0.0, "Weight of the bonus for the policy's entropy.", ge=0)


class PpoSettings(TaskSettings):
    """The settings of a PpoTask."""

    # Rollouts made ahead of need would only grow stale.
    learner: LearnerSettings = LearnerSettings(rollout_interval=0)
    # Each gradient is on the newest weights, as in one process.
    iota: IotaSettings = IotaSettings(max_staleness=1, max_pending=1)
    ppo: Hyperparameters = Hyperparameters()
