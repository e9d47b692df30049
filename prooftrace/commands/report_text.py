"""Formats an evaluation's results as text for a person."""

import re
from collections.abc import Callable, Mapping, Sequence

from prooftrace.commands.proof_text import proof_lines
from prooftrace.formats.corpus import BUNDLED
from prooftrace.hol.printer import Printer
from prooftrace.hol.steps import Step
from prooftrace.problems.benchmarks import Benchmark
from prooftrace.problems.problem import Problem
from prooftrace.search.report import LIBRARY, Outcome, Report, share
from utils.cli import print_line, print_table

_SHORTEST_SHOWN = 8
"""A proof of fewer steps is considered only after the others."""
_PROOFS_CONSIDERED = 40


def setting_text(report: Report) -> str:
    if report.benchmark == LIBRARY:
        where = f" on {report.corpus}" if report.corpus else f", {report.split} split"
        return f"{LIBRARY} benchmark{where}"
    on = "" if report.corpus == str(BUNDLED) else f"'s cut of {report.corpus}"
    hints = "hinted" if report.hinted else "without term hints"
    return f"{report.benchmark} benchmark{on}, {report.split} split, {hints}"


def count_text(count: int, noun: str) -> str:
    plural = "" if count == 1 else "s"
    return f"{count:,} {noun}{plural}"


def share_text(outcomes: Sequence[Outcome]) -> str:
    count = sum(outcome.proved for outcome in outcomes)
    return f"{count} of {len(outcomes)} ({share(outcomes):.1%})" if outcomes else "-"


def show_bands(benchmark: Benchmark, runs: Mapping[str, Sequence[Outcome]]) -> None:
    rows = [
        [f"{band[0]} to {band[-1]}"]
        + [share_text([o for o in run if o.recorded_steps in band]) for run in runs.values()]
        for band in benchmark.bands
    ]
    print_table(["recorded steps", *runs], rows, right=len(runs))


def show_a_proof(
    problem_of: Callable[[str], Problem], outcomes: Sequence[Outcome], printer: Printer
) -> None:
    """Prints the easiest to read of the short proofs, of a named theorem where possible."""
    found = [(outcome.problem, outcome.proof) for outcome in outcomes if outcome.proof]
    found.sort(key=lambda pair: _preference(*pair))
    shortlist = found[:_PROOFS_CONSIDERED]
    written = [(name, proof_lines(problem_of(name), proof, printer)) for name, proof in shortlist]
    if written:
        name, lines = min(written, key=lambda pair: _reading_cost("".join(pair[1])))
        print_line(f"A proof that was found for {name}: {printer.sequent(problem_of(name).goal)}")
        for line in ["", *lines, ""]:
            print_line(line)


def _preference(problem: str, proof: Sequence[Step]) -> tuple[bool, bool, int]:
    """Sorts short proofs first, but trivial ones and a theorem's inner pieces last."""
    return len(proof) < _SHORTEST_SHOWN, not problem.endswith("/1"), len(proof)


def _reading_cost(text: str) -> tuple[bool, int]:
    """Sorts by length, but a text with a name that HOL Light invented, like `_2128`, last."""
    return re.search(r"\b_\d\d|GEN%PVAR", text) is not None, len(text)
