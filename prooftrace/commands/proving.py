"""The work of prooftrace_prove: one goal, HAMMER_TAC's goal, or a file of goals."""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import xxhash

from prooftrace.commands.suggest import bundle_at
from prooftrace.hammer.batch import GoalBatch, GoalResult, NamedGoal, read_goals
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.policy import HammerPolicy
from prooftrace.hammer.prover import AxiomUse, GoalError, Hammer, HammerResult, StatedGoal
from prooftrace.hammer.search import TacticSearch
from prooftrace.hammer.tactics import KINDS, THEN_SIMPLIFY, THEN_TIDY, Z3_KINDS, Tactic
from prooftrace.hammer.workers import HammerBudget
from prooftrace.hol_light.resident import Resident, session_at
from prooftrace.hol_light.sources import sources_of
from utils.cli import BAD_INPUT, DONE, NEGATIVE, print_json, print_line
from utils.errors import InputError
from utils.files import user_cache
from utils.log import Progress, log, say

# Within an OCaml comment, these would open or end a comment, a string or a quotation.
_WITHIN_COMMENT_MARK = re.compile(r"(?<=\()(?=\*)|(?<=\*)(?=\))")
_QUOTES = re.compile(r'["`\x00-\x1f]')

_REPORTED_LEMMAS = 8


def one_goal(arguments: Namespace) -> int:
    """Proves the goal on the command line, prints its script, and returns the exit code."""
    hammer, _ = _connect(arguments)
    try:
        stated = hammer.parse(arguments.goal)
    except GoalError as error:
        raise InputError(f"the goal: {error}") from None
    result = _search(hammer, stated, arguments)
    if result.script:
        print(f"{_axiom_comment(result.axiom_use)}{result.script};;")
    if arguments.json:
        fields = {"name": "goal", "script": result.script, **_axiom_fields(result.axiom_use)}
        _print_summary([fields], proved=1 if result.script else 0)
    return DONE if result.script else NEGATIVE


def current_goal(arguments: Namespace) -> int:
    """Proves the current goal of the HOL Light that ran HAMMER_TAC, which runs what this prints."""
    hammer = Hammer.on(
        lambda: session_at(arguments.session, arguments.memory),
        HammerPolicy(),
        arguments.allow_axioms,
    ).using(arguments.using)
    result = _search(hammer, hammer.current_goal(), arguments)
    if result.script:
        print(f"{_axiom_comment(result.axiom_use)}{result.script}")
    return DONE if result.script else NEGATIVE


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
    rows = []
    for result in results:
        name, outcome = result.entry.name, result.outcome
        if outcome.error:
            say(f"error: {arguments.file}: {name}: {outcome.error}")
        elif outcome.script:
            print(f"{_axiom_comment(result.axiom_use)}{_opening(result)}{outcome.script};;\n")
        fields = {key: getattr(outcome, key) for key in ("seconds", "budget", "script", "error")}
        rows.append({"name": name, **fields, **_axiom_fields(result.axiom_use)})
    proved = sum(bool(result.outcome.script) for result in results)
    log.info(f"proved {proved} of {len(entries)}")
    if arguments.json:
        _print_summary(rows, proved)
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


def _connect(arguments: Namespace) -> tuple[Hammer, str]:
    """Returns a hammer on the resident HOL Light, and a hash of all that its outcomes depend on."""
    weights = bundle_at(arguments.load_dir) if arguments.load_dir else None
    policy = HammerPolicy.read(weights) if weights else HammerPolicy()
    sources = sources_of(arguments.load, arguments.before)
    resident = Resident(sources, arguments.memory, arguments.idle)
    hammer = Hammer.on(resident.connect, policy, arguments.allow_axioms)
    if all(source.length is None for source in sources):  # `--before` has cut no file short.
        hammer = replace(hammer, index=hammer.index.before(arguments.before))
    hammer = hammer.using(arguments.using)
    flags = [arguments.before, arguments.allow_axioms, arguments.independent]
    known_by = repr([resident.identity, flags, hammer.index.steering, list(KINDS)])
    learned = weights.read_bytes() if weights else b""
    return hammer, xxhash.xxh64_hexdigest(known_by.encode() + learned)


