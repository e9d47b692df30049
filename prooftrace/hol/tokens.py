"""Splits HOL Light's term syntax into tokens, and makes errors that point at one."""

import re
from decimal import Decimal
from typing import NamedTuple

MAX_LENGTH = 1_000_000  # characters
MAX_DIGITS = 20_000
MAX_PARTS = 200_000
"""A token is one part. A literal stands for a large term, and so counts as many."""
_PARTS_PER_DIGIT = 4
_PARTS_PER_STRING_BYTE = 10

_KEYWORDS = ("let", "in", "and", "if", "then", "else", "match", "with", "function", "when")
_RESERVED = frozenset([*"()[]{}:;.|", "->", "//", *_KEYWORDS])

# `?12`, as HOL Light prints a type variable that it invented, is one token here.
_SYMBOL = r"(?:[\\!@#$%^&*+|<=>/~.:-]|\?(?![0-9]))"
_LETTER = r"[A-Za-z0-9_']"
_WORD = rf"{_LETTER}+|{_SYMBOL}+(?:_+{_SYMBOL}+)*(?:_{_LETTER}*)?|[,;]+|\?[0-9]+"
_TOKEN = re.compile(rf'{_WORD}|[()\[\]{{}}]|"(?:[^"\\]|\\.)*"', re.DOTALL)
_GAP = re.compile(rf"(?:\s+|//(?!{_SYMBOL}|_).*)*")
_FUSED = re.compile(f"{_SYMBOL}(?:{_SYMBOL}|_)")
_QUOTATION = re.compile(r"\s*`([^`]*)`\s*")
_NUMERAL = re.compile(r"[0-9]+|0x[0-9A-Fa-f]+|0b[01]+")
_ESCAPE = re.compile(r"\\(x[0-9A-Fa-f]{2}|[0-9]{3}|.)|([^\\]+)", re.DOTALL)
_ESCAPED = {"n": 10, "r": 13, "t": 9, "b": 8, " ": 32, '"': 34, "'": 39, "\\": 92}
_EXCERPT = 30  # characters of the text in an error message


class ParseError(ValueError):
    """A text is no term or no type. `offset` counts from 0, and `line` and `column` from 1."""

    def __init__(self, text: str, offset: int, cause: str) -> None:
        self.offset = offset
        self.cause = cause
        self.line = text.count("\n", 0, offset) + 1
        self.column = offset - text.rfind("\n", 0, offset)
        location = f"column {self.column}"
        if "\n" in text.strip():
            location = f"line {self.line}, {location}"
        rest = text[offset : offset + _EXCERPT].partition("\n")[0].rstrip("` \r")
        excerpt = f"`{rest}`" if rest else "the end"
        super().__init__(f"{location}, at {excerpt}: {cause}")


class Token(NamedTuple):
    """A token and where it starts. The one that marks the end has an empty text."""

    text: str
    offset: int

    @property
    def is_word(self) -> bool:
        """Whether it is a name, a symbol or a numeral."""
        return bool(self.text) and self.text not in _RESERVED and self.text[0] != '"'


def is_name(text: str) -> bool:
    """Return whether a variable of this name can be written."""
    return bool(re.fullmatch(_WORD, text)) and text not in _RESERVED and not text[0].isdigit()


def run_together(left: str, right: str) -> bool:
    """Return whether two texts, with no space between them, would fuse into one symbol."""
    end = left.rstrip("_")[-1:]  # A symbol goes on past underscores, as in `+_:`.
    return bool(_FUSED.fullmatch(end + right[:1]))


class Tokens:
    """A cursor over the tokens of a text. Backquotes around the whole text are skipped."""

    def __init__(self, text: str) -> None:
        self.text = text
        if len(text) > MAX_LENGTH:
            raise ParseError(text, MAX_LENGTH, f"a term may have {MAX_LENGTH:,} characters")
        quotation = _QUOTATION.fullmatch(text)
        start, end = quotation.span(1) if quotation else (0, len(text))
        self._tokens = self._split(start, end)
        self._at = 0

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._at + ahead, len(self._tokens) - 1)]

    def take(self) -> Token:
        self._at += 1
        return self.peek(-1)

    def accept(self, text: str) -> bool:
        """Take the next token if it is this text, and return whether it was."""
        found = self.peek().text == text
        if found:
            self._at += 1
        return found

    def expect(self, text: str, purpose: str) -> None:
        if not self.accept(text):
            raise self.error(self.peek().offset, f"expected `{text}` {purpose}")

    def words(self) -> set[str]:
        return {token.text for token in self._tokens}

    def error(self, offset: int, cause: str) -> ParseError:
        return ParseError(self.text, offset, cause)

    def number(self, token: Token) -> int | None:
        """Return the value of a numeral, or None for any other token."""
        if not _NUMERAL.fullmatch(token.text):
            return None
        if len(token.text) > MAX_DIGITS:
            raise self.error(token.offset, f"a numeral may have {MAX_DIGITS:,} digits")
        # int() refuses more than 4,300 decimal digits.
        return int(Decimal(token.text)) if token.text.isdigit() else int(token.text, 0)

    def string(self, token: Token) -> list[int]:
        """Return the bytes of a string literal, which has OCaml's escapes."""
        codes: list[int] = []
        for part in _ESCAPE.finditer(token.text[1:-1]):
            escape, plain = part.groups()
            if plain:
                codes += plain.encode(errors="replace")
            elif escape in _ESCAPED:
                codes.append(_ESCAPED[escape])
            elif len(escape) == 3 and escape[0] == "x":
                codes.append(int(escape[1:], 16))
            elif len(escape) == 3 and int(escape) < 256:
                codes.append(int(escape))
            else:
                raise self.error(token.offset + 1 + part.start(), "a string has no such escape")
        return codes

    def _split(self, offset: int, end: int) -> list[Token]:
        tokens: list[Token] = []
        parts = 0
        while True:
            gap = _GAP.match(self.text, offset, end)
            assert gap is not None
            offset = gap.end()
            if offset == end:
                return [*tokens, Token("", end)]
            if (found := _TOKEN.match(self.text, offset, end)) is None:
                is_string = self.text[offset] == '"'
                cause = "the string never ends" if is_string else "HOL Light has no such character"
                raise self.error(offset, cause)
            parts += _parts_in(found[0])
            if parts > MAX_PARTS:
                raise self.error(offset, f"a term may have {MAX_PARTS:,} parts")
            tokens.append(Token(found[0], offset))
            offset = found.end()


def _parts_in(token: str) -> int:
    if token[0] == '"':
        return _PARTS_PER_STRING_BYTE * len(token.encode(errors="replace"))
    return _PARTS_PER_DIGIT * min(len(token), MAX_DIGITS) if token[0].isdigit() else 1
