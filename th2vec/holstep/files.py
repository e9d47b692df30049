"""Parses a HolStep file into blocks, and the index of theorems that may lie beside the files."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

from utils.config.json_input import json_lines
from utils.errors import InputError
from utils.text import decoded

INDEX = "theorems.jsonl"

_LINE_AFTER_NAME = {"N": "C", "D": "A"}


class Block(NamedTuple):
    """One formula of a file. `kind` is N (the conjecture), D (a dependency), or + or - (a step)."""

    kind: str
    name: str
    text: str
    tokens: str
    line: int  # the number of the line that has the tokens


class IndexEntry(NamedTuple):
    """A line of theorems.jsonl. The lines come in the order in which the theorems were proved."""

    name: str
    file: str
    statement: str


def blocks_in(content: bytes, path: PurePath) -> Iterator[Block]:
    stripped = map(str.strip, decoded(content, path).split("\n"))
    lines = ((number, line) for number, line in enumerate(stripped, 1) if line)

    def expect(kind: str, after: int) -> tuple[int, str]:
        number, line = next(lines, (after + 1, ""))
        if line[:2] != f"{kind} ":
            found = repr(line[:20]) if line else "the end of the file"
            raise InputError(f"{path}: line {number}: expected a line `{kind} ...`, not {found}")
        return number, line[2:]

    def block(kind: str, number: int, rest: str) -> Block:
        name = ""
        if kind in _LINE_AFTER_NAME:
            name = rest.strip()
            number, rest = expect(_LINE_AFTER_NAME[kind], number)
        number, tokens = expect("T", number)
        return Block(kind, name, rest, tokens, number)

    yield block("N", *expect("N", 0))
    for number, line in lines:
        if line[:2] not in ("D ", "+ ", "- "):
            cause = f"expected a line that starts with D, + or -, not {line[:20]!r}"
            raise InputError(f"{path}: line {number}: {cause}")
        yield block(line[0], number, line[2:])


def index_entries_in(content: bytes, path: PurePath) -> Iterator[IndexEntry]:
    for number, entry in json_lines(content, path):
        fields = {"file": "", "statement": "", **entry} if isinstance(entry, dict) else None
        match fields:
            case {"name": str(name), "file": str(file), "statement": str(statement)}:
                yield IndexEntry(name.strip(), file, statement)
            case _:
                cause = 'expected JSON such as {"name": "ADD_SYM"}'
                raise InputError(f"{path}: line {number}: {cause}")
