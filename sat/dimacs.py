"""Reads and writes DIMACS CNF. An ambiguous file is refused, with the line at fault."""

import io
import itertools
import re
import sys
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from sat.formula import Array, Formula
from utils.compression import intact, unpacking
from utils.errors import InputError
from utils.files import read_bytes
from utils.text import decoded

MAX_BYTES = 2**28
MAX_VARIABLES = 2**31 - 1
LABELS = {"SAT": True, "UNSAT": False}

_MAX_QUOTED = 40  # bytes of the file that an error message shows
_DOS_END = "\x1a"
_LABEL = re.compile(rb"\s*c[ \t]+(SAT|UNSAT)[ \t]*$", re.MULTILINE)
# A `c` that starts a line, or stands apart in one. With the letter first, the search is quick.
_COMMENT = re.compile(rb"c(?:(?<![^\n]c)|(?<!\Sc)(?!\w|-\d)).*")
_HEADER = re.compile(rb"p[ \t]+cnf[ \t]+(\d{1,18})[ \t]+(\d{1,18})[ \t]*$", re.MULTILINE)
_NO_LITERAL = re.compile(rb"(?<!\S)(?!(?:-?[1-9]\d{0,17}|0)(?!\S))\S+")
_TRAILER = re.compile(rb"%(?:\s+0(?!\S))?")
_WORD = re.compile(rb"\S+")


class Dimacs(NamedTuple):
    """The content of a DIMACS file."""

    formula: Formula
    label: bool | None  # whether it is satisfiable, if the first line says


class _DimacsError(Exception):
    """A mistake in the text, at an offset that `parse_dimacs` turns into a line number."""

    def __init__(self, offset: int, cause: str) -> None:
        super().__init__(cause)
        self.offset = offset


def read_dimacs(path: Path) -> Dimacs:
    return parse_dimacs(read_bytes(path, MAX_BYTES + 1), path)


def read_standard_input() -> Dimacs:
    content = sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""
    return parse_dimacs(content, PurePath("standard input"))


def parse_dimacs(content: bytes, path: PurePath) -> Dimacs:
    # What cannot be decoded does no harm in a comment, and is junk anywhere else.
    text = decoded(_unpacked(content, path), path, "replace").removesuffix(_DOS_END).encode()
    label = _LABEL.match(text)
    text = _COMMENT.sub(b"", text)
    try:
        return Dimacs(_formula(text), LABELS[label[1].decode()] if label else None)
    except _DimacsError as error:
        line = text.count(b"\n", 0, error.offset) + 1
        raise InputError(f"{path}: line {line}: {error}") from None


def dimacs_text(formula: Formula, is_satisfiable: bool) -> str:
    lines = [
        "c SAT" if is_satisfiable else "c UNSAT",
        f"p cnf {formula.variables} {len(formula.widths)}",
        *(" ".join(map(str, [*clause, 0])) for clause in formula.clauses()),
    ]
    return "\n".join(lines) + "\n"


def _unpacked(content: bytes, path: PurePath) -> bytes:
    if len(content) <= MAX_BYTES:
        with intact(path):
            content = unpacking(io.BufferedReader(io.BytesIO(content))).read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: larger than the {MAX_BYTES // 2**20} MiB that a formula may be")
    return content


def _formula(text: bytes) -> Formula:
    variables, clauses, start = _header(text)
    end = _end_of_clauses(text, start)
    numbers = np.fromstring(text[start:end].strip(), np.int64, sep=" ")
    zeros = np.flatnonzero(numbers == 0)

    def offset(number: int | Array) -> int:
        """Returns where in the text the number with this index starts."""
        return next(itertools.islice(_WORD.finditer(text, start), int(number), None)).start()

    beyond = np.flatnonzero(np.abs(numbers) > variables)
    if len(beyond):
        variable = abs(numbers[beyond[0]])
        raise _DimacsError(
            offset(beyond[0]), f"variable {variable} is beyond the header's {variables}"
        )
    if len(numbers) and numbers[-1]:
        raise _DimacsError(
            offset(len(numbers) - 1), "the last clause is cut off: it has no closing 0"
        )
    if len(zeros) != clauses:
        at = offset(zeros[clauses]) if len(zeros) > clauses else start
        noun = "clause" if clauses == 1 else "clauses"
        raise _DimacsError(at, f"{clauses} {noun} declared, {len(zeros)} found")
    widths = np.diff(zeros, prepend=-1) - 1
    return Formula(variables, numbers[numbers != 0].astype(np.int32), widths.astype(np.int32))


def _header(text: bytes) -> tuple[int, int, int]:
    """Returns the declared counts of variables and clauses, and the offset of the header's end."""
    form = '"p cnf VARIABLES CLAUSES"'
    if not (first := _WORD.search(text)):
        raise _DimacsError(len(text.removesuffix(b"\n")), f"the file ends with no header {form}")
    if not (header := _HEADER.match(text, first.start())):
        line = text[first.start() : first.start() + 100].partition(b"\n")[0]
        raise _DimacsError(
            first.start(), f"the header {form} should come first, not {_quoted(line)}"
        )
    if int(header[1]) > MAX_VARIABLES:
        raise _DimacsError(
            first.start(), f"more than the {MAX_VARIABLES} variables that there may be"
        )
    return int(header[1]), int(header[2]), header.end()


def _end_of_clauses(text: bytes, start: int) -> int:
    """Returns the offset at which the literals end. Only SATLIB's trailer may follow them."""
    if not (other := _NO_LITERAL.search(text, start)):
        return len(text)
    if other[0] == b"p":
        raise _DimacsError(other.start(), "a second header")
    if other[0] != b"%":
        raise _DimacsError(other.start(), f"{_quoted(other[0])} is not a literal")
    trailer = _TRAILER.match(text, other.start()) or other
    if more := _WORD.search(text, trailer.end()):
        raise _DimacsError(
            more.start(), f"{_quoted(more[0])} comes after the % that ends the formula"
        )
    return other.start()


def _quoted(word: bytes) -> str:
    ellipsis = "..." if len(word) > _MAX_QUOTED else ""
    return f'"{word[:_MAX_QUOTED].decode(errors="replace")}{ellipsis}"'
