"""Finds the term in a goal as people paste it: from a file, HOL Light's output or a web page."""

import re

# What HOL Light prints before a value, such as `val it : thm =`, or its prompt.
_TOPLEVEL = re.compile(
    r"(?:val\s+[\w']+|-)\s*:\s*(?:Hol\.)?(?:thm|term|goalstack)\s*=\s*"
    r"(?:\d+ subgoals? \(\d+ total\))?|#\s"
)
_TURNSTILE = re.compile(r"\|-|⊢")
_SET_GOAL = re.compile(r"g\s*(?:\(\s*(.*?)\s*\)|(.*))", re.DOTALL)

_SINGLE_QUOTES = "\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}\N{ACUTE ACCENT}"
_DOUBLE_QUOTES = "\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}"
_PLAIN = str.maketrans(
    dict.fromkeys(_SINGLE_QUOTES, "'")
    | dict.fromkeys(_DOUBLE_QUOTES, '"')
    | {"\N{NO-BREAK SPACE}": " "}
)
_STRING_LITERAL = re.compile(r'("(?:[^"\\]|\\.)*")')


def unquoted(text: str) -> str:
    """Strip what surrounds a term: quotes, `|-`, `g ...;;`, and HOL Light's `val it : thm =`.

    Typographic quotes within the term become plain ones, except in a string literal.
    """
    text = text.strip().removesuffix(";;").rstrip()
    text = _without_prefix(_TOPLEVEL, text)
    text = _without_prefix(_TURNSTILE, text)
    if call := _SET_GOAL.fullmatch(text):
        argument = call[1] or call[2] or ""
        if _is_quoted(argument):  # Otherwise this `g` is a function in the term.
            text = argument
    if _is_quoted(text):
        text = _without_prefix(_TURNSTILE, text[1:-1].strip())
    parts = _STRING_LITERAL.split(text)
    parts[::2] = [part.translate(_PLAIN) for part in parts[::2]]
    return "".join(parts)


def _without_prefix(prefix: re.Pattern[str], text: str) -> str:
    found = prefix.match(text)
    return text[found.end() :].lstrip() if found else text


def _is_quoted(text: str) -> bool:
    if len(text) < 2:
        return False
    if {text[0], text[-1]} <= {"`", *_SINGLE_QUOTES}:
        return True
    # A term such as "a" = "a" also starts and ends with a double quote.
    return {text[0], text[-1]} <= set(_DOUBLE_QUOTES) and not _has_string_first(text[1:-1])


def _has_string_first(inner: str) -> bool:
    """Whether the first double quote in this text closes a string, and so opens none."""
    marks = [character for character in inner if character in _DOUBLE_QUOTES]
    return marks[:1] == ["\N{RIGHT DOUBLE QUOTATION MARK}"]
