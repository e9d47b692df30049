"""`prooftrace_eval`: reports the share of a benchmark's problems that a policy proves."""

import argparse
import os
import statistics
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

# Before NumPy is imported: its idle threads would count against a search's CPU seconds.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from prooftrace.algorithms import ALGORITHMS, TASKS
from prooftrace.commands.data import SCHEMA, schema_for
from prooftrace.commands.prove import add_proposer_flags
from prooftrace.commands.report_text import (
    count_text,
    setting_text,
    share_text,
    show_a_proof,
    show_bands,
)
from prooftrace.formats.corpus import BUNDLED
from prooftrace.hol.printer import Printer
from prooftrace.learn.settings import LmSettings
from prooftrace.problems.benchmarks import BENCHMARKS, SECONDS, STEP_FACTOR, sample
from prooftrace.problems.dataset.problem_set import ProblemSet
from prooftrace.problems.export import export_proofs, require_exportable
from prooftrace.problems.guessing import unhinted
from prooftrace.problems.heuristic import Heuristic
from prooftrace.problems.problem import Problem
from prooftrace.problems.settings import DataSettings
from prooftrace.search.contract import Budget, Policy, SearchResult, random_policy
from prooftrace.search.report import (
    FOLDER,
    LIBRARY,
    Origin,
    Outcome,
    Report,
    counts,
    mean_over_theorems,
    share,
    steps_per_second,
    timed_out_count,
)
from prooftrace.search.settings import SearchSettings
from prooftrace.search.tuning import Tuning
from utils.cli import (
    DONE,
    Parser,
    at_least,
    command,
    load_config,
    overrides_of,
    print_json,
    print_line,
)
from utils.config import Config
from utils.cores import usable_cores
from utils.errors import InputError
from utils.files import expand_home, moment_label, read_json
from utils.forks import map_in_forks
from utils.log import Progress
from utils.outputs import require_replaceable

_HAMMER = "hammer"
_LIBRARY_SECONDS = 5.0
_LIBRARY_FLAGS = (
    "load",
    "seconds",
    "first",
    "unlearned",
    "proposer",
    "proposer_only",
    "fresh",
    "save_searches",
)
_STEPWISE_FLAGS = (
    "task",
    "unhinted",
    "policy",
    "random_sample",
    "export",
    "corpus",
    "dataset_size",
)
_POLICIES = {"model": "model", "heuristic": "heuristic", "random": "random policy"}
_SEARCH_KEYS = [
    SCHEMA.name_of(SearchSettings, "type"),
    *(SCHEMA.name_of(Tuning, field) for field in Tuning.model_fields),
]


def _parser() -> Parser:
    parser = Parser(description="Report the share of a benchmark's problems that a policy proves.")
    parser.add_config("device", "run_dir", "corpus", "dataset_size", "save_dir", "load_dir")
    parser.add_argument(
        "--algo",
        choices=TASKS,
        help=f"whose run to take; by default lm, and none for the {LIBRARY} benchmark",
    )
    parser.add_argument(
        "--task", metavar="FILE.py:CLASS", help="your own Task, in place of --algo's"
    )
    parser.add_argument("--benchmark", choices=[*BENCHMARKS, LIBRARY], help="by default, standard")
    parser.add_split("test")
    parser.add_argument("--limit", type=at_least(int, 1), help="only a fixed sample of this size")
    parser.add_argument(
        "--unhinted", action="store_true", help="guess terms and substitutions from the statements"
    )
    parser.add_argument("--policy", choices=_POLICIES, default="model")
    parser.add_argument(
        "--random_sample",
        type=at_least(int, 0),
        default=100,
        help="problems that the heuristic and the random policy try beside the model",
    )
    parser.add_argument("--jobs", type=at_least(int, 1), help="processes; by default one a core")
    parser.add_argument(
        "--out",
        type=expand_home,
        metavar="FILE.json",
        help=f"for the result of each problem; by default a new file in the run's {FOLDER}/",
    )
    parser.add_argument(
        "--export",
        type=expand_home,
        metavar="FILE.ml",
        help="write the found proofs as a script for HOL Light to check",
    )
    parser.add_json()
    library = parser.add_argument_group(f"whole theorems, with --benchmark {LIBRARY}")
    library.add_argument(
        "--load",
        action="append",
        type=expand_home,
        metavar="FILE.ml",
        help="attempt this file's theorems, in place of a split's; may be repeated",
    )
    library.add_argument(
        "--seconds",
        type=at_least(float, 0.01),
        default=_LIBRARY_SECONDS,
        help=f"of one core, for each theorem (default {_LIBRARY_SECONDS:g})",
    )
    library.add_argument(
        "--first",
        type=at_least(int, 1),
        metavar="N",
        help="only the first N of each file's list, which is in a fixed random order",
    )
    library.add_argument(
        "--unlearned", action="store_true", help="use no weights, and read no proofs"
    )
    add_proposer_flags(library)
    library.add_argument(
        "--save_searches",
        action="store_true",
        help="keep every subgoal and attempt beside the results, for prooftrace_viewer",
    )
    library.add_argument("--fresh", action="store_true", help="do not resume")
    return parser


