"""The config keys of the Task `hammer`."""

from prooftrace.learn.settings import AlgorithmSettings
from utils.config import fixed, live
from utils.iota.settings import IotaSettings
from utils.train.settings import TrainSettings


class HammerSettings(AlgorithmSettings):
    """The settings of the Task `hammer`."""

    # Adam's penalty holds at zero the weights with few examples, such as a rare tactic's.
    train: TrainSettings = TrainSettings(
        learning_rate=0.01, learning_rate_period=1000, weight_decay=0.003, batch_size=64
    )
    iota: IotaSettings = IotaSettings(test_interval=1000, final_test_seconds=600)

    files: tuple[str, ...] = fixed(
        ("arith.ml", "lists.ml", "real.ml", "int.ml", "sets.ml", "iterate.ml", "cart.ml"),
        "The core's files whose theorems are attempted.",
        min_length=1,
    )
    setback: int = fixed(200, "Up to so many theorems right before a goal are hidden.", ge=0)
    width: int = fixed(32, "The width of the hidden layer that ranks lemmas.", ge=1, le=4096)
    effort: float = live(0.7, "The effort that WRK may spend on a theorem.", gt=0, le=600)
    noise: float = live(
        0.5, "The standard deviation of the noise in WRK's priorities.", ge=0, le=10
    )
    batches_per_rollout: float = live(
        1.25, "ACK takes so many batches for each rollout, then waits for WRK.", gt=0
    )
    test_effort: float = fixed(1.0, "The effort that TST may spend on a theorem.", gt=0, le=600)
    test_theorems: int = fixed(40, "How many theorems TST attempts.", ge=1)
