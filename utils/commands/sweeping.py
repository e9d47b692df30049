"""What `iota_sweep` does: it plans the trials, runs them, and prints each setting's scores."""

import argparse
import contextlib
import json
import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from utils.cli import DONE, NEGATIVE, load_config, print_json, print_line, print_table
from utils.commands import trial
from utils.commands.arguments import task_words
from utils.config import Config
from utils.cores import usable_cores
from utils.files import locked, time_label
from utils.iota.launch.contract import TRIAL, Engine, RoleSpec
from utils.iota.launch.launcher import slurm_engine
from utils.loading import load_class
from utils.log import log
from utils.results.comparison import Estimate, score_of, value_text
from utils.results.tables import INTERVAL_TITLE, interval_text, number_text
from utils.signals import StopSignals
from utils.sweep.forking import ForkEngine
from utils.sweep.grid import (
    LOG_FILE,
    PlannedTrial,
    axes_of,
    plan_trials,
    record_plan,
    sweep_folder,
)
from utils.sweep.scheduler import Scheduler, is_done, results_of
from utils.train.assembly import load_task_class
from utils.train.learner import Callback
from utils.train.run import Limits, schema_of
from utils.train.run.lineage import derived_config

_SLURM_JOBS = 32
"""How many trials wait in Slurm's queue, or run there, unless `--jobs` says otherwise."""


def run_sweep(arguments: argparse.Namespace) -> int:
    """Run the sweep, and return the exit code, which is 1 if a trial has failed."""
    task_class = load_task_class(arguments.task)
    for spec in arguments.callback:
        load_class(spec, Callback)
    config = load_config(arguments, schema_of(task_class))
    axes = axes_of(config.schema, arguments.vary)
    flags = _training_flags(arguments)
    trials = plan_trials(task_class, config, axes, arguments.seeds, flags)
    first = Config.load(config.schema, None, trials[0].keys)
    derived_config(task_class, first, arguments.fork, arguments.replay, fresh=True)  # As a check.
    limits = Limits(arguments.minutes, arguments.steps, arguments.epochs, arguments.env_steps)
    limits.require_fit_for(task_class)
    folder = sweep_folder(task_class, config)
    with contextlib.ExitStack() as stack:
        engine, room = _open_engine(arguments, config, folder, trials)
        stack.enter_context(contextlib.closing(engine))
        lock = folder.with_name(f".{folder.name}.lock")
        stack.enter_context(locked(lock, f"another sweep in {folder}"))
        if arguments.fresh and folder.exists():
            old = folder.rename(folder.with_name(f"{folder.name}-{time_label()}"))
            log.info(f"moved the old sweep to {old}")
        record_plan(folder, task_class.name, trials)
        _warn_of_unlike_trials(trials, limits)
        jobs = arguments.jobs or max(1, room)
        log.info(f"the sweep is in {folder}: {len(trials)} trials, {jobs} at a time")
        scheduler = Scheduler(
            engine, lambda each: _spec_of(each, arguments, flags), trials, limits, jobs
        )
        signals = StopSignals()  # Only now: Ray puts in a handler of its own.
        scheduler.run(signals)
    summary = _summary(trials, limits, scheduler.errors) | {"folder": str(folder)}
    _show(summary, list(axes))
    if signals.requested:
        log.info("stopped; the same command resumes the sweep")
    log.info(f"for a table or a plot: iota_compare {shlex.quote(str(folder))}")
    if arguments.json:
        print_json(summary)
    return NEGATIVE if scheduler.errors else DONE


def _training_flags(arguments: argparse.Namespace) -> list[str]:
    """Return the flags that say what each trial trains, and how. The limits are not among them."""
    flags = task_words(arguments) + [f"--callback={spec}" for spec in arguments.callback]
    for name in ("fork", "replay"):
        if value := getattr(arguments, name):
            flags.append(f"--{name}={value}")
    if arguments.serial:
        flags.append("--serial")
    return flags


