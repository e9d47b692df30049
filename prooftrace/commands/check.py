"""The command prooftrace_check, which replays proofs in the kernel and lists their axioms."""

import gc
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from prooftrace.commands.data import replayed, save
from prooftrace.formats.corpus import BUNDLED, FORMAT
from prooftrace.formats.library import Library, RejectedProofError
from prooftrace.formats.sources import is_article, sources_in
from prooftrace.hol.printer import Printer
from utils.cli import DONE, NEGATIVE, Parser, command, print_json, print_line
from utils.errors import InputError
from utils.files import expand_home


@dataclass
class _CheckResults:
    """The totals over all paths. Its fields are those of --json."""

    steps: int = 0
    theorems: int = 0
    seconds: float = 0.0
    axioms: list[str] = field(default_factory=list)
    added_axioms: list[str] = field(default_factory=list)
    resting_on_axioms: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)


@command
def main(argv: Sequence[str]) -> int:
    parser = Parser(
        description="Replay proofs in the kernel, compare each theorem with what the file states, "
        "and list the axioms. One beyond HOL Light's three fails the check."
    )
    parser.add_argument(
        "paths",
        nargs="*",
        type=expand_home,
        metavar="PATH",
        help="a corpus, a ProofTrace dump's folder, an OpenTheory article or a folder of articles; "
        "by default the bundled corpus",
    )
    parser.add_argument(
        "--out", type=expand_home, metavar="CORPUS", help="keep what one PATH holds as a corpus"
    )
    parser.add_argument(
        "--allow_axioms", action="store_true", help="accept axioms beyond HOL Light's three"
    )
    parser.add_json()
    arguments = parser.parse_intermixed_args(argv)
    paths = [path for given in arguments.paths or [BUNDLED] for path in sources_in(given)]
    if arguments.out:
        if len(paths) > 1:
            raise InputError(f"--out keeps one source as a corpus, and there are {len(paths)}")
        FORMAT.require_replaceable(arguments.out)
    started = time.monotonic()
    results = _CheckResults()
    for path in paths:
        try:
            library = replayed(path)
        except RejectedProofError as error:
            results.rejected.append(str(error))
            print_line(f"rejected: {error}")
            continue
        _report(path, library, results)
        if arguments.out:
            save(library, arguments.out)
        del library  # Before the next one takes as much memory again.
    is_refused = bool(results.added_axioms) and not arguments.allow_axioms
    if is_refused:
        print_line("not accepted: there are axioms beyond HOL Light's three; see --allow_axioms")
    gc.freeze()  # Or Python would search millions of terms for cycles on its way out.
    if arguments.json:
        results.seconds = time.monotonic() - started
        print_json(asdict(results))
    return NEGATIVE if results.rejected or is_refused else DONE


def _report(path: Path, library: Library, results: _CheckResults) -> None:
    """Print a replayed library's counts and axioms, and add them to the results."""
    results.steps += library.steps_read
    results.theorems += len(library.named)
    print_line(f"{path}: {library.steps_read:,} steps replayed")
    print(f"  {len(library.named):,} named theorems are as stated")
    printer = Printer(library.notation, explicit=True)
    added = set(library.added_axioms)
    for axiom in library.theory.axioms:
        text = printer.sequent(axiom)
        results.axioms.append(text)
        if is_article(path):
            print_line(f"  assumption: {text}")
        elif axiom in added:
            results.added_axioms.append(text)
            print_line(f"  added axiom: {text}")
        else:
            print_line(f"  axiom: {text}")
    labels = library.labelled().items()
    resting = [label for label, named in labels if library.axioms_behind(named.step)]
    if resting:
        results.resting_on_axioms += resting
        print_line(f"  these rest on an added axiom: {' '.join(resting)}")
