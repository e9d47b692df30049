"""`prooftrace_scenario`: runs the one search that a spec names, and saves it for the viewer."""

import argparse
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from prooftrace.algorithms import ALGORITHMS
from prooftrace.commands.data import no_such, schema_for
from prooftrace.commands.viewer import HOST, PORT, add_port, url_of
from prooftrace.learn.settings import SHIPPED, LmSettings
from prooftrace.problems.benchmarks import STEP_FACTOR
from prooftrace.problems.dataset.problem_set import ProblemSet
from prooftrace.problems.problem import Problem
from prooftrace.search.contract import Budget
from prooftrace.viewer.spec import Spec
from prooftrace.viewer.tokens import user_token
from utils.cli import (
    DONE,
    NEGATIVE,
    Parser,
    command,
    overrides_of,
    print_json,
    print_line,
    provide_packaged,
)
from utils.config import Config
from utils.errors import InputError
from utils.files import expand_home, require_writable
from utils.log import log


@command
def main(argv: Sequence[str]) -> int:
    parser = Parser(description="Run the one search that a spec names, and keep it for the viewer.")
    parser.add_config("run_dir", "corpus", "dataset_size", "save_dir", "load_dir")
    parser.add_argument(
        "spec", type=expand_home, help="a JSON file, such as configs/scenarios/mcts.json"
    )
    parser.add_argument("--task", metavar="FILE.py:CLASS", help="your own Task, in place of lm")
    add_port(parser, "the viewer's, for the URL")
    parser.add_json()
    arguments = parser.parse_args(argv)
    provide_packaged(arguments.config)
    provide_packaged(arguments.spec)
    spec = Spec.read(arguments.spec)
    schema = schema_for(arguments.task)
    if foreign := sorted(spec.config.keys() - schema.keys.keys()):
        raise InputError(f"{arguments.spec}: config: {schema.unknown(foreign[0])}")
    overrides = schema.clean(spec.overrides(), arguments.spec) | overrides_of(arguments, schema)
    run = _run_theorem if spec.problem is None else _run
    result = run(arguments, spec, Config.load(schema, arguments.config, overrides))
    if arguments.json:
        print_json(result)
    return DONE if result["held"] else NEGATIVE


def _run(arguments: argparse.Namespace, spec: Spec, config: Config) -> dict[str, object]:
    from prooftrace.learn.trained import own_algorithm, prover_of, prover_weights, weights_label
    from prooftrace.viewer.scenarios import Scenarios, Summary
    from prooftrace.viewer.scorings import RecordingPolicy
    from prooftrace.viewer.walk import Walker
    from utils.train.assembly import tune_process

    settings = config.section(LmSettings)
    algorithms = own_algorithm(arguments.task) if arguments.task else ALGORITHMS
    run = next(iter(algorithms)) if arguments.task else "lm"
    path, checkpoint = prover_weights(
        config, run, _weights_path(arguments.load_dir or spec.checkpoint)
    )
    prover = prover_of(algorithms, path, checkpoint, config=config)
    problems = settings.problems()
    problem = _problem(problems, spec.problem or "", arguments.spec)
    scenarios = Scenarios(settings.run.run_dir)
    require_writable(scenarios.folder)
    token = user_token()
    tune_process(settings)

    budget = Budget(spec.budget.steps or STEP_FACTOR * len(problem.proof), spec.budget.seconds)
    policy = RecordingPolicy(prover)
    result = settings.search.seeded(settings.run.seed)(problem, policy, budget)
    summary = Summary(
        name=arguments.spec.stem,
        time=datetime.now(UTC),
        spec=spec.model_dump(mode="json", exclude_unset=True),
        search={
            "strategy": settings.search.type,
            "seed": settings.run.seed,
            "budget": vars(budget),
            "tuning": settings.search.tuning.model_dump(),
        },
        weights=weights_label(path),
        expected=str(spec.expect),
        held=spec.expect.holds(result.proved, result.steps),
        proved=result.proved,
        steps=result.steps,
    )
    page = Walker(problem, problems.notation, prover).page(result, policy)
    folder = scenarios.write(summary, page)

    url = url_of(HOST, arguments.port, token, "scenarios", id=folder.name)
    outcome = "proved it" if result.proved else "found no proof"
    cut = (
        f" The limit of {budget.seconds:g} CPU seconds cut the search." if result.timed_out else ""
    )
    print_line(
        f"{problem.name}: {settings.search.type} {outcome} in {result.steps} steps, "
        f"with the weights {summary.weights}. The recorded proof has {len(problem.proof)}.{cut}"
    )
    _print_ending(arguments, config, spec, summary.held, folder, url)
    fields = summary.model_dump(include={"held", "proved", "steps", "weights"})
    return fields | {"timed_out": result.timed_out, "folder": str(folder), "url": url}


def _run_theorem(arguments: argparse.Namespace, spec: Spec, config: Config) -> dict[str, object]:
    """Runs the search of `prooftrace_prove`, and saves it among the run's searches."""
    from prooftrace.commands.theorem_scenario import search_for_theorem
    from prooftrace.hammer.traces.saved import FOLDER
    from prooftrace.viewer.theorems import SAVED

    settings = config.section(LmSettings).run
    folder = settings.run_dir / FOLDER
    require_writable(folder)
    token = user_token()
    named = arguments.load_dir or spec.checkpoint
    weights = expand_home(named) if named and named != "shipped" else None
    search = search_for_theorem(spec, arguments.spec, weights, settings.seed)
    path = search.write(folder)
    proved = search.script is not None
    attempts = len(search.attempts)
    held = spec.expect.holds(proved, attempts)
    url = url_of(HOST, arguments.port, token, "theorems", list=SAVED, theorem=path.name)
    print_line(f"{search.name}: {search.outcome}, in {attempts} attempts.")
    _print_ending(arguments, config, spec, held, path, url)
    return {
        "held": held,
        "proved": proved,
        "steps": attempts,
        "weights": str(weights or "shipped"),
        "file": str(path),
        "url": url,
    }


def _print_ending(
    arguments: argparse.Namespace, config: Config, spec: Spec, held: bool, place: Path, url: str
) -> None:
    from utils.train.run.announcing import viewer_command

    print_line(f"Expected {spec.expect}: {'held' if held else 'FAILED'}.")
    print_line(f"The search is in {place}")
    print_line(url)
    port = [] if arguments.port == PORT else ["--port", str(arguments.port)]
    log.info(f"to see it, start: {viewer_command(config, *port)}")


def _weights_path(named: str | None) -> Path | None:
    if not named:
        return None
    return SHIPPED if named == "shipped" else expand_home(named)


def _problem(problems: ProblemSet, name: str, spec: Path) -> Problem:
    """Returns the named problem. A theorem's name stands for the last piece of its proof."""
    for meant in (name, f"{name}/1"):
        if meant in problems.entries:
            return problems[meant]
    raise InputError(f"{spec}: {no_such('problem', name, problems.entries, 'the Proofs page')}")
