"""The work of prooftrace_eval --benchmark library, which attempts whole theorems."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import xxhash

from prooftrace.commands.report_text import count_text, setting_text, share_text
from prooftrace.commands.weights import ChosenPolicy
from prooftrace.hammer.api.proposer import Proposers
from prooftrace.hammer.benchmark.attempts import Contender, problem_name
from prooftrace.hammer.benchmark.files import BenchmarkFile
from prooftrace.hammer.benchmark.journal import environment
from prooftrace.hammer.benchmark.splits import LISTED_SPLITS, listed_theorems
from prooftrace.hammer.learning.networks import SHIPPED
from prooftrace.hammer.traces.saved import FOLDER
from prooftrace.hol_light.installation import LOADERS, Installation
from prooftrace.hol_light.loading import find_file, short_name
from prooftrace.problems.benchmarks import sample
from prooftrace.search.report import (
    LIBRARY,
    Origin,
    Outcome,
    Report,
    counts,
)
from utils.cli import DONE, print_json, print_line, print_table
from utils.cores import usable_cores
from utils.errors import InputError
from utils.files import read_bytes
from utils.log import Progress, log
from utils.storage.envelope import CHECKPOINT_AS_NUMPY

Plan = dict[BenchmarkFile, list[str] | None]
"""The names of the theorems to attempt in each file, or None for all."""


def evaluate_library(arguments: Namespace, place: Path | None, out: Path) -> int:
    """Attempts the theorems with the weights at `place`, if any, and saves a report at `out`."""
    hol_light = Installation.find()
    policy, weights, digest = ChosenPolicy.of(place, arguments.unlearned)
    proposers = Proposers.load(arguments.proposer, built_in=not arguments.proposer_only)
    setting = {
        "seconds": arguments.seconds,
        "reads_proofs": not arguments.unlearned,
        "weights": digest,
        "proposers": proposers.identity if proposers.own else None,
        **environment(hol_light),
    }
    origin = _origin(weights, setting)  # now, since a run in training replaces its checkpoints
    searches = out.parent.absolute() / FOLDER if arguments.save_searches else None
    if searches:  # An outcome whose search is not there must not be resumed from.
        setting = setting | {"searches": str(searches)}
    absent: dict[str, str] = {}
    if arguments.load:
        plan = _own_files(arguments.load, hol_light, setting)
    else:
        plan, absent = _listed_files(arguments.split, hol_light, setting)
    if arguments.fresh:
        for file in plan:
            file.forget()
    plan = _narrowed(plan, arguments.first, arguments.limit)
    contender = Contender(policy, proposers, arguments.seconds, not arguments.unlearned)
    contender = contender._replace(searches=searches)
    _attempt(plan, contender, arguments.jobs or usable_cores())

    outcomes = [outcome for file, names in plan.items() for outcome in file.outcomes(names)]
    missing = absent | {
        problem: reason
        for file, names in plan.items()
        for problem, reason in file.missing(names).items()
    }
    for problem, reason in missing.items():
        log.warning(f"{problem} was not attempted: {reason}")
    for outcome in outcomes:
        if outcome.error:
            log.warning(f"{outcome.problem} counts as not proved: {outcome.error}")
    if not outcomes:
        files = ", ".join(file.label for file in plan) or hol_light.folder
        raise InputError(f"{files}: no theorem to attempt")
    report = Report(
        benchmark=LIBRARY,
        split=arguments.split,
        corpus=", ".join(file.label for file in plan) if arguments.load else "",
        data=_fingerprint(plan) if arguments.load else LIBRARY,
        hinted=False,
        origin=origin,
        outcomes=outcomes,
        missing=missing,
    )
    report.write(out)
    _show(report, out)
    if arguments.json:
        print_json(_summary(report) | {"saved": str(out)})
    return DONE


def _own_files(
    files: Sequence[Path], hol_light: Installation, setting: Mapping[str, object]
) -> Plan:
    paths = {path.resolve(): path for path in (find_file(file, hol_light) for file in files)}
    core = {read_bytes(hol_light.folder / name) for name in hol_light.core_files()}
    plan: Plan = {}
    for path in paths.values():
        file = BenchmarkFile(path, short_name(path, hol_light), setting)
        if file.text in core or path.name in LOADERS:
            raise InputError(f"{path}: it is of HOL Light's core, whose theorems are known already")
        if any(other.label == file.label for other in plan):
            raise InputError(f"two files are named {file.label}; run this in a folder above both")
        plan[file] = None
    return plan


def _listed_files(
    split: str, hol_light: Installation, setting: Mapping[str, object]
) -> tuple[Plan, dict[str, str]]:
    """Returns the plan, and a reason for each theorem whose file this HOL Light lacks."""
    if split not in LISTED_SPLITS:
        raise InputError(f"--split {split}: this benchmark has {' and '.join(LISTED_SPLITS)}")
    plan: Plan = {}
    absent: dict[str, str] = {}
    for label, names in listed_theorems(split).items():
        path = hol_light.folder / label
        if path.is_file():
            plan[BenchmarkFile(path, label, setting)] = names
        else:
            absent |= {problem_name(label, name): "there is no such file" for name in names}
    return plan, absent


def _narrowed(plan: Plan, first: int | None, limit: int | None) -> Plan:
    """Keeps the first theorems of each file's list, and then a fixed sample of all those.

    A file that has no list gets one in a fixed random order, as the shipped lists are.
    """
    if first is None and limit is None:
        return plan
    lists = {file: (names or sample(file.theorems(), None))[:first] for file, names in plan.items()}
    problems = [problem_name(file.label, name) for file, names in lists.items() for name in names]
    kept = set(sample(problems, limit))
    return {
        file: [name for name in names if problem_name(file.label, name) in kept]
        for file, names in lists.items()
    }


def _attempt(plan: Plan, contender: Contender, jobs: int) -> None:
    done = [outcome for file, names in plan.items() for outcome in file.outcomes(names)]
    if done:
        log.info(f"resuming after {count_text(len(done), 'theorem')}; --fresh starts again")
    is_counted = None not in plan.values()
    total = sum(len(names or ()) for names in plan.values())
    with Progress() as progress:

        def show(outcome: Outcome) -> None:
            done.append(outcome)
            text = f"{outcome.file}: so far, proved {share_text(done)}"
            progress.show(text, len(done) / total if is_counted else None)

        for file, names in plan.items():
            progress.show(f"HOL Light is loading {file.label}")
            file.attempt(names, contender, jobs, show)


def _fingerprint(plan: Plan) -> str:
    """Hashes a user's files, since a theorem's name may mean another problem after an edit."""
    digests = sorted(xxhash.xxh3_64_hexdigest(file.text) for file in plan)
    return xxhash.xxh3_64_hexdigest("".join(digests).encode())


def _origin(weights: Path | None, setting: dict[str, Any]) -> Origin:
    if weights is None:
        return Origin(config=setting)
    header, _ = CHECKPOINT_AS_NUMPY.read(weights)
    return Origin(
        weights="shipped" if weights == SHIPPED else str(weights),
        training_steps=header.get("steps"),
        training_cpu_seconds=header.get("progress", {}).get("cpu_seconds"),
        config=setting,
    )


def _by_file(report: Report) -> dict[str, list[Outcome]]:
    files: dict[str, list[Outcome]] = {}
    for outcome in report.outcomes:
        files.setdefault(outcome.file or "", []).append(outcome)
    return files


def _attempts_per_second(outcomes: Sequence[Outcome]) -> float | None:
    """Returns the rate in the searches that ran out of time, if any did."""
    cut = [outcome for outcome in outcomes if outcome.timed_out]
    seconds = sum(outcome.cpu_seconds for outcome in cut)
    return sum(outcome.steps for outcome in cut) / seconds if cut else None


def _show(report: Report, out: Path) -> None:
    seconds = report.origin.config["seconds"]
    print_line(f"The {setting_text(report)}, with {seconds:g} s of one core for each theorem.")
    print_line(f"Weights: {report.origin.weights or 'none'}.")
    print_line(f"Each theorem's script and seconds are in {out}.")
    rows = [[file, share_text(outcomes)] for file, outcomes in _by_file(report).items()]
    print_table(["file", "proved"], rows, right=1)
    if rate := _attempts_per_second(report.outcomes):
        print(f"A search that runs out of time makes {rate:.0f} attempts a second.")
    if report.origin.config["proposers"]:
        spent = sum(outcome.proposer_seconds for outcome in report.outcomes)
        print(f"Your proposers took {spent:,.1f} s of the searches' time.")
    if report.missing:
        print(f"Not attempted, and not counted: {count_text(len(report.missing), 'theorem')}.")
    print(f"The search proves {share_text(report.outcomes)}.")


def _summary(report: Report) -> dict[str, Any]:
    outcomes = report.outcomes
    return {
        **counts(outcomes),
        "files": {
            file: {"problems": len(own), "proved_count": sum(each.proved for each in own)}
            for file, own in _by_file(report).items()
        },
        "missing": report.missing,
        "attempts_per_second": _attempts_per_second(outcomes),
        "cpu_seconds": sum(outcome.cpu_seconds for outcome in outcomes),
        "proposer_seconds": sum(outcome.proposer_seconds for outcome in outcomes),
        "seconds": report.origin.config["seconds"],
        "weights": report.origin.weights,
        "benchmark": report.benchmark,
        "split": report.split,
    }
