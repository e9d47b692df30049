"""The command prooftrace_statements, which writes a corpus's statements without the proofs."""

from collections.abc import Sequence

from prooftrace.commands.data import replayed
from prooftrace.formats.statements import FORMAT, Statements
from utils.cli import DONE, Parser, command, print_line
from utils.files import expand_home


@command
def main(argv: Sequence[str]) -> int:
    parser = Parser(
        description="Write a corpus's statements, and the named theorems that each proof uses, "
        "as a small file that loads at once."
    )
    parser.add_argument("corpus", type=expand_home)
    parser.add_argument("--out", required=True, type=expand_home, metavar="FILE")
    arguments = parser.parse_args(argv)
    out = arguments.out
    FORMAT.require_replaceable(out)
    statements = Statements.of(replayed(arguments.corpus))
    statements.write(out)
    print_line(f"{out}: {len(statements.theorems):,} statements, {out.stat().st_size / 1e3:.0f} kB")
    return DONE
