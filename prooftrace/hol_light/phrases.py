"""Splits an .ml file into its top-level phrases, and those into tokens, without parsing it."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    rb"""\(\* | ;; | -> | \w[\w']* | `[^`]*` | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)' | [!-~]""",
    re.DOTALL | re.VERBOSE,
)
_IN_COMMENT = re.compile(rb"\(\*|\*\)")  # In a comment, only what opens or closes one counts.
_CLOSED_BY_END = {b"struct", b"sig", b"begin", b"object"}


class SourceToken(NamedTuple):
    """A name, a literal, a quoted term or a mark, and the offset of its first byte."""

    text: bytes
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Phrase(NamedTuple):
    """The bytes from the end of one top-level `;;` to the end of the next. A module is one."""

    start: int
    end: int
    tokens: list[SourceToken]


def phrases_of(text: bytes) -> Iterator[Phrase]:
    """Yield phrases that together cover the text. The last has no `;;`, and may be empty."""
    start = 0
    depth = 0  # of modules and blocks
    tokens = []
    for token in _tokens(text):
        tokens.append(token)
        if token.text in _CLOSED_BY_END:
            depth += 1
        elif token.text == b"end":
            depth = max(0, depth - 1)
        elif token.text == b";;" and not depth:
            yield Phrase(start, token.end, tokens)
            start = token.end
            tokens = []
    yield Phrase(start, len(text), tokens)


def start_of_binding(text: bytes, name: str) -> int | None:
    """Return the offset of the first top-level phrase that binds the name, or None."""
    wanted = name.encode(errors="replace")
    for phrase in phrases_of(text):
        words = (token.text for token in phrase.tokens)
        head = list(itertools.takewhile(lambda word: word != b"=", words))
        if head[:1] == [b"let"] and wanted in head:
            return phrase.start
    return None


def _tokens(text: bytes) -> Iterator[SourceToken]:
    """Yield the tokens outside comments."""
    offset = 0
    depth = 0  # of nested comments
    while found := (_IN_COMMENT if depth else _TOKEN).search(text, offset):
        offset = found.end()
        if found[0] == b"(*":
            depth += 1
        elif depth:
            depth -= 1
        else:
            yield SourceToken(found[0], found.start())
