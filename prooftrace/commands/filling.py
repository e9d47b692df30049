"""The work of prooftrace_prove --fill, which replaces a file's CHEAT_TACs with proofs."""

import contextlib
import functools
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from prooftrace.commands.proving import print_summary, proposers_of, search_with_progress
from prooftrace.commands.weights import ChosenPolicy
from prooftrace.hammer.api.proposer import Proposers
from prooftrace.hammer.filling.editing import require_editable, rewrite, unified_diff
from prooftrace.hammer.filling.filler import Filler, HoleResult
from prooftrace.hammer.filling.holes import end_of_header
from prooftrace.hammer.filling.loader import PartLoader
from prooftrace.hammer.learning.networks import Policy
from prooftrace.hammer.prover import Hammer
from prooftrace.hammer.reports import falsity, json_fields, partial_report
from prooftrace.hol_light.branch import UNLIMITED_MB, branch_of
from prooftrace.hol_light.installation import Installation
from prooftrace.hol_light.loading import find_file
from prooftrace.hol_light.phrases import phrases_of, start_of_binding
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.session import Limit, Session
from prooftrace.hol_light.sources import Source, sources_of
from utils.cli import DONE, NEGATIVE
from utils.errors import InputError
from utils.files import read_bytes
from utils.log import Progress, log, say


def fill(arguments: Namespace) -> int:
    """Attempts each hole, prints a diff, applies it if that is asked, and returns the exit code."""
    path = find_file(arguments.fill, Installation.find())
    if arguments.in_place:
        require_editable(path)
    text = read_bytes(path)
    end = start_of_binding(text, arguments.before) if arguments.before else len(text)
    if end is None:
        raise InputError(f"{arguments.fill}: no phrase of it binds {arguments.before}")
    phrases = list(phrases_of(text[:end]))
    header = end_of_header(phrases)
    policy = ChosenPolicy.of(arguments.load_dir, arguments.unlearned).policy
    proposers = proposers_of(arguments)
    results = []
    with _loader(arguments, Source(path, header)) as loader:
        with Progress(f"HOL Light is loading {path.name}"), loader.fork() as trial:
            trial.load(text[header:end], line=text.count(b"\n", 0, header) + 1)
            _require_defined(trial, arguments.using)
        make_hammer = functools.partial(_hammer, arguments, policy, proposers)
        search = functools.partial(search_with_progress, arguments)
        filler = Filler(text, loader, make_hammer, search)
        for result in filler.run([phrase for phrase in phrases if phrase.start >= header]):
            _report(result, arguments.fill)
            results.append(result)
    filled = filler.filled()
    sys.stdout.buffer.write(unified_diff(path, text, filled))
    sys.stdout.flush()
    count = sum(result.tactic is not None for result in results)
    log.info(f"filled {count} of {len(results)} holes" if results else "it has no CHEAT_TAC")
    backup = None
    if arguments.in_place and count:
        backup = str(rewrite(path, text, filled))
        log.info(f"changed {arguments.fill}; its old text is in {backup}")
    if arguments.json:
        print_summary([_row(result) for result in results], backup=backup)
    return DONE if count == len(results) else NEGATIVE


@contextlib.contextmanager
def _loader(arguments: Namespace, header: Source) -> Iterator[PartLoader]:
    """Gives a HOL Light that has the file's header. That part stays resident for the next time."""
    sources = sources_of(arguments.load)
    if any(source.path.samefile(header.path) for source in sources):
        raise InputError(f"{arguments.fill}: --fill loads it, so leave it out of --load")
    session = Resident([*sources, header], UNLIMITED_MB, arguments.idle).connect()
    with branch_of(session, arguments.memory) as branch, tempfile.TemporaryDirectory() as scratch:
        loader = PartLoader(branch, header.path, Path(scratch))
        loader.start()
        yield loader


def _require_defined(loader: PartLoader, names: Sequence[str]) -> None:
    with loader.branch.connect() as session:
        for name in names:
            mention = f"let _ = fun () -> ({name}) in []"
            if session.attempt("strings", Limit.only(), mention).verdict != "done":
                raise InputError(f"no theorem, tactic or conversion is named {name}")


def _hammer(
    arguments: Namespace, policy: Policy, proposers: Proposers, connect: Callable[[], Session]
) -> Hammer:
    """Returns the hammer of one hole. It does without a name of --using that comes later."""
    hammer = Hammer.on(connect, policy, arguments.allow_axioms, not arguments.unlearned)
    hammer = replace(hammer, proposers=proposers)
    for name in arguments.using:
        try:
            hammer = hammer.using([name])
        except InputError:
            log.info(f"--using {name}: it is no lemma, tactic or conversion at this hole")
    return hammer


def _report(result: HoleResult, file: Path) -> None:
    hole, failure = result.hole, result.failure
    place = f"{file}: line {hole.line}" + (f", in {hole.theorem}" if hole.theorem else "")
    if result.tactic is not None:
        known = f"; already known as {result.known_as}" if result.known_as else ""
        log.info(f"{place}: filled{known}")
    elif failure is None:
        say(f"{place}: not filled: {result.reason}")
    elif failure.counterexample is not None:
        say(f"{place}: {falsity(failure.counterexample)}")
        say(f"  {result.subgoal}")
    else:
        say(f"{place}: not proved")
        for line in [result.subgoal, *partial_report(failure.partial)]:
            say(f"  {line}")


def _row(result: HoleResult) -> dict[str, object]:
    hole, failure = result.hole, result.failure
    fields = json_fields(
        result.tactic,
        result.axiom_use,
        result.known_as,
        counterexample=failure.counterexample if failure else None,
        partial=failure.partial if failure else None,
    )
    left = {"subgoal": result.subgoal, "reason": result.reason}
    return {"name": hole.theorem or f"line {hole.line}", "line": hole.line, **fields, **left}
