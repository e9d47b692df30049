"""The command prooftrace_record, which records HOL Light's proofs as a corpus."""

from collections.abc import Sequence

from prooftrace.commands.data import save
from prooftrace.formats.corpus import FORMAT
from prooftrace.hol_light.recorder import record
from utils.cli import DONE, Parser, command, print_json
from utils.files import expand_home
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

    FORMAT.require_replaceable(out)
    StopSignals()  # So that HOL Light ends with us, however we are asked to.
    with Progress("starting HOL Light") as progress:
        library = record(arguments.files, arguments.through, progress.show)
    corpus = save(library, out)
    if arguments.json:
        print_json({"steps": len(corpus.steps), "theorems": len(corpus.theorems)})
    return DONE
