"""prooftrace_check"""

import time
from collections.abc import Sequence

from prooftrace.formats.corpus import BUNDLED
from prooftrace.formats.library import RejectedProofError, load_library
from prooftrace.hol.printer import Printer
from utils.cli import DONE, NEGATIVE, Parser, command, print_json, print_line
from utils.files import expand_home
from utils.log import Progress


@command
def main(argv: Sequence[str]) -> int:
    parser = Parser(
        description="Replay a corpus in the kernel, compare each named theorem with what "
        "HOL Light derived, and list the axioms."
    )
    parser.add_argument(
        "paths", nargs="*", type=expand_home, metavar="CORPUS", help="by default the bundled one"
    )
    parser.add_json()
    arguments = parser.parse_intermixed_args(argv)
    started, steps, theorems = time.monotonic(), 0, 0
    axioms: list[str] = []
    rejected: list[str] = []
    for path in arguments.paths or [BUNDLED]:
        try:
            with Progress(f"replaying {path.name}"):
                library = load_library(path)
        except RejectedProofError as error:
            rejected.append(str(error))
            print_line(f"rejected: {error}")
            continue
        steps, theorems = steps + len(library.steps), theorems + len(library.named)
        print_line(f"{path}: {len(library.steps):,} steps replayed")
        print(f"  {len(library.named):,} named theorems are as stated")
        for axiom in map(Printer(library.notation, explicit=True).sequent, library.theory.axioms):
            axioms.append(axiom)
            print_line(f"  axiom: {axiom}")
    if arguments.json:
        counts = {"steps": steps, "theorems": theorems, "seconds": time.monotonic() - started}
        print_json(counts | {"axioms": axioms, "rejected": rejected})
    return NEGATIVE if rejected else DONE