def _arguments(argv: Sequence[str]) -> argparse.Namespace:
    """Reads the arguments, and refuses those that mean nothing for the benchmark."""
    parser = _parser()
    arguments = parser.parse_args(argv)
    arguments.benchmark = arguments.benchmark or (LIBRARY if arguments.load else "standard")
    is_library = arguments.benchmark == LIBRARY
    for flag in _STEPWISE_FLAGS if is_library else _LIBRARY_FLAGS:
        if getattr(arguments, flag) != parser.get_default(flag):
            parser.error(f"--{flag} does not go with --benchmark {arguments.benchmark}")
    if arguments.algo and (arguments.algo == _HAMMER) != is_library:
        parser.error(f"--algo {arguments.algo} does not go with --benchmark {arguments.benchmark}")
    if arguments.load and arguments.split != parser.get_default("split"):
        parser.error("--split does not go with --load, which attempts all of a file")
    if arguments.proposer_only and not arguments.proposer:
        parser.error("--proposer_only goes with --proposer")
    if not is_library:
        arguments.algo = arguments.algo or "lm"
    return arguments


@command
def main(argv: Sequence[str]) -> int:
    arguments = _arguments(argv)
    if arguments.benchmark == LIBRARY:
        return _whole_theorems(arguments)
    config, jobs = _parallelism(arguments, load_config(arguments, schema_for(arguments.task)))
    algorithms = _algorithms(arguments)
    settings = config.section(LmSettings)
    benchmark = BENCHMARKS[arguments.benchmark]
    # In the file these keys are about training. Only the command line can mean them for us.
    given = config.overrides()
    data = settings.data
    load_dir = settings.places.load_dir if "prooftrace_load_dir" in given else None
    policy, origin = _policy(arguments, config, load_dir, algorithms)
    is_runs_own = load_dir is None and origin.weights not in (None, "shipped")
    out = _destination(arguments, settings, is_runs_own)
    corpus, forced = _corpus(data, given)
    if arguments.export:
        require_exportable(arguments.export, corpus)
    problems, names = benchmark.load(
        data.cache(settings.run.run_dir), arguments.split, corpus, forced
    )
    names = sample(names, arguments.limit)
    if not names:
        raise InputError(
            f"{corpus}: no {arguments.split} problem is long enough for this benchmark"
        )

    # Guessed here and kept: guesses depend on binders' names, which may differ between processes.
    guessed = {name: unhinted(problems[name]) for name in names} if arguments.unhinted else {}

    def problem_of(name: str) -> Problem:
        return guessed.get(name) or problems[name]

    def search(policy: Policy, names: list[str]) -> list[Outcome]:
        return _search(problems, problem_of, names, policy, settings, jobs)

    report = Report(
        benchmark=arguments.benchmark,
        split=arguments.split,
        corpus=str(corpus),
        data=problems.fingerprint,
        hinted=not arguments.unhinted,
        origin=origin,
        outcomes=search(policy, names),
    )
    report.write(out)
    runs = {arguments.policy: report.outcomes}
    if arguments.policy == "model" and arguments.random_sample:
        few = names[: arguments.random_sample]
        runs["heuristic"] = search(Heuristic, few)
        runs["random"] = search(random_policy(settings.run.seed), few)

    show_a_proof(problem_of, report.outcomes, Printer(problems.notation))
    _show(report, runs, settings.search.type, out)
    summary = _summary(report, runs) | {"search": settings.search.type, "saved": str(out)}
    if arguments.export:
        found = [(problem_of(o.problem), o.proof) for o in report.outcomes if o.proof]
        written = export_proofs(arguments.export, corpus, found)
        summary["exported"] = written
        print_line(f"wrote {count_text(written, 'proof')} to {arguments.export}")
    if arguments.json:
        print_json(summary)
    return DONE