def _spec_of(planned: PlannedTrial, arguments: argparse.Namespace, flags: list[str]) -> RoleSpec:
    words = ["iota_run" if arguments.serial else "iota_train", *planned.config_words(), *flags]
    for name in ("steps", "epochs", "env_steps"):
        if limit := getattr(arguments, name):
            words.append(f"--{name}={limit}")
    order = trial.TrialOrder(words, str(planned.run_folder), str(planned.folder / LOG_FILE))
    return RoleSpec(
        role=TRIAL,
        task=arguments.task,
        folder=str(Path.cwd()),
        config=order.to_json(),
        threads=planned.threads,
        needs_gpu=planned.needs_gpu,
        minutes=arguments.minutes,
        steps=arguments.steps,
        module=trial.MODULE,
    )


def _open_engine(
    arguments: argparse.Namespace, config: Config, folder: Path, trials: Sequence[PlannedTrial]
) -> tuple[Engine, int]:
    """Return the engine, and how many trials it has room for."""
    threads = max(each.threads for each in trials)
    needs_gpu = any(each.needs_gpu for each in trials)
    if arguments.engine == "ray":
        from utils.iota.launch.ray import RayEngine

        ray = RayEngine()
        return ray, ray.room_for(threads, needs_gpu)
    if arguments.engine == "slurm":
        return slurm_engine(folder, config, arguments.slurm), _SLURM_JOBS
    room = 1 if needs_gpu else usable_cores() // threads
    return ForkEngine(trial.run_trial, trial.IMPORTS), room


def _warn_of_unlike_trials(trials: Sequence[PlannedTrial], limits: Limits) -> None:
    """Say so if scores that are kept from an earlier start are not what this one would give."""
    of_other_code = 0
    beyond_limit = 0
    for each in trials:
        if (results := results_of(each)) and is_done(results, limits):
            of_other_code += any(start.source_hash != each.source_hash for start in results.starts)
            beyond_limit += limits.steps is not None and results.steps > limits.steps
    if of_other_code:
        log.warning(f"{of_other_code} trials were trained by other code; --fresh trains all anew")
    if beyond_limit:
        log.warning(f"{beyond_limit} trials are beyond --steps already, and keep their scores")


def _summary(
    trials: Sequence[PlannedTrial], limits: Limits, errors: dict[str, str]
) -> dict[str, Any]:
    """Return the result of `--json`. A trial that is not done has no score."""
    by_setting = defaultdict(list)
    for each in trials:
        by_setting[json.dumps(each.trial.config)].append(each)
    summary: dict[str, Any] = {"score": None, "higher_is_better": None, "settings": []}
    for own in by_setting.values():
        scores = []
        for results in map(results_of, own):
            score = score_of(results) if results and is_done(results, limits) else None
            scores.append(score)
            if results and score is not None:
                summary["score"] = results.best["name"]
                summary["higher_is_better"] = results.higher_is_better
        known = [score for score in scores if score is not None]
        estimate = Estimate.of(known) if known else None
        summary["settings"].append(
            {
                "config": own[0].trial.config,
                "seeds": [each.trial.seed for each in own],
                "scores": scores,
                "mean": estimate.mean if estimate else None,
                "interval": estimate.interval if estimate else None,
                "runs": [str(each.run_folder) for each in own],
                "errors": [errors.get(each.trial.folder) for each in own],
            }
        )
    return summary | {"failed": len(errors)}


def _show(summary: dict[str, Any], varied: list[str]) -> None:
    rows = []
    for setting in summary["settings"]:
        scores = [
            "failed" if error else number_text(score)
            for score, error in zip(setting["scores"], setting["errors"], strict=True)
        ]
        values = [value_text(setting["config"][key]) for key in varied]
        mean = number_text(setting["mean"])
        rows.append([*values, " ".join(scores), mean, interval_text(setting["interval"])])
    if summary["score"]:
        better = "higher" if summary["higher_is_better"] else "lower"
        print_line(f"The best validation {summary['score']} of each trial; {better} is better.")
    print_table([*varied, "each seed", "mean", INTERVAL_TITLE], rows, right=2)
