"""Prints docs/config.md from the settings classes. `make docs` writes it."""

import json
from collections.abc import Iterator, Mapping

from prooftrace.commands.data import SCHEMA
from prooftrace.hammer.settings import HammerSettings
from prooftrace.learn.ppo_settings import ProverPpoSettings
from prooftrace.learn.settings import ExpertSettings, VSettings
from sat import settings as sat
from th2vec.settings import SETTINGS
from utils.config import Key, Schema, Settings
from utils.config.json_input import MAX_BYTES, MAX_NESTING
from utils.gym.settings import GymSettings
from utils.train.settings import DatasetSettings, SourceSettings, TaskSettings

HEAD = f"""# Config reference

<!-- Generated from the settings classes by `make docs`. -->

A config is one flat JSON object, of at most {MAX_BYTES // 2**20} MiB and {MAX_NESTING} levels.
It may be UTF-8, with or without a BOM, or UTF-16, with any line ends.
Paths are relative to the working directory and may start with `~`. `RUN` is `run_dir/` and the
Task's name, such as `run_dir/lm`. `1e-3`, and `64.0` for a count, mean what they seem to.
`--set KEY=VALUE` overrides any key. A command refuses a key that it does not know, unless the key
belongs to another algorithm, to another package (`th2vec_`, `sat_`) or to
[your own Task](tasks.md) (`task_`).

| kind | meaning |
| --- | --- |
| live | may be [edited while the run goes on](running.md#tuning-a-running-job) |
| fixed | belongs to the run: changing it needs a new one |
| local | belongs to the process, and may differ between machines |
"""

TWIN_HEAD = """
## The `{name}` algorithm

Each `prooftrace_lm_` key has a twin that starts with `prooftrace_{name}_`. These are new, or have
other defaults:
"""

PPO_HEAD = """
## The `ppo` algorithm

The `prooftrace_lm_` keys of the optimizer, the Learner and IOTA have twins that start with
`prooftrace_ppo_`, and so do `average_decay`, `value_coeff` and `trust_coeff`. These are new, or
have other defaults:
"""

HAMMER_HEAD = """
## The hammer

The `prooftrace_lm_` keys of the optimizer, the Learner and IOTA have twins that start with
`prooftrace_hammer_`. These are new, or have other defaults:
"""

DATASET_HEAD = """
## Data from files

[Your own Task](tasks.md) has a twin, which starts with `task_`, of every `prooftrace_lm_` key for
the optimizer, the Learner and IOTA. One that [reads files](tasks.md#data-from-files) also has:
"""

GYM_HEAD = """
## Gymnasium environments

With [`--env`](tasks.md#gymnasium-environments), every `prooftrace_lm_` key for the optimizer, the
Learner and IOTA has a twin that starts with `task_`. These are new, or have other defaults:
"""

TH2VEC_HEAD = """
## th2vec

Each [model](th2vec.md) has a twin, which starts with `th2vec_`, of every `prooftrace_lm_` key for
the optimizer, the Learner and IOTA. A default is that of the first model that has the key, as a
rule the `direct_premiser`. A model leaves the others' keys alone.
"""

SAT_HEAD = """
## sat

The keys of the [data](sat.md#generating) start with `sat_`. Both models have a twin, which starts
with `sat_solver_`, of every `prooftrace_lm_` key for the optimizer, the Learner and IOTA, and of
those for [data from files](#data-from-files). A model leaves the other's keys alone.
"""

_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def reference() -> str:
    lines = [HEAD, *_table(SCHEMA.keys)]
    for name, settings in (("v", VSettings), ("search", ExpertSettings)):
        lines += [TWIN_HEAD.format(name=name), *_table(_unlike_lm(f"prooftrace_{name}", settings))]
    lines += [PPO_HEAD, *_table(_unlike_lm("prooftrace_ppo", ProverPpoSettings))]
    lines += [HAMMER_HEAD, *_table(_unlike_lm("prooftrace_hammer", HammerSettings))]
    lines += [DATASET_HEAD, *_table(Schema("task", SourceSettings).keys)]
    lines += [GYM_HEAD, *_table(_unlike("task", TaskSettings, GymSettings))]
    lines += [TH2VEC_HEAD, *_models("th2vec", TaskSettings, SETTINGS)]
    lines += [SAT_HEAD, *_models(sat.PREFIX, DatasetSettings, sat.SETTINGS)]
    return "\n".join(lines) + "\n"


def _models(
    prefix: str, base: type[Settings], models: Mapping[str, type[Settings]]
) -> Iterator[str]:
    """Yield a table of the models' keys beyond `base`'s, and one of the defaults that differ."""
    plain = Schema(prefix, base).keys
    keys: dict[str, Key] = {}
    others = []
    for model, settings in models.items():
        for name, key in Schema(prefix, settings).keys.items():
            if keys.setdefault(name, key).default != key.default and name != f"{prefix}_model":
                others.append(f"| `{model}` | `{name}` | `{json.dumps(key.default)}` |")
    yield from _table(
        {n: key for n, key in keys.items() if n not in plain or plain[n].default != key.default}
    )
    yield from ["", "| model | key | its own default |", "| --- | --- | --- |", *others]


def _unlike(prefix: str, base: type[Settings], settings: type[Settings]) -> dict[str, Key]:
    plain = Schema(prefix, base).keys
    keys = Schema(prefix, settings).keys
    return {n: key for n, key in keys.items() if n not in plain or plain[n].default != key.default}


def _unlike_lm(prefix: str, settings: type[Settings]) -> dict[str, Key]:
    own = {}
    for name, key in Schema(prefix, settings).keys.items():
        twin = SCHEMA.keys.get(name) or SCHEMA.keys.get(name.replace(prefix, "prooftrace_lm"))
        if twin is None or twin.default != key.default:
            own[name] = key
    return own


def _table(keys: dict[str, Key]) -> Iterator[str]:
    yield "| key | kind | default | range | meaning |"
    yield "| --- | --- | --- | --- | --- |"
    for name, key in keys.items():
        bounds = ", ".join(
            f"{sign} {getattr(limit, bound)}"
            for limit in key.info.metadata
            for bound, sign in _BOUNDS.items()
            if hasattr(limit, bound)
        )
        cells = f"`{name}`", key.kind, f"`{json.dumps(key.default, default=str)}`", bounds
        yield f"| {' | '.join(cells)} | {key.info.description} |"


if __name__ == "__main__":
    print(reference(), end="")
