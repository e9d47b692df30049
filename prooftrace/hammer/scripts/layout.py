"""Writes a script in lines, as HOL Light's own files are laid out."""

import itertools
import re

from prooftrace.hammer.scripts.script import Branches, Script, ScriptStep, parsed
from prooftrace.hammer.scripts.source import outline, split

_LINE_WIDTH = 79
_CLOSING_WIDTH = len(" THENL")  # A line keeps room for what may follow its last tactic.
_HANGING_INDENT = 2
_STATEMENT_INDENT = 6
_MAX_ALIGNMENT = 24  # A long list that would start further to the right gets lines of its own.


def laid_out(script: Script, indent: int = 0) -> str:
    """Returns a script as one tactic that starts in the column `indent`, as its later lines do."""
    if not script or isinstance(script[0], Branches):
        script = (ScriptStep("ALL_TAC"), *script)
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
    """Breaks a long expression at its THENs, or else in its final list or longest brackets."""
    if _fits(text, indent):
        return text
    if len(script := parsed(text)) > 1:
        return laid_out(script, indent)
    groups = list(re.finditer(r"[(\[](~+)[)\]]", outline(text)))
    if not groups:
        return text
    group = (
        groups[-1] if groups[-1][0].endswith("]") else max(groups, key=lambda found: len(found[1]))
    )
    start, end = group.span(1)
    opening = text[:start]
    separator = ";" if opening.endswith("[") else ","
    *items, last = split(text[start:end], separator)
    column = indent + start
    is_cramped = start > _MAX_ALIGNMENT or (items and not _fits(max(*items, last, key=len), column))
    if is_cramped and start > _HANGING_INDENT:
        opening = f"{opening[:-1].rstrip()}\n{' ' * indent} {opening[-1]}"
        column = indent + _HANGING_INDENT
    pieces = [f"{_wrapped(item, column)}{separator} " for item in items]
    pieces.append(_wrapped(last, column) + text[end:])
    return opening + _filled(pieces, column, column)


def _filled(pieces: list[str], column: int, indent: int) -> str:
    """Joins texts into lines, of which the first starts in `column` and the others in `indent`."""
    lines = [""]
    for piece in pieces:
        if lines[-1] and not _fits(lines[-1] + piece.rstrip(), column):
            column = indent
            lines.append("")
        lines[-1] += piece
    return ("\n" + " " * indent).join(line.rstrip() for line in lines)
