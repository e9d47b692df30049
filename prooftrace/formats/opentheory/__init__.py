"""Reads OpenTheory articles of versions 5 and 6: one command a line, plain or gzipped."""

from contextlib import closing
from pathlib import Path

from prooftrace.formats.library import ARTICLE, Library, OnProgress, refusal
from prooftrace.formats.lines import Lines, MalformedError
from prooftrace.formats.opentheory.machine import Machine
from prooftrace.formats.opentheory.symbols import usual_notation
from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.limits import LogicError
from utils.errors import DamagedFileError

MAX_LINE = 100_000  # characters
_LINES_PER_REPORT = 8192  # of progress


@no_cycle_collection()
def read_article(path: Path, on_progress: OnProgress = lambda _: None) -> Library:
    """Run every command. The article's assumptions become the library's axioms."""
    library = Library(f"{ARTICLE} {path.name}")
    machine = Machine(library, path.name)
    lines = Lines(path, MAX_LINE)
    with closing(lines.read()) as commands:
        for command in commands:
            try:
                if not command.startswith("#"):
                    machine.run(command)
            except MalformedError as error:
                raise lines.damaged(error) from None
            except LogicError as error:
                raise refusal(f"{path}: line {lines.number}: {command}", error) from None
            if lines.number % _LINES_PER_REPORT == 0:
                on_progress(lines.share_read())
    if not library.named:
        raise DamagedFileError(f"{path}: it is empty or cut short: it exports no theorem")
    if machine.is_midway:
        raise lines.damaged("it is cut short: this leaves work on the stack")
    library.notation = usual_notation(library.theory)
    return library
