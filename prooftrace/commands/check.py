"""prooftrace_check"""

import gc
import time
from collections.abc import Sequence

from prooftrace.commands.data import replayed, save
from prooftrace.formats.corpus import BUNDLED, FORMAT
from prooftrace.formats.library import RejectedProofError
from prooftrace.formats.sources import is_article, sources_in
from prooftrace.hol.printer import Printer
from utils.cli import DONE, NEGATIVE, Parser, command, print_json, print_line
from utils.errors import InputError
from utils.files import expand_home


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
    started, steps, theorems = time.monotonic(), 0, 0
    axioms: list[str] = []
    added: list[str] = []
    resting: list[str] = []
    rejected: list[str] = []
    for path in paths:
        try:
            library = replayed(path)
        except RejectedProofError as error:
            rejected.append(str(error))
            print_line(f"rejected: {error}")
            continue
        steps, theorems = steps + library.steps_read, theorems + len(library.named)
        print_line(f"{path}: {library.steps_read:,} steps replayed")
        print(f"  {len(library.named):,} named theorems are as stated")
        show = Printer(library.notation, explicit=True).sequent
        beyond = set() if is_article(path) else set(library.added_axioms)
        kind = "assumption" if is_article(path) else "axiom"
        for axiom in library.theory.axioms:
            axioms.append(show(axiom))
            if axiom in beyond:
                added.append(axioms[-1])
            print_line(f"  {'added axiom' if axiom in beyond else kind}: {axioms[-1]}")
        labels = library.labelled().items()
        if names := [label for label, named in labels if library.axioms_behind(named.step)]:
            resting += names
            print_line(f"  these rest on an added axiom: {' '.join(names)}")
        if arguments.out:
            save(library, arguments.out)
        del library  # Before the next one takes as much memory again.
    if is_refused := bool(added) and not arguments.allow_axioms:
        print_line("not accepted: there are axioms beyond HOL Light's three; see --allow_axioms")
    gc.freeze()  # Or Python would search millions of terms for cycles on its way out.
    if arguments.json:
        counts = {"steps": steps, "theorems": theorems, "seconds": time.monotonic() - started}
        lists = {"axioms": axioms, "added_axioms": added, "resting_on_axioms": resting}
        print_json(counts | lists | {"rejected": rejected})
    return NEGATIVE if rejected or is_refused else DONE
