"""The settings of the Tasks that learn to prove."""

import functools
import pkgutil
from collections.abc import Collection
from pathlib import Path

from prooftrace.algorithms import TABLE
from prooftrace.models.settings import ModelSettings
from prooftrace.problems.dataset.extraction import extract
from prooftrace.problems.dataset.mixing import with_distractors
from prooftrace.problems.dataset.problem_set import ProblemSet
from prooftrace.problems.settings import DataSettings
from prooftrace.search.settings import EvalSettings, SearchSettings
from utils.config import Schema, fixed, live, local
from utils.iota.settings import IotaSettings
from utils.train.settings import PlaceSettings, StoreSettings, TaskSettings, TrainSettings

SHIPPED = Path(__file__).parents[1] / "data" / "policy.safetensors"
"""The bundle that `benchmarks/policies.py best` makes."""
SHIPPED_OF = {"lm": SHIPPED, "ppo": SHIPPED.with_name("reinforced.safetensors")}
"""The shipped weights by algorithm. `benchmarks/reinforcement.py` trains `ppo`'s from `lm`'s."""


def average_decay(default: float) -> float:
    """Declares the key `average_decay`, whose default differs between algorithms."""
    meaning = "Searches use a running average of the weights, which keeps this share; 0 for none."
    decay: float = fixed(default, meaning, ge=0, lt=1)
    return decay


class _ProverPlaces(PlaceSettings):
    prefix = "prooftrace_"


class _ProverStore(StoreSettings):
    prefix = "prooftrace_search_"


class AlgorithmSettings(TaskSettings):
    """The base of every algorithm's settings. One config can serve all algorithms."""

    # The keys of the algorithm `search` start as those of every WRK's search do. So the others
    # leave its keys alone one by one, and still refuse a mistyped key of their own.
    neighbours = tuple(f"prooftrace_{name}_" for name in TABLE if name != "search")

    places: PlaceSettings = _ProverPlaces()
    store: StoreSettings = _ProverStore()

    @classmethod
    def is_neighbours_key(cls, name: str) -> bool:
        return any(name in _keys_of(algorithm) for algorithm in TABLE)


@functools.cache
def _keys_of(algorithm: str) -> Collection[str]:
    return Schema(f"prooftrace_{algorithm}", pkgutil.resolve_name(TABLE[algorithm].settings)).keys


class ProverSettings(AlgorithmSettings):
    """The settings that the algorithms which prove step by step share."""

    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    search: SearchSettings = SearchSettings()
    evaluation: EvalSettings = EvalSettings()

    average_decay: float = average_decay(0.0)

    def problems(self, jobs: int | None = None) -> ProblemSet:
        data = self.data
        cache = data.cache(self.run.run_dir)
        corpus = data.provide_corpus()
        problems = extract(corpus, cache, data.sequence_length, data.test_filter, jobs)
        return with_distractors(problems, data.distractors)


class ImitationSettings(ProverSettings):
    """The settings that `lm`, `v` and `search` share."""

    # TST scores the end of each cosine period, when the weights have settled.
    train: TrainSettings = TrainSettings(
        learning_rate=3e-3, learning_rate_period=500, batch_size=128
    )
    iota: IotaSettings = IotaSettings(test_interval=500)

    action_coeff: float = live(0.2, "Weight of the loss on which rule comes next.", ge=0)
    value_coeff: float = live(0.2, "Weight of the value loss.", ge=0)
    trust_coeff: float = live(0.1, "Weight of the loss that makes each score a logit.", ge=0)
    discount: float = fixed(
        0.95, "A state's value is this to the power of steps to go.", gt=0, le=1
    )
    mistakes: float = live(
        1.0, "Wrong steps in one of ACK's own attempts, for each recorded step.", ge=0, le=100
    )
    state_share: float = live(1.0, "Share of an attempt's states that ACK keeps.", ge=0.01, le=1)
    rollout_share: float = live(
        0.8, "Share of problems that ACK takes from WRK's rollouts, if any wait.", ge=0, le=1
    )
    reuse: float = live(3.0, "How often ACK learns from each state, on average.", gt=0)
    buffer_size: int = local(
        20_000, "States that an ACK keeps, at 11 kB each, or 1.5 kB with `features`.", ge=1
    )


class ExpertSettings(ImitationSettings):
    """The settings of `search`, which is expert iteration."""

    train: TrainSettings = TrainSettings(learning_rate=3e-4, batch_size=256)

    average_decay: float = average_decay(0.99)
    recorded_proofs: bool = fixed(
        True, "Whether the recorded proofs count as known. If not, it learns from its own alone."
    )
    easy_weight: float = live(
        0.5, "ACK draws a problem by its failure rate plus this.", gt=0, le=1000
    )
    rollout_share: float = live(
        0.1, "Share of ACK's attempts that retrace a stored failure, if there is one.", ge=0, le=1
    )
    choice_share: float = live(
        0.9, "The part of the step loss that any one right candidate satisfies.", ge=0, le=1
    )
    action_coeff: float = live(0.0, "Weight of the loss on which rule comes next.", ge=0)
    trust_coeff: float = live(0.02, "Weight of the loss that makes each score a logit.", ge=0)
    reuse: float = live(2.0, "How often ACK learns from each state, on average.", gt=0)
    value_rate_factor: float = live(
        1.0, "The value's learning rate, as a multiple of the policy's.", ge=0, le=1000
    )


class LmSettings(ImitationSettings):
    """The settings of `lm`."""


class VSettings(LmSettings):
    """The settings of `v`."""

    value_coeff: float = live(2.0, "Weight of the value loss.", ge=0)
    discount: float = fixed(
        0.98, "A state's value is this to the power of steps to go.", gt=0, le=1
    )
    rollout_share: float = live(
        0.5, "Share of problems that ACK takes from WRK's rollouts, if any wait.", ge=0, le=1
    )