def _search(hammer: Hammer, stated: StatedGoal, arguments: Namespace) -> HammerResult:
    """Searches on all the cores with a progress line, and prints a report if that fails."""
    hammer = replace(hammer, jobs=arguments.jobs)
    budget = HammerBudget(seconds=arguments.seconds * arguments.jobs)
    with Progress() as progress:

        def show(search: TacticSearch, share: float) -> None:
            progress.show(f"searching: {len(search.edges):,} attempts", share)

        result = hammer.prove(stated, budget, progress=show)
    if not result.script:
        for line in failure_report(result, hammer.index):
            print_line(line)
    return result


def failure_report(result: HammerResult, index: LemmaIndex) -> list[str]:
    """Returns lines that say what a failed search tried, and which lemmas may help."""
    search = result.search
    counts = Counter(_main_tactic(edge.candidate.tactic) for edge in search.edges)
    tried = ", ".join(f"{name} ({count})" for name, count in counts.most_common())
    subgoals = {edge.node.goal.terms for edge in search.edges} - {search.root.goal.terms}
    lines = [
        f"No proof in {result.seconds:.1f} s of search: {len(search.edges):,} attempts, "
        f"on the goal and {len(subgoals)} subgoals.",
        f"Tried: {tried or 'nothing'}",
    ]
    context = search.root.context
    if context and context.shortlist.lemmas:
        names = [lemma.name for lemma in context.shortlist.lemmas[:_REPORTED_LEMMAS]]
        width = max(map(len, names))
        lines.append("The most promising lemmas:")
        lines += [f"  {name:<{width}}  {index.statements.show(name)}" for name in names]
    if left_out := [name for name in index.statements.theorems if name not in index.positions]:
        listed = ", ".join(left_out[:_REPORTED_LEMMAS])
        if len(left_out) > _REPORTED_LEMMAS:
            listed += f" and {len(left_out) - _REPORTED_LEMMAS} more"
        lines.append(f"Left out, for an added axiom: {listed}")
    return lines


def _main_tactic(tactic: Tactic) -> str:
    """Returns the name of the last HOL Light tactic in a template, but for those that tidy up."""
    if tactic.kind in Z3_KINDS:
        return "Z3"
    template = tactic.template.replace(THEN_TIDY, "").replace(THEN_SIMPLIFY, "")
    name: str = re.findall(r"\w+_(?:TAC|RING|FIELD)", template)[-1]
    return name if name == "ASM_CASES_TAC" else name.removeprefix("ASM_")


def _opening(result: GoalResult) -> str:
    """Returns `let NAME = `, or a comment if binding it could hide what a later script needs."""
    name = result.entry.name
    if result.is_bound:
        return f"let {name} = "
    return f"(* {re.sub(r'[^A-Za-z0-9_ ./-]', '?', name)} *)\n"


def _axiom_comment(axiom_use: AxiomUse) -> str:
    """Returns an OCaml comment that says what a script rests on, if it uses an added axiom."""
    lines = [f"rests on the added axiom {axiom}" for axiom in axiom_use.axioms]
    if axiom_use.lemmas:
        lines.append(f"by way of {', '.join(axiom_use.lemmas)}")
    lines = [_QUOTES.sub("?", _WITHIN_COMMENT_MARK.sub(" ", line)) for line in lines]
    return "".join(f"(* {line} *)\n" for line in lines)


def _axiom_fields(axiom_use: AxiomUse) -> dict[str, Sequence[str]]:
    return {"axioms": axiom_use.axioms, "resting_on_axioms": axiom_use.lemmas}


def _print_summary(results: Sequence[Mapping[str, object]], proved: int) -> None:
    print_json({"goals": len(results), "proved": proved, "results": results})
