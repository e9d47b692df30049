"""The settings of `ppo`."""

from prooftrace.learn.settings import ProverSettings
from utils.config import fixed, live
from utils.iota.settings import IotaSettings
from utils.ppo.settings import Hyperparameters, PpoSettings
from utils.train.settings import LearnerSettings, TrainSettings


class ProverPpoSettings(ProverSettings, PpoSettings):
    """The settings of `ppo`."""

    train: TrainSettings = TrainSettings(learning_rate=2e-4, batch_size=256)
    learner: LearnerSettings = PpoSettings().learner
    iota: IotaSettings = IotaSettings(max_staleness=1, test_interval=500)
    ppo: Hyperparameters = Hyperparameters(passes=2, max_lag=32, discount=0.6, value_coeff=0.2)

    shortlist: int = fixed(
        16, "WRK draws each step from so many of the best candidates.", ge=2, le=1024
    )
    progress_reward: float = live(
        1.0,
        "From 0, which rewards only the proof, to 1, which rewards each useful step.",
        ge=0,
        le=1,
    )
    trust_coeff: float = live(0.1, "Weight of the loss that makes each score a logit.", ge=0)
