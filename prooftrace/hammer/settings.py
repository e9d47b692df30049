"""The config keys of the Task `hammer`."""

from prooftrace.learn.settings import AlgorithmSettings
from utils.config import fixed, live
from utils.iota.settings import IotaSettings
from utils.train.settings import TrainSettings

LIBRARIES = tuple(
    tuple(f"Library/{name}.ml" for name in group.split())
    for group in (
        "rstc wo binomial integer jacobi",
        "binary bitsize frag analysis transc poly",
        "grouptheory modmul_group",
    )
)
"""With the files that they need, these have the validation files and half of `Library/`."""


class HammerSettings(AlgorithmSettings):
    """The settings of the Task `hammer`."""

    train: TrainSettings = TrainSettings(
        optimizer="adamw",
        learning_rate=0.003,
        learning_rate_period=7000,
        weight_decay=0.05,
        batch_size=64,
    )
    iota: IotaSettings = IotaSettings(test_interval=2000, final_test_seconds=600)

    load: tuple[str, ...] = fixed(
        (), "Your own files. If there are any, the shipped weights are trained on them alone."
    )
    files: tuple[str, ...] = fixed(
        ("arith.ml", "lists.ml", "real.ml", "int.ml", "sets.ml", "iterate.ml", "cart.ml"),
        "Otherwise new weights are trained on these files of the core,",
    )
    libraries: tuple[tuple[str, ...], ...] = fixed(
        LIBRARIES, "and on all that each of these lists loads, in a HOL Light of its own."
    )
    setback: int = fixed(
        200, "One search in eight hides up to so many theorems right before its goal.", ge=0
    )
    width: int = fixed(64, "The width of the networks' hidden layers.", ge=1, le=4096)
    effort: float = live(1.2, "The effort that WRK may spend on a problem.", gt=0, le=600)
    noise: float = live(
        0.7, "The standard deviation of the noise in WRK's priorities.", ge=0, le=10
    )
    batches_per_rollout: float = live(
        2.0, "ACK takes so many batches for each rollout, then waits for WRK.", gt=0
    )
    recency: float = live(
        1.0, "A search is drawn by this power of its place in the order of all.", ge=0, le=10
    )
    test_effort: float = fixed(1.0, "The effort that TST may spend on a theorem.", gt=0, le=600)
    test_theorems: int = fixed(100, "How many theorems TST attempts.", ge=1)
