"""Takes apart the OCaml text of a tactic. Quotations and strings are never looked into."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_LITERAL = re.compile(r'`[^`]*`|"(?:[^"\\]|\\.)*"')
_FILLER = "~"


def masked(text: str) -> str:
    """Returns a text of the same length, with filler inside each quotation and string."""
    return _LITERAL.sub(
        lambda found: found[0][0] + _FILLER * (len(found[0]) - 2) + found[0][0], text
    )


def outline(text: str) -> str:
    """Returns a text of the same length, with filler inside all brackets too."""
    characters = []
    depth = 0
    for character in masked(text):
        if character in ")]":
            depth -= 1
        characters.append(_FILLER if depth else character)
        if character in "([":
            depth += 1
    return "".join(characters)


def split(text: str, separator: str) -> list[str]:
    """Splits a text where the pattern `separator` matches outside all brackets."""
    pieces = []
    start = 0
    for found in re.finditer(separator, outline(text)):
        pieces.append(text[start : found.start()])
        start = found.end()
    return [piece.strip() for piece in [*pieces, text[start:]] if piece.strip()]


def mentions(text: str, name: str) -> bool:
    """Whether a text has this name, or this expression, outside its quotations."""
    code = with_quotations(text, lambda _: "")
    return bool(re.search(rf"(?<![\w']){re.escape(name)}(?![\w'])", code))


def quotations(text: str) -> list[str]:
    """Returns what stands between each pair of backquotes."""
    return [literal[1:-1] for literal in _LITERAL.findall(text) if literal[0] == "`"]


def with_quotations(text: str, change: Callable[[str], str]) -> str:
    """Applies `change` to what stands between each pair of backquotes."""

    def changed(found: re.Match[str]) -> str:
        return f"`{change(found[0][1:-1])}`" if found[0][0] == "`" else found[0]

    return _LITERAL.sub(changed, text)


def applied(function: str, argument: str) -> str:
    """Writes an application, with brackets only if the argument needs them."""
    return f"{function}({argument})" if " " in outline(argument) else f"{function} {argument}"


def listed(items: list[str]) -> str:
    return f"[{'; '.join(items)}]"


class Occurrence(NamedTuple):
    """A match of a pattern: its groups, and the text on either side."""

    before: str
    groups: list[str]
    after: str

    def replaced_by(self, text: str) -> str:
        return self.before + text + self.after


def occurrences(pattern: str, text: str) -> Iterator[Occurrence]:
    """Yields the matches outside quotations and strings. A group may hold a whole one."""
    for found in re.finditer(pattern, masked(text)):
        groups = [text[slice(*found.span(number + 1))] for number in range(found.re.groups)]
        yield Occurrence(text[: found.start()], groups, text[found.end() :])


def lists(text: str) -> Iterator[Occurrence]:
    """Yields each OCaml list at any depth, from left to right, with its items as the groups."""
    for bracket in re.finditer(r"\[", masked(text)):
        start = bracket.start()
        end = start + outline(text[start:]).index("]")
        yield Occurrence(text[:start], split(text[start + 1 : end], ";"), text[end + 1 :])


def lemma_lists(text: str) -> Iterator[Occurrence]:
    """Yields the lists from which any item might be left out.

    Those are not the branches of a THENL, nor terms, unless MAP_EVERY takes them one by one.
    Nor are they in the proof of a lemma that the text states.
    """
    proofs = [
        range(call.end(), call.start() + outline(text[call.start() :]).index(")"))
        for call in re.finditer(r"\bprove ?\(", masked(text))
    ]
    for found in lists(text):
        if any(len(found.before) in proof for proof in proofs):
            continue
        has_terms = any(re.fullmatch(r"`~*`", masked(item)) for item in found.groups)
        is_mapped = re.search(r"\bMAP_EVERY (\w+|\(.*\)) $", found.before)
        if (is_mapped or not has_terms) and not found.before.rstrip().endswith("THENL"):
            yield found
