"""Planning a sweep: its grid of settings, and each trial's folder, config and command."""

import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from utils.cli import typed_value
from utils.config import Config, Schema
from utils.errors import InputError
from utils.files import write_json
from utils.log import log
from utils.results.comparison import value_text
from utils.results.runs import RESULTS_FILE
from utils.results.sweeps import SWEEP_FILE, Sweep, Trial, read_sweep
from utils.train.dataset.folds import fold_configs
from utils.train.optimization.choice import chosen_optimizer
from utils.train.run.source_code import code_for
from utils.train.settings import experiment_keys
from utils.train.task import AnyTask

MOST_TRIALS = 10_000
CONFIG_FILE = "config.json"
LOG_FILE = "trial.log"

_PLACES = ("save_dir", "sync_dir", "rollout_dir", "tensorboard_log_dir", "mirror")
"""The fields that name a place for one run, which trials could not share."""
_LONGEST_NAME = 100
_PIECE = re.compile(r'"(?:[^"\\]|\\.)*"|.', re.DOTALL)  # A JSON string, or one character.


@dataclass(frozen=True)
class PlannedTrial:
    """A trial, with all that it is started with."""

    trial: Trial
    folder: Path
    run_folder: Path
    keys: dict[str, Any]  # the content of its config.json
    overrides: dict[str, Any]  # those of the keys that it gets by `--set` too
    needs_gpu: bool
    threads: int
    source_hash: str

    def write_config(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_json(self.folder / CONFIG_FILE, self.keys)

    def config_words(self) -> list[str]:
        sets = [f"--set={key}={json.dumps(value)}" for key, value in self.overrides.items()]
        return [str((self.folder / CONFIG_FILE).absolute()), *sets]


def axes_of(schema: Schema, varied: Sequence[str]) -> dict[str, list[Any]]:
    """Read each `--vary KEY=A,B,C` as the key and its values."""
    axes: dict[str, list[Any]] = {}
    for assignment in varied:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--vary {assignment}: should be KEY=A,B,C")
        if name not in schema.keys:
            raise InputError(f"--vary: {schema.unknown(name)}")
        if name == "seed":
            raise InputError("--vary seed: give --seeds N, and for the first of them --set seed=S")
        if schema.keys[name].field in (*_PLACES, "run_dir", "run_subdir"):
            raise InputError(f"--vary {name}: the sweep gives each trial its own folders")
        if name in axes:
            raise InputError(f"--vary {name}: is given twice; list all its values once")
        given = [typed_value(schema, name, part) for part in _split_at_commas(text)]
        axes[name] = [schema.clean({name: value}, "--vary")[name] for value in given]
        if len(set(map(json.dumps, axes[name]))) < len(given):
            raise InputError(f"--vary {name}: a value is given twice")
    return axes


def _split_at_commas(text: str) -> list[str]:
    """Split at the commas that are outside JSON's brackets and strings."""
    parts = [""]
    depth = 0
    for piece in _PIECE.findall(text):
        depth += (piece in ("[", "{")) - (piece in ("]", "}"))
        if piece == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts]


def sweep_folder(task_class: type[AnyTask], config: Config) -> Path:
    settings = config.section(task_class.settings_class)
    name = f"sweep-{settings.folder_name(task_class.name)}"
    return settings.run.run_dir / (settings.run.run_subdir or "") / name


def plan_trials(
    task_class: type[AnyTask],
    config: Config,
    axes: Mapping[str, Sequence[Any]],
    seed_count: int,
    flags: Sequence[str],
) -> list[PlannedTrial]:
    """Plan and check every trial, a seed's whole grid first. All get the `flags`."""
    count = seed_count * math.prod(map(len, axes.values()))
    if count > MOST_TRIALS:
        raise InputError(f"this sweep has {count:,} trials, and may have {MOST_TRIALS:,}")
    schema = config.schema
    common = {**config.stated, **config.overrides()}
    for name in filter(common.get, map(schema.key_of, _PLACES)):
        log.warning(f"{name} is not used: each trial keeps all its files in its own folder")
        del common[name]
    per_trial = {"seed", *axes}
    shared = {k: common[k] for k in experiment_keys(schema) if k in common and k not in per_trial}
    shared["flags"] = list(flags)
    root = sweep_folder(task_class, config)
    first_seed = config.values["seed"]
    planned = []
    for seed, *values in itertools.product(
        range(first_seed, first_seed + seed_count), *axes.values()
    ):
        setting = dict(zip(axes, values, strict=True))
        folder = Path(_folder_name(setting, task_class.prefix), f"seed-{seed}")
        subdir = Path(config.values["run_subdir"] or "", root.name, folder)
        own = setting | {"seed": seed}
        keys = common | own | {"run_subdir": str(subdir)}
        checked = Config.load(schema, None, keys)
        if fold_configs(task_class, checked):
            raise InputError(f"a trial is one run; give --vary {schema.key_of('fold')}=1,2,...")
        settings = checked.section(task_class.settings_class)
        chosen_optimizer(settings.train)
        overrides = {name: keys[name] for name in config.overridden & shared.keys()}
        planned.append(
            PlannedTrial(
                trial=Trial(config=setting, seed=seed, folder=str(folder), shared=shared),
                folder=root / folder,
                run_folder=settings.run_folder(task_class.name),
                keys=keys,
                overrides=dict(sorted(overrides.items())) | own,
                needs_gpu=settings.run.device != "cpu",
                threads=settings.run.threads,
                source_hash=code_for(task_class, checked).source_hash,
            )
        )
    return planned


def _folder_name(setting: Mapping[str, Any], prefix: str) -> str:
    """Name a setting's folder after its values, with a hash if the name cannot hold them."""
    pairs = [
        f"{key.removeprefix(f'{prefix}_')}={value_text(setting[key])}" for key in sorted(setting)
    ]
    whole = ",".join(pairs) or "base"
    plain = re.sub(r"[^A-Za-z0-9_.,=+-]", "_", whole)[:_LONGEST_NAME]
    if plain == whole:
        return plain
    return f"{plain}-{xxhash.xxh32_hexdigest(json.dumps(setting, sort_keys=True).encode())}"


def record_plan(folder: Path, task_name: str, planned: Sequence[PlannedTrial]) -> None:
    """Add the trials to sweep.json. Refuse to go on with one that began with another config."""
    earlier = read_sweep(folder).trials if (folder / SWEEP_FILE).exists() else []
    trials = {trial.folder: trial for trial in earlier}
    for each in planned:
        new = each.trial
        old = trials.get(new.folder, new)
        if old.shared != new.shared and (each.run_folder / RESULTS_FILE).exists():
            names = sorted(old.shared.keys() | new.shared.keys())
            changes = [
                f"{name}: {_stated(old, name)} -> {_stated(new, name)}"
                for name in names
                if _stated(old, name) != _stated(new, name)
            ]
            raise InputError(
                f"{folder} holds trials with another config ({'; '.join(changes)}); "
                "go back to it, or start a new sweep with --fresh or another --run_dir"
            )
        trials[new.folder] = new
    folder.mkdir(parents=True, exist_ok=True)
    Sweep(task=task_name, trials=list(trials.values())).write(folder)


def _stated(trial: Trial, name: str) -> str:
    return json.dumps(trial.shared[name]) if name in trial.shared else "not set"
