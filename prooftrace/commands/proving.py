"""The work of prooftrace_prove: one goal, HAMMER_TAC's goal, or a file of goals."""

import gc
import re
import shlex
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import xxhash

from prooftrace.commands.weights import ChosenPolicy
from prooftrace.hammer.api.proposer import Proposers
from prooftrace.hammer.batch import GoalBatch, GoalResult, NamedGoal, read_goals
from prooftrace.hammer.prover import GoalError, Hammer, HammerResult, StatedGoal
from prooftrace.hammer.reports import (
    axiom_comment,
    failure_report,
    falsity,
    json_fields,
    known_comment,
    partial_report,
)
from prooftrace.hammer.search import TacticSearch
from prooftrace.hammer.tactics import KINDS
from prooftrace.hammer.traces.saved import SavedSearch
from prooftrace.hammer.traces.saving import saved_with_author
from prooftrace.hammer.workers import HammerBudget
from prooftrace.hol_light.resident import Resident, session_at
from prooftrace.hol_light.sources import sources_of
from utils.cli import BAD_INPUT, DONE, NEGATIVE, print_json, print_line
from utils.errors import InputError, describe
from utils.files import user_cache
from utils.log import Progress, log, say


def one_goal(arguments: Namespace) -> int:
    """Proves the goal on the command line, prints its script, and returns the exit code."""
    hammer, _ = _connect(arguments)
    try:
        stated = hammer.parse(arguments.goal)
    except GoalError as error:
        raise InputError(f"the goal: {error}") from None
    result = search_with_progress(arguments, hammer, stated)
    _print_result(result, hammer, ending=";;")
    if arguments.json:
        fields = json_fields(
            result.script, result.axiom_use, result.known_as, result.counterexample, result.partial
        )
        print_summary([{"name": "goal", **fields}])
    return DONE if result.script else NEGATIVE


def current_goal(arguments: Namespace) -> int:
    """Proves the current goal of the HOL Light that ran HAMMER_TAC, which runs what this prints."""
    hammer = Hammer.on(
        lambda: session_at(arguments.session, arguments.memory),
        ChosenPolicy.of(arguments.load_dir, arguments.unlearned).policy,
        arguments.allow_axioms,
    ).using(arguments.using)
    hammer = replace(hammer, proposers=proposers_of(arguments))
    result = search_with_progress(arguments, hammer, hammer.current_goal())
    _print_result(result, hammer, ending="")
    return DONE if result.script else NEGATIVE


def _print_result(result: HammerResult, hammer: Hammer, ending: str) -> None:
    if result.script:
        comments = known_comment(result.known_as) + axiom_comment(result.axiom_use)
        print(f"{comments}{result.script}{ending}")
    else:
        for line in failure_report(result, hammer.index):
            print_line(line)


def many_goals(arguments: Namespace) -> int:
    """Proves the goals in a file, from where an earlier run stopped, and prints their scripts."""
    entries = read_goals(arguments.file)
    hammer, cache_key = _connect(arguments)
    budget = HammerBudget(arguments.seconds)
    folder = user_cache() / "goals" / cache_key
    batch = GoalBatch(hammer, budget, folder, not arguments.independent, arguments.memory)
    if arguments.fresh:
        batch.forget(entries)
    results = _run_batch(batch, entries, arguments.jobs)
    for result in results:
        _print_outcome(result, arguments.file)
    proved = sum(bool(result.outcome.script) for result in results)
    log.info(f"proved {proved} of {len(entries)}")
    if arguments.json:
        print_summary([_row(result) for result in results])
    if any(result.outcome.error for result in results):
        return BAD_INPUT
    return DONE if proved == len(entries) else NEGATIVE


def _run_batch(batch: GoalBatch, entries: Sequence[NamedGoal], jobs: int) -> list[GoalResult]:
    if stored := batch.count_stored(entries):
        log.info(f"resuming: {stored} of {len(entries)} goals were tried; --fresh starts again")
    results = []
    with Progress(f"0 of {len(entries)} goals") as progress:
        for result in batch.run(entries, jobs):
            results.append(result)
            progress.show(f"{len(results)} of {len(entries)} goals", len(results) / len(entries))
    return results


