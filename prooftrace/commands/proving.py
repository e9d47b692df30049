"""The three jobs of prooftrace_prove, once its arguments have been read."""

import re
from argparse import Namespace
from collections.abc import Container, Sequence
from dataclasses import replace

import xxhash

from prooftrace.commands.suggest import bundle_at
from prooftrace.hammer.batch import Batch, Outcome, read_goals
from prooftrace.hammer.policy import Policy
from prooftrace.hammer.prover import Budget, GoalError, Prover, Reliance, Result, Stated
from prooftrace.hammer.report import failure_report
from prooftrace.hammer.search import Search
from prooftrace.hammer.steps import KINDS
from prooftrace.hol_light.resident import Resident, session_at
from prooftrace.hol_light.sources import sources_of
from utils.cli import BAD_INPUT, DONE, NEGATIVE, print_json, print_line
from utils.errors import InputError
from utils.files import user_cache
from utils.log import Progress, log, say

_RESERVED = re.compile(
    r"^(THEN|ORELSE)|^(ASM|F_F|GSYM|ISPECL|MAP_EVERY|REPEAT|SPEC)$|_(ASSUM|FIELD|RING|TAC)$"
)
_QUOTES = re.compile(r'["`\x00-\x1f]')


def one_goal(arguments: Namespace) -> int:
    prover, _ = _prover(arguments)
    try:
        stated = prover.parse(arguments.goal)
    except GoalError as error:
        raise InputError(f"the goal: {error}") from None
    result = _search(prover, stated, arguments)
    if result.script:
        print(f"{_comment(result.reliance)}{result.script};;")
    if arguments.json:
        _summary([{"name": "goal", "script": result.script, **_fields(result.reliance)}])
    return DONE if result.script else NEGATIVE


def current_goal(arguments: Namespace) -> int:
    """For hammer.ml, which runs what this prints."""
    prover = Prover.on(
        lambda: session_at(arguments.session, arguments.memory), Policy(), arguments.allow_axioms
    )
    result = _search(prover, prover.current(), arguments)
    if result.script:
        print(f"{_comment(result.reliance)}{result.script}")
    return DONE if result.script else NEGATIVE


def many_goals(arguments: Namespace) -> int:
    entries = read_goals(arguments.file)
    prover, identity = _prover(arguments)
    batch = Batch(prover, Budget(arguments.seconds), user_cache() / "goals" / identity)
    if arguments.fresh:
        batch.forget(entries)
    with Progress("replaying the scripts that were kept"):
        for entry in entries:
            batch.confirm(entry)
    left = [entry for entry in entries if not batch.outcome(entry)]
    if done := len(entries) - len(left):
        log.info(f"resuming: {done} of {len(entries)} goals are done; --fresh starts again")
    with Progress() as progress:
        for share in batch.run(left, arguments.jobs):
            progress.show(f"{done + round(share * len(left))} of {len(entries)} goals", share)
    results = []
    for entry in entries:
        reliance = batch.confirm(entry)
        outcome = batch.outcome(entry) or Outcome(0.0, arguments.seconds)
        if reliance is None:
            outcome, reliance = outcome._replace(script=None), Reliance()
        if outcome.error:
            say(f"error: {arguments.file}: {entry.name}: {outcome.error}")
        elif outcome.script:
            opening = _opening(entry.name, prover.library.statements.theorems)
            print(f"{_comment(reliance)}{opening}{outcome.script};;\n")
        results.append({"name": entry.name, **outcome._asdict(), **_fields(reliance)})
    proved = sum(bool(result["script"]) for result in results)
    log.info(f"proved {proved} of {len(entries)}")
    if arguments.json:
        _summary(results)
    if any(result["error"] for result in results):
        return BAD_INPUT
    return DONE if proved == len(entries) else NEGATIVE


def _prover(arguments: Namespace) -> tuple[Prover, str]:
    """With a name for all that its outcomes depend on."""
    weights = bundle_at(arguments.load_dir) if arguments.load_dir else None
    policy = Policy.read(weights) if weights else Policy()
    sources = sources_of(arguments.load, arguments.before)
    resident = Resident(sources, arguments.memory, arguments.idle)
    prover = Prover.on(resident.connect, policy, arguments.allow_axioms)
    if all(source.length is None for source in sources):
        prover = replace(prover, library=prover.library.before(arguments.before))
    known_by = repr([resident.identity, arguments.before, arguments.allow_axioms, list(KINDS)])
    learned = weights.read_bytes() if weights else b""
    return prover, xxhash.xxh64_hexdigest(known_by.encode() + learned)


def _search(prover: Prover, stated: Stated, arguments: Namespace) -> Result:
    prover = replace(prover, jobs=arguments.jobs)
    with Progress() as progress:

        def show(search: Search, share: float) -> None:
            progress.show(f"searching: {len(search.edges):,} attempts", share)

        result = prover.prove(stated, Budget(arguments.seconds * arguments.jobs), progress=show)
    for line in failure_report(result, prover.library) if not result.script else ():
        print_line(line)
    return result


def _opening(name: str, taken: Container[str]) -> str:
    """A name is bound only if that can hide nothing that a later script needs."""
    if re.fullmatch(r"[A-Z][A-Z0-9_]+", name) and name not in taken and not _RESERVED.search(name):
        return f"let {name} = "
    return f"(* {re.sub(r'[^A-Za-z0-9_ ./-]', '?', name)} *)\n"


def _comment(reliance: Reliance) -> str:
    """An OCaml comment that says what a script rests on, if it uses an added axiom."""
    lines = [f"rests on the added axiom {axiom}" for axiom in reliance.axioms]
    if reliance.lemmas:
        lines.append(f"by way of {', '.join(reliance.lemmas)}")
    # These would end the comment, or open a string or a quotation in it.
    lines = [re.sub(r"""(?<=\()(?=\*)|(?<=\*)(?=\))""", " ", line) for line in lines]
    return "".join(f"(* {re.sub(_QUOTES, '?', line)} *)\n" for line in lines)


def _fields(reliance: Reliance) -> dict[str, Sequence[str]]:
    return {"axioms": reliance.axioms, "resting_on_axioms": reliance.lemmas}


def _summary(results: Sequence[dict[str, object]]) -> None:
    proved = sum(bool(result["script"]) for result in results)
    print_json({"goals": len(results), "proved": proved, "results": results})
