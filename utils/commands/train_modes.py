"""What `iota_train` does: it trains, tries a Task out, or hands over to `evaluate_modes`."""

import argparse
import json
import logging
import math
from typing import Any

from utils.cli import DONE, NEGATIVE, load_config, print_json, print_line, print_table
from utils.commands.evaluate_modes import run_bundle, run_evaluate, run_predict
from utils.config import Config
from utils.errors import InputError, NotFiniteError
from utils.loading import load_class
from utils.log import also_log_to, log, say
from utils.signals import StopSignals
from utils.train import trials
from utils.train.assembly import load_task_class, tune_process
from utils.train.dataset import DatasetTask
from utils.train.dataset.folds import fold_configs
from utils.train.distributed import Ranks, process_group
from utils.train.fitting import fit
from utils.train.learner import Callback, Learner
from utils.train.mirroring import fetch
from utils.train.run import Limits, Run, schema_of
from utils.train.run.announcing import announce
from utils.train.run.lineage import derived_config
from utils.train.task import AnyTask


def run_mode(arguments: argparse.Namespace) -> int:
    """Run the mode that the arguments choose, and return the exit code."""
    task_class = load_task_class(arguments.task)
    config = _config(arguments, task_class)
    with process_group(config.values["device"]) as ranks:
        if ranks.world_size > 1 and arguments.mode not in ("train", "evaluate"):
            raise InputError(f"--{arguments.mode} runs in one process, not under torchrun")
        if not ranks.is_writer:
            log.setLevel(logging.ERROR)
        config = config.taking("local", {"device": ranks.device(config.values["device"])})
        tune_process(config.section(task_class.settings_class))
        try:
            results = _MODES[arguments.mode](arguments, task_class, config, ranks)
        except NotFiniteError as error:
            if ranks.is_writer:
                say(f"error: {error.advice()}")
            return NEGATIVE
    if arguments.json and ranks.is_writer:
        print_json(results)
    return DONE if results.get("mirrored", True) else NEGATIVE


def _config(arguments: argparse.Namespace, task_class: type[AnyTask]) -> Config:
    """Load the config, with `--folds` and `--mirror` as short forms of their keys."""
    if arguments.folds and not issubclass(task_class, DatasetTask):
        raise InputError(f"--folds needs a DatasetTask, and the Task {task_class.name} is none")
    for field in "folds", "mirror":
        if (value := getattr(arguments, field)) is not None:
            arguments.set = [*arguments.set, f"{task_class.prefix}_{field}={json.dumps(value)}"]
    return load_config(arguments, schema_of(task_class))


def _train(
    arguments: argparse.Namespace, task_class: type[AnyTask], config: Config, ranks: Ranks
) -> dict[str, Any]:
    """Train one run, or each fold in turn. Then the results are the last one's, plus `folds`."""
    signals = StopSignals()
    folds = []
    configs = fold_configs(task_class, config)
    if not configs:
        return _train_run(arguments, task_class, config, ranks, signals)
    for each in configs:
        folds.append(_train_run(arguments, task_class, each, ranks, signals))
        if any(ranks.all_gather(signals.requested)):
            break
    results = folds[-1] | {"folds": folds}
    if "mirrored" in results:
        results["mirrored"] = all(fold["mirrored"] for fold in folds)
    return results


def _train_run(
    arguments: argparse.Namespace,
    task_class: type[AnyTask],
    config: Config,
    ranks: Ranks,
    signals: StopSignals,
) -> dict[str, Any]:
    callbacks = _callbacks(arguments)
    if ranks.is_writer and not arguments.fresh:
        fetch(config.section(task_class.settings_class), task_class.name)
    ranks.barrier()
    fresh = bool(arguments.fresh)
    config = derived_config(task_class, config, arguments.fork, arguments.replay, fresh)
    ranks.barrier()  # Every rank has read what rank 0 may now change.
    run = Run(task_class, config, inherit=not fresh)
    run.task.ranks = ranks
    announce(run)
    limits = Limits(arguments.minutes, arguments.steps, arguments.epochs, arguments.env_steps)
    handlers = list(log.handlers)
    results = fit(run, limits, [_LogFile(), *callbacks], fresh, signals)
    if ranks.is_writer:
        spent = ", ".join(f"{name} {took:.1f} s" for name, took in results["seconds"].items())
        log.info(f"time: {spent or 'none'}")
        print_line("{outcome} at step {steps}".format_map(results))
        if best := results["best"]:
            print_line("best validation {name}: {score:.4g}, at step {step}".format_map(best))
    log.handlers = handlers  # The next fold has a file of its own.
    return results


class _LogFile(Callback):
    """Opens the run's log file, after `--fresh` has moved the old one aside."""

    def on_start(self, learner: Learner) -> None:
        if learner.task.ranks.is_writer:
            also_log_to(learner.run.folder / "logs" / "learner.log")


def _smoke(
    arguments: argparse.Namespace, task_class: type[AnyTask], config: Config, _: Ranks
) -> dict[str, Any]:
    steps = arguments.steps or trials.SMOKE_STEPS
    results = trials.smoke(_trial(task_class, config), steps, _callbacks(arguments))
    print(f"The smoke run of {results['steps']} steps worked.")
    return results


def _overfit(
    arguments: argparse.Namespace, task_class: type[AnyTask], config: Config, _: Ranks
) -> dict[str, Any]:
    steps = arguments.steps or trials.OVERFIT_STEPS
    results = trials.overfit(_trial(task_class, config), steps, _callbacks(arguments))
    first = results["first"]
    rows = [
        [name, f"{first.get(name, math.nan):.4g}", f"{last:.4g}"]
        for name, last in results["last"].items()
    ]
    print_table(["on one batch", "step 1", f"step {results['steps']}"], rows, right=2)
    return results


def _trial(task_class: type[AnyTask], config: Config) -> Run:
    """Make the Run for `--smoke` or `--overfit`; with folds, that of the first."""
    folds = fold_configs(task_class, config)
    return Run(task_class, folds[0] if folds else config, inherit=False)


_MODES = {
    "train": _train,
    "smoke": _smoke,
    "overfit": _overfit,
    "evaluate": run_evaluate,
    "predict": run_predict,
    "bundle": run_bundle,
}


def _callbacks(arguments: argparse.Namespace) -> list[Callback]:
    return [load_class(spec, Callback)() for spec in arguments.callback or ()]