def _print_outcome(result: GoalResult, file: Path) -> None:
    """Prints a script. All else goes to standard error, so that the output can be loaded."""
    name, outcome = result.entry.name, result.outcome
    if outcome.error:
        say(f"error: {file}: {name}: {outcome.error}")
    elif outcome.script:
        comments = known_comment(outcome.known_as) + axiom_comment(result.axiom_use)
        print(f"{comments}{_opening(result)}{outcome.script};;\n")
    elif outcome.counterexample is not None:
        say(f"{name} is {falsity(outcome.counterexample)}")
    else:
        say(f"{name} is left")
        for line in partial_report(outcome.partial):
            say(f"  {line}")


def _opening(result: GoalResult) -> str:
    """Returns `let NAME = `, or a comment if binding it could hide what a later script needs."""
    name = result.entry.name
    if result.is_bound:
        return f"let {name} = "
    return f"(* {re.sub(r'[^A-Za-z0-9_ ./-]', '?', name)} *)\n"


def _row(result: GoalResult) -> dict[str, object]:
    outcome = result.outcome
    fields = json_fields(
        outcome.script, result.axiom_use, outcome.known_as, outcome.counterexample, outcome.partial
    )
    spent = {"seconds": outcome.seconds, "budget": outcome.budget}
    return {"name": result.entry.name, **spent, "error": outcome.error, **fields}


def _connect(arguments: Namespace) -> tuple[Hammer, str]:
    """Returns a hammer on the resident HOL Light, and a hash of all that its outcomes depend on."""
    policy, _, weights = ChosenPolicy.of(arguments.load_dir, arguments.unlearned)
    proposers = proposers_of(arguments)
    sources = sources_of(arguments.load, arguments.before)
    resident = Resident(sources, arguments.memory, arguments.idle)
    hammer = Hammer.on(resident.connect, policy, arguments.allow_axioms, not arguments.unlearned)
    if all(source.length is None for source in sources):  # `--before` has cut no file short.
        hammer = replace(hammer, index=hammer.index.before(arguments.before))
    hammer = replace(hammer.using(arguments.using), proposers=proposers)
    gc.freeze()  # Or the collector would go through the index again and again.
    flags = [arguments.before, arguments.allow_axioms, arguments.independent, proposers.identity]
    known_by = repr([resident.identity, flags, hammer.index.steering, list(KINDS), weights])
    return hammer, xxhash.xxh64_hexdigest(known_by.encode())


def proposers_of(arguments: Namespace) -> Proposers:
    return Proposers.load(arguments.proposer, built_in=not arguments.proposer_only)


def search_with_progress(arguments: Namespace, hammer: Hammer, stated: StatedGoal) -> HammerResult:
    """Searches on all the cores, with a progress line."""
    hammer = replace(hammer, jobs=arguments.jobs)
    budget = HammerBudget(seconds=arguments.seconds * arguments.jobs)
    with Progress() as progress:

        def show(search: TacticSearch, share: float) -> None:
            progress.show(f"searching: {len(search.edges):,} attempts", share)

        result = hammer.prove(stated, budget, progress=show)
    if hammer.proposers.own:
        log.info(f"proposers took {result.proposer_seconds:.1f} s of {result.seconds:.1f} s")
    if arguments.save_search:
        _save(saved_with_author(hammer, result, arguments.before), arguments.save_search)
    return result


def _save(search: SavedSearch, folder: Path) -> None:
    try:
        path = search.write(folder)
    except OSError as error:  # The script is still to be printed.
        log.warning(f"the search could not be saved: {describe(error)}")
        return
    viewer = shlex.join(["prooftrace_viewer", "configs/dev.json", "--searches", str(folder)])
    log.info(f"the search is in {path}; see it under Theorems in: {viewer}")


def print_summary(results: Sequence[Mapping[str, object]], **more: object) -> None:
    proved = sum(result["script"] is not None for result in results)
    print_json({"goals": len(results), "proved": proved, "results": results, **more})
