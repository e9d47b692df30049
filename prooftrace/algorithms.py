"""The table of learning algorithms, from which their commands and config prefixes follow.

setup.py reads it too, so it names classes and imports none.
"""

from typing import NamedTuple


class Algorithm(NamedTuple):
    """A Task and its settings, each as `MODULE:CLASS`. Its keys start with `prooftrace_NAME_`."""

    task: str
    settings: str


TABLE = {
    "lm": Algorithm("prooftrace.learn.lm:LmTask", "prooftrace.learn.settings:LmSettings"),
    "v": Algorithm("prooftrace.learn.v:VTask", "prooftrace.learn.settings:VSettings"),
    "search": Algorithm(
        "prooftrace.learn.search:SearchTask", "prooftrace.learn.settings:ExpertSettings"
    ),
    "ppo": Algorithm(
        "prooftrace.learn.ppo:ProverPpoTask", "prooftrace.learn.ppo_settings:ProverPpoSettings"
    ),
    "hammer": Algorithm(
        "prooftrace.hammer.task:HammerTask", "prooftrace.hammer.settings:HammerSettings"
    ),
}

TASKS = {name: algorithm.task for name, algorithm in TABLE.items()}
ALGORITHMS = {name: task for name, task in TASKS.items() if name != "hammer"}
"""The Tasks that prove problems step by step, with one kind of model."""
