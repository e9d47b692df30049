"""Prepares OCaml text from outside, such as a language model's, for HOL Light to evaluate."""

import re
from typing import TYPE_CHECKING

from prooftrace.hammer.scripts.source import masked, outline
from prooftrace.hol_light.phrases import phrases_of

if TYPE_CHECKING:
    from prooftrace.hammer.lemmas.index import LemmaIndex

_OPENING = {")": "(", "]": "["}
_UNUSUAL_CHARACTER = re.compile(r"[^\t\n\r -~]")
_THEOREM = re.compile(r"(?:let [\w']+ ?= ?)?(prove ?\(~*\))")  # as its outline reads


class ExpressionError(ValueError):
    """Text that is not worth running, with the reason as its message."""


def expression_in(text: str, index: "LemmaIndex") -> str:
    """Returns the text's one expression, without comments, line breaks, `let NAME =` and `;;`.

    It may name no theorem that `--before` has hidden, for such a one may still be loaded.
    """
    expression = compacted(text)
    if not _is_balanced(expression):
        raise ExpressionError("its brackets do not match")
    if theorem := _THEOREM.fullmatch(outline(expression)):
        expression = expression[theorem.start(1) :]
    for word in re.findall(r"[\w']+", masked(expression)):
        if word in index.positions and word not in index:
            raise ExpressionError(f"{word} is not proved until later")
    return expression


def is_theorem(expression: str) -> bool:
    """Whether an expression is `prove (statement, tactic)`."""
    return bool(_THEOREM.fullmatch(outline(expression)))


def compacted(text: str) -> str:
    """Returns the tokens of the text's only phrase, with one space for each comment or gap."""
    one_byte_each = _UNUSUAL_CHARACTER.sub("?", text).encode()  # Its offsets are the text's.
    phrases = [phrase for phrase in phrases_of(one_byte_each) if phrase.tokens]
    if len(phrases) > 1:
        raise ExpressionError("it has several phrases")
    tokens = [token for phrase in phrases for token in phrase.tokens if token.text != b";;"]
    if not tokens:
        raise ExpressionError("it is empty")
    joined = ""
    end = tokens[0].start
    for token in tokens:
        joined += ("" if token.start == end else " ") + text[token.start : token.end]
        end = token.end
    return joined


def _is_balanced(expression: str) -> bool:
    opened = []
    for character in masked(expression):
        if character in _OPENING.values():
            opened.append(character)
        elif character in _OPENING and (not opened or opened.pop() != _OPENING[character]):
            return False
    return not opened
