"""Finds the holes in a file's text, which are its CHEAT_TACs, and fits a tactic into one."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from prooftrace.hol_light.phrases import Phrase, SourceToken

_NAME = re.compile(rb"[A-Za-z_][\w']*")
_BINDERS = {b"let", b"and"}
_LOADERS = {b"needs", b"loads", b"loadt"}

# Between these, tactics that are joined by THEN need no brackets.
_OPENERS = {b",", b"(", b"[", b";", b"=", b"->", b"in", b"THEN"}
_CLOSERS = {b")", b"]", b";", b";;", b"in", b"THEN"}

_BEFORE_LOCAL_LET = {*_OPENERS, b"ORELSE", b"then", b"else", b"begin", b"try"}

_LINE_WIDTH = 80
_THEN = re.compile(r"`[^`]*`|( THEN )")  # The group matches outside quoted terms.
_DEEPEST_COLUMN = 40  # at which a tactic's lines are still aligned with its first


class Hole(NamedTuple):
    """One CHEAT_TAC, which is the token at `position` in its phrase."""

    phrase: Phrase
    position: int
    line: int

    @property
    def token(self) -> SourceToken:
        return self.phrase.tokens[self.position]

    @property
    def theorem(self) -> str | None:
        """The name of the definition that the hole is in, at the top level or in a module."""
        words = self._words_before()
        starts = [
            start
            for start, word in enumerate(words)
            if word == b"let" and (start == 0 or words[start - 1] not in _BEFORE_LOCAL_LET)
        ]
        names = _bound_at(words, starts[-1]) if starts else []
        return names[0] if names else None

    def local_names(self) -> list[str]:
        """Returns the names that the phrase has bound before the hole. Some are out of scope."""
        words = self._words_before()
        names = [name for start in range(len(words)) for name in _bound_at(words, start)]
        return list(dict.fromkeys(names))

    def fitted(self, text: bytes, tactic: str, is_shared: bool) -> bytes:
        """Returns the tactic with the brackets, indentation and line ends that its place needs.

        `is_shared` says that several subgoals meet the hole, which a bare THENL would all count.
        """
        tokens = self.phrase.tokens
        before = tokens[self.position - 1].text if self.position else b"("
        after = tokens[self.position + 1].text if self.position + 1 < len(tokens) else b";;"
        fits_bare = before in _OPENERS and after in _CLOSERS
        if before == b"THEN" and ("ORELSE" in tactic or (is_shared and "THENL" in tactic)):
            fits_bare = False
        margin = self._margin(text)
        if not fits_bare and not _NAME.fullmatch(tactic.encode()):
            tactic = f"({tactic})"
            margin += b" "
        line_start = text.rfind(b"\n", 0, self.token.start) + 1
        first_column = len(text[line_start : self.token.start].expandtabs())
        lines = _wrapped(tactic.split("\n"), first_column, len(margin.expandtabs()))
        return (self._line_end(text) + margin).join(line.encode() for line in lines)

    def _words_before(self) -> list[bytes]:
        return [token.text for token in self.phrase.tokens[: self.position]]

    def _margin(self, text: bytes) -> bytes:
        """Returns the blanks that put a line under the first tactic of the hole's sequence."""
        line_start = text.rfind(b"\n", 0, self.token.start) + 1
        start = max(self._start_of_sequence(), line_start)
        start += len(text[start : self.token.start]) - len(text[start : self.token.start].lstrip())
        leading = text[line_start:start].decode("utf-8-sig", errors="replace")
        if len(leading.expandtabs()) > _DEEPEST_COLUMN:
            return leading.removesuffix(leading.lstrip()).encode() + b"  "
        return re.sub(r"[^\t]", " ", leading).encode()

    def _start_of_sequence(self) -> int:
        """Returns the offset of the first of the tactics that THEN joins to the hole."""
        tokens = self.phrase.tokens
        first = self.position
        if first and tokens[first - 1].text == b"THEN":
            depth = 0
            while first and (depth or tokens[first - 1].text not in _OPENERS - {b"THEN"}):
                first -= 1
                depth += tokens[first].text in (b")", b"]")
                depth -= tokens[first].text in (b"(", b"[")
        return tokens[first].start

    def _line_end(self, text: bytes) -> bytes:
        """Returns the end of the hole's line, or of the line before if it has none."""
        end = text.find(b"\n", self.token.start)
        if end < 0:
            end = text.rfind(b"\n")
        return b"\r\n" if end > 0 and text[end - 1 : end] == b"\r" else b"\n"


def holes_in(text: bytes, phrase: Phrase) -> list[Hole]:
    """Returns the phrase's uses of CHEAT_TAC. A binding of that name, or `Module.` one, is none."""
    holes = []
    for index, token in enumerate(phrase.tokens):
        before = phrase.tokens[index - 1].text if index else b""
        if token.text == b"CHEAT_TAC" and before not in {*_BINDERS, b"."}:
            holes.append(Hole(phrase, index, line=len(text[: token.end].splitlines())))
    return holes


def end_of_header(phrases: Sequence[Phrase]) -> int:
    """Returns where the phrases such as `needs "other.ml";;` that start a file end."""
    end = 0
    for phrase in phrases:
        words = [token.text for token in phrase.tokens]
        if words[-1:] != [b";;"] or words[0] not in _LOADERS or b"CHEAT_TAC" in words:
            break
        end = phrase.end
    return end


def _wrapped(lines: Sequence[str], column: int, margin: int) -> list[str]:
    """Breaks long lines after a THEN. The first starts at `column`, and the others at `margin`."""
    wrapped = []
    for line in lines:
        while column + len(line) > _LINE_WIDTH and line.count("`") % 2 == 0:
            ends = [found.end() for found in _THEN.finditer(line) if found[1]]
            if not ends:
                break
            end = max((each for each in ends if column + each <= _LINE_WIDTH), default=ends[0])
            wrapped.append(line[: end - 1])
            line = " " * (len(line) - len(line.lstrip(" ["))) + line[end:]
            column = margin
        wrapped.append(line)
        column = margin
    return wrapped


def _bound_at(words: Sequence[bytes], start: int) -> list[str]:
    """Returns the names of a binding such as `let A,B =`, if one starts there."""
    if start >= len(words) or words[start] not in _BINDERS:
        return []
    following = (words[index] for index in range(start + 1, len(words)))
    pattern = itertools.takewhile(lambda word: word not in (b"=", b":"), following)
    return [
        word.decode() for word in pattern if _NAME.fullmatch(word) and word not in (b"_", b"rec")
    ]
