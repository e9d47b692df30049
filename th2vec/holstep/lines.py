r"""Translates HolStep's lines of tokens into the grammar of `th2vec.grammar`.

HolStep writes a tree in prefix order too, but without arities. `*` applies one term to another,
`/` is an abstraction, and `part` marks a constant that lacks some of its arguments. Any other
constant has all that its type takes at that place: `I` may have one, or three. So arities are read
from the brackets of the formula's text, and remembered for as long as they make whole trees.
"""

import itertools
import re
from dataclasses import dataclass

from th2vec.grammar import FORALL, LAMBDA, TURNSTILE, token_of

_MISMATCH = "its tokens do not make the one formula that the line before has"
_GLUE = "\0"
_UNIT = re.compile(r"((?:\*\0)*)(?:(part\0)?(c[^\0]+)|([fb]\d{1,9}|!|/))", re.ASCII)
_WORD = re.compile(r"[()]|[^\s()]+")
_BETWEEN_HYPOTHESES = re.compile(r"(?<=[^ (]), ")
_OTHER_BINDER = re.compile(r"[^!\\.].*\.")  # as `?x.`, which is a constant and an abstraction
_BINDERS = {"!": FORALL, "/": LAMBDA}


class Tokenizer:
    """Turns HolStep's lines into token ids. `numbers` has the id of each token seen so far."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self._growth: list[int] = []  # by how much each token raises the count of pending trees
        self._cached: dict[str, int] = {}  # for each unit, its token of the lowest arity so far
        self._implies = self._number("c==>", arity=2)
        self._turnstile = self._number(TURNSTILE, arity=2)

    def tokens(self, line: str, text: str, hypotheses: int) -> list[int]:
        """Returns the ids of a line's tokens. Raises ValueError if they do not fit its text."""
        units = _units(line)
        try:
            tokens = list(map(self._cached.__getitem__, units))
            pending = self._pending(tokens)
        except (KeyError, ValueError):
            tokens = self._with_arities_from(text, units)
            pending = self._pending(tokens)
        at = 0
        for _ in range(hypotheses):  # HolStep writes `A |- B` as it does `|- A ==> B`.
            if tokens[at] == self._implies:
                tokens[at] = self._turnstile
                at = pending.index(1, at + 1)
        return tokens

    def _pending(self, tokens: list[int]) -> list[int]:
        """Returns how many trees are still to come before each token, or raises ValueError."""
        pending = list(itertools.accumulate(map(self._growth.__getitem__, tokens), initial=1))
        if pending[-1] or pending.index(0) < len(tokens):
            raise ValueError(_MISMATCH)
        return pending

    def _with_arities_from(self, text: str, units: list[str]) -> list[int]:
        tokens = []
        arities = _arities_in(text)
        dropped = len(arities) - len(units)  # The tokens leave out the outermost quantifiers.
        if not 0 <= dropped <= text.count("(!"):
            raise ValueError(_MISMATCH)
        for unit, in_text in zip(units, arities[dropped:], strict=True):
            if not (parts := _UNIT.fullmatch(unit)):
                raise ValueError(f"{unit.replace(_GLUE, ' ')[:40]!r} is no token")
            stars, is_partial, constant, other = parts.groups()
            if constant and not is_partial:
                arity = in_text
            else:
                applications = len(stars) // 2  # Each `*` is followed by the glue.
                arity = applications + 1 if other in _BINDERS else applications
            tokens.append(self._number(constant or _BINDERS.get(other, other), arity))
            cached = self._cached.get(unit, tokens[-1])
            self._cached[unit] = min(cached, tokens[-1], key=self._growth.__getitem__)
        return tokens

    def _number(self, head: str, arity: int) -> int:
        number = self.numbers.setdefault(token_of(head, arity), len(self.numbers))
        if number == len(self._growth):
            self._growth.append(arity - 1)
        return number


def hypotheses_in(text: str) -> int:
    """Counts the hypotheses in the text of a sequent."""
    before, turnstile, _ = text.partition(" |- ")
    return 1 + len(_BETWEEN_HYPOTHESES.findall(before)) if turnstile else 0


def _units(line: str) -> list[str]:
    """Splits a line into heads, each with the `*` and `part` before it. A regex would be slower."""
    glued = f" {line}".replace(" part ", " part\0").replace(" * ", " *\0")
    return glued.replace("\0* ", "\0*\0").split()


@dataclass
class _TextNode:
    name: str
    arguments: list["_TextNode"]


def _arities_in(text: str) -> list[int]:
    """Returns each head's arity, in prefix order, with an implication before each hypothesis."""
    groups: list[list[_TextNode]] = [[]]
    for word in _WORD.findall(_BETWEEN_HYPOTHESES.sub(" ", text)):
        if word == "(":
            groups.append([])
        elif word != ")":
            groups[-1].append(_TextNode(word, []))
        elif len(groups) > 1 and groups[-1]:
            group = groups.pop()
            is_infix = len(group) == 3
            head = group.pop(1 if is_infix else 0)
            if not head.arguments and _OTHER_BINDER.fullmatch(head.name):
                group = [_TextNode(LAMBDA, group)]
            head.arguments += group
            groups[-1].append(head)
    arities = []
    formulas = [node for node in groups[0] if node.name != TURNSTILE or node.arguments]
    for formula in formulas:
        if formula is not formulas[-1]:
            arities.append(2)
        waiting = [formula]
        while waiting:
            node = waiting.pop()
            arities.append(len(node.arguments))
            waiting += reversed(node.arguments)
    return arities
