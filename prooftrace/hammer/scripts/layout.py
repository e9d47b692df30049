"""Writes a script in lines, as HOL Light's own files are laid out."""

import itertools
import re

from prooftrace.hammer.scripts.script import Branches, Script, Step
from prooftrace.hammer.scripts.source import masked, outline, split

_LINE_WIDTH = 79
_CLOSING_WIDTH = len(" THENL")  # A line keeps room for what may follow its last tactic.
_HANGING_INDENT = 2
_STATEMENT_INDENT = 6


def laid_out(script: Script, indent: int = 0) -> str:
    """Returns a script as one tactic that starts in the column `indent`, as its later lines do."""
    if not script or isinstance(script[0], Branches):
        script = (Step("ALL_TAC"), *script)
    margin = "\n" + " " * indent
    text = ""
    may_go_on = True  # Nothing follows a part of several lines on the same line.
    for part in script:
        if isinstance(part, Branches):
            text += _branches(part, indent)
            may_go_on = False
            continue
        step = _wrapped(part.text, indent)
        if text:
            last_line = (margin + text).rpartition("\n")[2]
            fits = may_go_on and _fits(f"{last_line} THEN {part.text}", indent=0)
            text += " THEN " if fits else f" THEN{margin}"
        text += step
        may_go_on = "\n" not in step
    return text


def wrapped_statement(quotation: str, indent: int) -> str:
    """Breaks a long statement after a conjunct or before a consequent, outside all brackets."""
    term = quotation[1:-1]
    breaks = [found.end() for found in re.finditer(r" (/\\|<=>) | (?===> )", outline(term))]
    pieces = [term[start:end] for start, end in itertools.pairwise([0, *breaks, len(term)])]
    return f"`{_filled(pieces, indent, indent + _STATEMENT_INDENT)}`"


def _fits(line: str, indent: int) -> bool:
    return "\n" not in line and indent + len(line) + _CLOSING_WIDTH <= _LINE_WIDTH


def _branches(branches: Branches, indent: int) -> str:
    margin = "\n" + " " * indent
    texts = [laid_out(script, indent + 2) for script in branches.scripts]
    if len(texts) == 1:
        return f" THEN{margin} ({texts[0]})"
    separator = "; " if _fits("; ".join(texts), indent + 2) else f";{margin}  "
    return f" THENL{margin} [{separator.join(texts)}]"


def _wrapped(text: str, indent: int) -> str:
    """Breaks a long tactic after the items of its list, or else after a THEN or a semicolon."""
    shape = outline(text)
    start = shape.find("[") + 1
    if start and shape.endswith("]") and len(items := split(text[start:-1], ";")) > 1:
        pieces = [f"{item}; " for item in items[:-1]] + [f"{items[-1]}]"]
        if _fits(text[:start] + max(pieces, key=len), indent):
            return text[:start] + _filled(pieces, indent + start, indent + start)
        opening = f"{text[: start - 1].rstrip()}\n{' ' * indent} ["
        return opening + _filled(pieces, indent + _HANGING_INDENT, indent + _HANGING_INDENT)
    breaks = [found.end() for found in re.finditer(r"; | THEN ", masked(text))]
    pieces = [text[start:end] for start, end in itertools.pairwise([0, *breaks, len(text)])]
    return _filled(pieces, indent, indent + _HANGING_INDENT)


def _filled(pieces: list[str], column: int, indent: int) -> str:
    """Joins texts into lines, of which the first starts in `column` and the others in `indent`."""
    lines = [""]
    for piece in pieces:
        if lines[-1] and not _fits(lines[-1] + piece.rstrip(), column):
            column = indent
            lines.append("")
        lines[-1] += piece
    return ("\n" + " " * indent).join(line.rstrip() for line in lines)