def _whole_theorems(arguments: argparse.Namespace) -> int:
    """Runs the library benchmark with the weights of --load_dir, of the run, or the shipped."""
    from prooftrace.commands.library_benchmark import evaluate_library

    settings = load_config(arguments, SCHEMA).section(LmSettings)
    place = None
    if "prooftrace_load_dir" in overrides_of(arguments, SCHEMA):
        place = settings.places.load_dir
    is_runs_own = place is None and arguments.algo is not None
    if is_runs_own:
        place = settings.checkpoint_folder(_HAMMER)
    if place and arguments.unlearned:
        raise InputError("--unlearned takes no weights, so leave out --load_dir and --algo")
    if place and is_runs_own and not place.is_dir():
        raise InputError(f"{place}: no checkpoint; train with prooftrace_{_HAMMER}_run first")
    if arguments.load:
        arguments.split = "all"
    return evaluate_library(arguments, place, _destination(arguments, settings, is_runs_own))


def _parallelism(arguments: argparse.Namespace, config: Config) -> tuple[Config, int]:
    """Returns the config with the device and threads to search on, and the number of processes.

    The file's `device` and `threads` are for training. A search spends its time outside torch, so
    it gains more from a process on each core.
    """
    given = config.overrides()
    defaults = {"device": "cpu", "threads": 1}
    chosen = {key: config.values[key] if key in given else defaults[key] for key in defaults}
    # A fork cannot use its parent's CUDA context, nor its pool of threads.
    may_fork = chosen == defaults
    jobs: int = arguments.jobs or (usable_cores() if may_fork else 1)
    if jobs > 1 and not may_fork:
        raise InputError(f"--jobs {jobs}: several processes need device cpu and threads 1")
    return config.taking("local", chosen), jobs


def _algorithms(arguments: argparse.Namespace) -> dict[str, str]:
    """Returns each Task's class by its name. With --task, `arguments.algo` becomes that name."""
    if not arguments.task:
        return ALGORITHMS
    from prooftrace.learn.trained import own_algorithm

    own = own_algorithm(arguments.task)
    (arguments.algo,) = own
    return own


def _policy(
    arguments: argparse.Namespace, config: Config, load_dir: Path | None, algorithms: dict[str, str]
) -> tuple[Policy, Origin]:
    """Returns the policy to search with, and what the report says about it."""
    searching = {key: config.values[key] for key in _SEARCH_KEYS}
    if arguments.policy == "random":
        return random_policy(config.values["seed"]), Origin(config=searching)
    if arguments.policy == "heuristic":
        return Heuristic, Origin(config=searching | {"policy": "heuristic"})
    from prooftrace.learn.trained import prover_of, prover_weights, weights_label
    from utils.train.assembly import tune_process

    settings = config.section(LmSettings)
    path, checkpoint = prover_weights(config, arguments.algo, load_dir)
    # Weights that are named may be any algorithm's.
    algorithms = algorithms if load_dir else {arguments.algo: algorithms[arguments.algo]}
    prover = prover_of(algorithms, path, checkpoint, settings.run.device, config)
    tune_process(settings)
    local = config.of_kind("local")
    history = checkpoint.history
    values = checkpoint.config | history.config_before(checkpoint.steps)
    training = {key: value for key, value in values.items() if key not in local}
    return prover.follow, Origin(
        weights=weights_label(path),
        training_steps=checkpoint.steps,
        training_cpu_seconds=checkpoint.progress.get("cpu_seconds"),
        config=training | searching,
        edits=[edit for edit in history.edits if edit.step < checkpoint.steps],
    )


