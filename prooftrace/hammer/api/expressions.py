"""Prepares OCaml text from outside, such as a language model's, for HOL Light to evaluate."""

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.scripts.source import masked
from prooftrace.hol_light.phrases import phrases_of

_OPENING = {")": "(", "]": "["}


class ExpressionError(ValueError):
    """Text that is not worth running, with the reason as its message."""


def expression_in(text: str, index: LemmaIndex) -> str:
    """Returns the text's one expression, without its comments, line breaks and final `;;`.

    It may name no theorem that `--before` has hidden, for such a one may still be loaded.
    """
    phrases = [each for each in phrases_of(text.encode(errors="replace")) if each.tokens]
    if len(phrases) != 1:
        raise ExpressionError("it has several phrases" if phrases else "it is empty")
    tokens = [token for token in phrases[0].tokens if token.text != b";;"]
    expression = ""
    end = 0
    for token in tokens:
        word = token.text.decode()
        if word in index.positions and word not in index:
            raise ExpressionError(f"{word} is not proved until later")
        expression += word if token.start == end else f" {word}"
        end = token.end
    if not _is_balanced(expression):
        raise ExpressionError("its brackets do not match")
    return expression.strip()


def _is_balanced(expression: str) -> bool:
    opened = []
    for character in masked(expression):
        if character in _OPENING.values():
            opened.append(character)
        elif character in _OPENING and (not opened or opened.pop() != _OPENING[character]):
            return False
    return not opened
