"""Terms as they were typed, before types are known, and what HOL Light's derived forms stand for.

`offset` is where a phrase starts in the text. `guess` is its type, which inference fills in.
"""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from prooftrace.hol.inference import Guess
from prooftrace.hol.limits import LimitError
from prooftrace.hol.types import Type

MAX_SEARCHED = 2_000_000
"""Phrases, for the variables of patterns and sets. One within another is searched again."""

# No token spells these, so they cannot capture.
_HIDDEN, _HIDDEN_RESULT = "GEN%PVAR%0", "GEN%PVAR%1"


@dataclass(eq=False, slots=True)
class Phrase:
    offset: int
    guess: Guess = field(init=False, repr=False)


@dataclass(eq=False, slots=True)
class Word(Phrase):
    """A variable, a constant or a symbol for one. If `is_constant`, the constant of this name."""

    text: str
    is_constant: bool = False


@dataclass(eq=False, slots=True)
class Apply(Phrase):
    function: Phrase
    argument: Phrase


@dataclass(eq=False, slots=True)
class Bind(Phrase):
    """`variable` is a word, which may be given types."""

    name: str
    variable: Phrase
    body: Phrase


@dataclass(eq=False, slots=True)
class Typed(Phrase):
    phrase: Phrase
    type: Type


def applied(offset: int, function: Phrase, *arguments: Phrase) -> Phrase:
    for argument in arguments:
        function = Apply(offset, function, argument)
    return function


def call(offset: int, constant: str, *arguments: Phrase) -> Phrase:
    return applied(offset, Word(offset, constant, is_constant=True), *arguments)


def numeral(offset: int, value: int) -> Phrase:
    bits = call(offset, "_0")
    for bit in f"{value:b}" if value else "":
        bits = call(offset, f"BIT{bit}", bits)
    return call(offset, "NUMERAL", bits)


def character(offset: int, code: int) -> Phrase:
    return call(offset, "ASCII", *[call(offset, "FT"[int(bit)]) for bit in f"{code:08b}"])


def chain(offset: int, link: str, items: Sequence[Phrase], end: Phrase) -> Phrase:
    for item in reversed(items):
        end = call(item.offset, link, item, end)
    end.offset = offset
    return end


class Binding:
    """The forms that bind the variables of a pattern: its words, but for the `constants`."""

    def __init__(self, constants: Container[str]) -> None:
        self._constants, self._searched = constants, 0

    def abstraction(self, offset: int, pattern: Phrase, body: Phrase) -> Phrase:
        bare = pattern
        while isinstance(bare, Typed):
            bare = bare.phrase
        if isinstance(bare, Word) and not bare.is_constant:
            return Bind(offset, bare.text, pattern, body)
        equation = call(offset, "GEQ", Apply(offset, Word(offset, _HIDDEN), pattern), body)
        rule = _quantified(offset, "!", self.variables(pattern), equation)
        return call(offset, "GABS", _bind(offset, _HIDDEN, rule))

    def comprehension(
        self, offset: int, element: Phrase, listed: Phrase | None, condition: Phrase
    ) -> Phrase:
        variables = self.variables(listed or element)
        if listed is None and len(variables) > 1 and (tested := set(self.variables(condition))):
            variables = [name for name in variables if name in tested]
        test = call(offset, "SETSPEC", Word(offset, _HIDDEN), condition, element)
        return call(
            offset, "GSPEC", _bind(offset, _HIDDEN, _quantified(offset, "?", variables, test))
        )

    def clause(self, pattern: Phrase, guards: list[Phrase], result: Phrase) -> Phrase:
        offset = pattern.offset
        matches = call(offset, "GEQ", pattern, Word(offset, _HIDDEN))
        gives = call(offset, "GEQ", result, Word(offset, _HIDDEN_RESULT))
        kind = "_GUARDED_PATTERN" if guards else "_UNGUARDED_PATTERN"
        body = call(offset, kind, matches, *guards, gives)
        body = _quantified(offset, "?", self.variables(pattern), body)
        return _bind(offset, _HIDDEN, _bind(offset, _HIDDEN_RESULT, body))

    def variables(self, phrase: Phrase) -> list[str]:
        """The free ones, in HOL Light's order: that of their last occurrences."""
        found: dict[str, None] = {}
        bound = Counter[str]()
        stack: list[Phrase | str] = [phrase]  # A name marks the end of its binder's scope.
        while stack:
            part, self._searched = stack.pop(), self._searched + 1
            if isinstance(part, Apply):
                stack += [part.function, part.argument]
            elif isinstance(part, Bind):
                bound[part.name] += 1
                stack += [part.name, part.body]
            elif isinstance(part, str):
                bound[part] -= 1
            elif isinstance(part, Typed):
                stack.append(part.phrase)
            elif isinstance(part, Word) and not part.is_constant and not bound[part.text]:
                found.setdefault(part.text)
        if self._searched > MAX_SEARCHED:
            raise LimitError("too many patterns or sets lie within each other")
        return [name for name in reversed(found) if name not in self._constants]


def _bind(offset: int, name: str, body: Phrase) -> Phrase:
    return Bind(offset, name, Word(offset, name), body)


def _quantified(offset: int, quantifier: str, names: list[str], body: Phrase) -> Phrase:
    for name in reversed(names):
        body = call(offset, quantifier, _bind(offset, name, body))
    return body