def _corpus(data: DataSettings, given: dict[str, object]) -> tuple[Path, Sequence[str]]:
    """Returns the corpus and its test filter. The benchmark's own corpus has no filter."""
    if "prooftrace_corpus" not in given:
        if "prooftrace_dataset_size" not in given:
            return BUNDLED, ()
        data = data.model_copy(update={"corpus": None})
    return data.provide_corpus(), data.test_filter


def _destination(arguments: argparse.Namespace, settings: LmSettings, is_runs_own: bool) -> Path:
    """Returns the report's path, after checking that it may be written, before the long search.

    Only a score of the run's own weights goes into the run's folder.
    """
    folder = settings.run_folder(arguments.algo) if is_runs_own else settings.run.run_dir
    name = f"{moment_label(datetime.now(UTC))}-{arguments.benchmark}-{arguments.split}.json"
    out: Path = arguments.out or folder / FOLDER / name
    others = filter(None, [arguments.config, arguments.export])
    require_replaceable(out, "evaluation", lambda path: Report.of(read_json(path), path), others)
    return out


def _search(
    problems: ProblemSet,
    problem_of: Callable[[str], Problem],
    names: list[str],
    policy: Policy,
    settings: LmSettings,
    jobs: int,
) -> list[Outcome]:
    strategy = settings.search.seeded(settings.run.seed)

    def attempt(name: str) -> SearchResult:
        budget = Budget(STEP_FACTOR * problems.entries[name].length, SECONDS)
        return strategy(problem_of(name), policy, budget)

    outcomes: list[Outcome] = []
    with map_in_forks(attempt, names, jobs) as results, Progress("searching") as progress:
        for result in results:
            outcomes.append(Outcome.of(result, problems.entries[result.problem].length))
            text = f"tried {len(outcomes)} of {len(names)} problems, proved {share(outcomes):.0%}"
            progress.show(text, len(outcomes) / len(names))
    return outcomes


def _show(report: Report, runs: dict[str, list[Outcome]], search: str, out: Path) -> None:
    origin = report.origin
    weights = f"the weights of step {origin.training_steps}, from {origin.weights}"
    if origin.weights == "shipped":
        weights = "the weights that ship with the package, since this run has none"
    print_line(f"The {setting_text(report)}.")
    print_line(f"Policy: {weights if origin.weights else origin.baseline}.")
    print_line(f"Search: {search}, {steps_per_second(report.outcomes):,.0f} steps a second a core.")
    print_line(f"The result of each problem is in {out}.")
    show_bands(BENCHMARKS[report.benchmark], runs)
    print(f"Mean over named theorems: {mean_over_theorems(report.outcomes):.1%}.")
    cut = timed_out_count(report.outcomes)
    print(f"The limit of {SECONDS:g} CPU seconds cut {cut} of {len(report.outcomes)} searches.")
    for label, run in runs.items():
        print(f"The {_POLICIES[label]} proves {share_text(run)}.")


def _summary(report: Report, runs: dict[str, list[Outcome]]) -> dict[str, Any]:
    outcomes = report.outcomes
    return {
        **counts(outcomes),
        "proved_by_theorem": mean_over_theorems(outcomes),
        "heuristic_proved": share(runs["heuristic"]) if "heuristic" in runs else None,
        "random_proved": share(runs["random"]) if "random" in runs else None,
        "median_recorded_steps": statistics.median(outcome.recorded_steps for outcome in outcomes),
        "steps_per_second": steps_per_second(outcomes),
        "cpu_seconds": sum(outcome.cpu_seconds for outcome in outcomes),
        "weights": report.origin.weights,
        "benchmark": report.benchmark,
        "split": report.split,
        "hinted": report.hinted,
    }
