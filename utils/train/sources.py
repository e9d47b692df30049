"""Readers that a DatasetTask's `read` can use."""

import csv
import io
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from utils.archives import Member, files_in
from utils.errors import InputError
from utils.files import read_bytes
from utils.text import decoded

Columns = Sequence[Callable[[str], Any]]

_SAMPLE = 2**13  # characters
_SEPARATOR_LINE = re.compile(r'\A"?sep=."?$', re.MULTILINE)
_NAME = re.compile(r"(?!(?:nan?|n/a|null|none|inf|infinity)$)[^\W\d]", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?[\d.]*,\d[\d.,]*(?:[eE][-+]?\d+)?")
_WHOLE = re.compile(r"^([-+]?\d+)\.0*$")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_TOTAL_TOLERANCE = 0.01  # A spreadsheet saves numbers as it shows them, rounded.


def read_text(file: Path | Member) -> str:
    """Read a file in UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    if isinstance(file, Path):
        return decoded(read_bytes(file), file)
    return decoded(file.read(), file.path)


def read_csv(source: Path, columns: Columns) -> list[tuple[Any, ...]]:
    """Returns the rows, each cell read by its column's type. `,`, `;` or a tab may part them.

    Excel's `sep=` line is skipped; a title, a header, a row of totals and decimal commas are
    refused. Of a folder or an archive, it returns the rows of all its .csv and .tsv files.
    """
    return [row for file in files_in(source, ".csv", ".tsv") for row in rows_of(file, columns)]


def rows_of(file: Member, columns: Columns) -> list[tuple[Any, ...]]:
    text = _SEPARATOR_LINE.sub("", read_text(file))
    delimiter = _delimiter_of(text) if len(columns) > 1 else ","
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    filled = ([cell.strip() for cell in cells] for cells in reader if any(map(str.strip, cells)))
    rows: list[tuple[Any, ...]] = []
    try:
        for cells in filled:
            if not rows:
                _refuse_heading(cells, columns)
            rows.append(_typed(cells, columns))
    except (ValueError, csv.Error) as error:
        raise InputError(f"{file.path}: line {reader.line_num}: {error}") from None
    if not rows:
        raise InputError(f"{file.path}: empty")
    if _ends_in_totals(rows):
        raise InputError(f"{file.path}: the last row holds the totals of the others; remove it")
    return rows


def _delimiter_of(text: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ","]  # Beside the first two, a comma may be a decimal mark.
    sample = [line for line in text[:_SAMPLE].split("\n") if line.strip()]
    try:
        return sniffer.sniff("\n".join(sample), "\t;,").delimiter
    except csv.Error:  # The rows differ in length, and the first wrong one will be refused.
        return ","


def _refuse_heading(cells: list[str], columns: Columns) -> None:
    """Skipping a header would hide that it names the columns in another order than ours."""
    numbers = [cell for column, cell in zip(columns, cells, strict=False) if column in (int, float)]
    is_from_pandas = len(columns) > 3 and cells == [str(n) for n in range(len(columns))]
    if len(columns) > 1 and not any(cells[1:]) and (numbers or len(cells) < len(columns)):
        raise ValueError(f"should have {len(columns)} cells; if it is a title, remove it")
    if is_from_pandas or (numbers and all(map(_NAME.match, numbers))):
        raise ValueError("looks like a title or a header; remove it, as columns go by position")


def _ends_in_totals(rows: list[tuple[Any, ...]]) -> bool:
    """Whether the last row is labelled as a total, and its numbers are their columns' sums."""
    last = rows[-1]
    if len(rows) < 2 or not _TOTAL.fullmatch(str(last[0])):
        return False
    numeric = [index for index, value in enumerate(last) if isinstance(value, int | float)]
    sums = {index: sum(row[index] for row in rows[:-1]) for index in numeric}
    return bool(sums) and all(
        math.isclose(last[index], total, rel_tol=_TOTAL_TOLERANCE, abs_tol=_TOTAL_TOLERANCE)
        for index, total in sums.items()
    )


def _typed(cells: list[str], columns: Columns) -> tuple[Any, ...]:
    if len(cells) < len(columns) or any(cells[len(columns) :]):
        raise ValueError(f"should have {len(columns)} cells, not {len(cells)}")
    values = []
    for index, column in enumerate(columns):
        try:
            values.append(_value(cells[index], column))
        except ValueError as error:
            raise ValueError(f"{error} (column {index + 1})") from None
    return tuple(values)


def _value(cell: str, column: Callable[[str], Any]) -> Any:
    if column is float and _DECIMAL_COMMA.fullmatch(cell):
        raise ValueError(f"{cell} has a decimal comma or a thousands mark; write numbers as 1234.5")
    if column in (int, float) and not cell:
        raise ValueError("a number is missing")
    value = column(_WHOLE.sub(r"\1", cell) if column is int else cell)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("a number is not finite")
    return value
