"""prooftrace_record"""

from collections.abc import Sequence

from prooftrace.formats.corpus import FORMAT
from prooftrace.formats.library import to_corpus
from prooftrace.hol_light.recorder import record
from utils.cli import DONE, Parser, command, print_json
from utils.errors import DamagedFileError, InputError
from utils.files import expand_home, require_writable
from utils.log import Progress
from utils.signals import StopSignals


@command
def main(argv: Sequence[str]) -> int:
    parser = Parser(description="Record the proofs of an unmodified HOL Light as a corpus.")
    parser.add_argument(
        "files", nargs="*", type=expand_home, metavar="FILE.ml", help="loaded after the core"
    )
    parser.add_argument("--out", required=True, type=expand_home, metavar="CORPUS")
    parser.add_argument("--through", metavar="CORE_FILE", help="stop the core after this file")
    parser.add_json()
    arguments = parser.parse_intermixed_args(argv)
    out = arguments.out

    # Recording takes minutes: find out now if its result has nowhere to go.
    if out.exists() and (out.is_dir() or out.stat().st_size):
        try:
            FORMAT.read(out)
        except DamagedFileError:
            raise InputError(
                f"{out}: exists and is no corpus; remove it, or name another"
            ) from None
    require_writable(out.parent)

    StopSignals()  # So that HOL Light ends with us, however we are asked to.
    with Progress("starting HOL Light") as progress:
        library = record(arguments.files, arguments.through, progress.show)
        progress.show(f"writing {out}")
        corpus = to_corpus(library)
        corpus.write(out)
    steps, theorems = len(corpus.steps), len(corpus.theorems)
    print(f"{out}: {theorems:,} named theorems, {steps:,} steps, {out.stat().st_size / 1e6:.1f} MB")
    if arguments.json:
        print_json({"steps": steps, "theorems": theorems})
    return DONE
