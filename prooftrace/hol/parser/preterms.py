"""Preterms, which are terms before their types are known, and HOL Light's derived forms."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from prooftrace.hol.inference import Pretype
from prooftrace.hol.limits import LimitError
from prooftrace.hol.types import Type

MAX_SEARCHED = 2_000_000
"""The most preterms to search for the variables of patterns and sets. Nested ones count again."""

# No token spells these, so they cannot capture.
_HIDDEN = "GEN%PVAR%0"
_HIDDEN_RESULT = "GEN%PVAR%1"


@dataclass(eq=False, slots=True)
class Preterm:
    """A part of a text, which starts at `offset`. Type inference fills in `pretype`."""

    offset: int
    pretype: Pretype = field(init=False, repr=False)


@dataclass(eq=False, slots=True)
class Word(Preterm):
    """A variable, a constant or a symbol for one. `is_constant` makes it that very constant."""

    text: str
    is_constant: bool = False


@dataclass(eq=False, slots=True)
class Apply(Preterm):
    """A function applied to an argument."""

    function: Preterm
    argument: Preterm


@dataclass(eq=False, slots=True)
class Bind(Preterm):
    """An abstraction. Its `variable` is a Word, which may have type annotations around it."""

    name: str
    variable: Preterm
    body: Preterm


@dataclass(eq=False, slots=True)
class Typed(Preterm):
    """A preterm with a type annotation."""

    preterm: Preterm
    type: Type


def applied(offset: int, function: Preterm, *arguments: Preterm) -> Preterm:
    for argument in arguments:
        function = Apply(offset, function, argument)
    return function


def call(offset: int, constant: str, *arguments: Preterm) -> Preterm:
    return applied(offset, Word(offset, constant, is_constant=True), *arguments)


def numeral(offset: int, value: int) -> Preterm:
    bits = call(offset, "_0")
    if value:
        for bit in f"{value:b}":
            bits = call(offset, f"BIT{bit}", bits)
    return call(offset, "NUMERAL", bits)


def character(offset: int, code: int) -> Preterm:
    bits = [call(offset, "T" if bit == "1" else "F") for bit in f"{code:08b}"]
    return call(offset, "ASCII", *bits)


def chain(offset: int, link: str, items: Sequence[Preterm], end: Preterm) -> Preterm:
    """Join the items with a constant such as CONS: `link item1 (link item2 end)`."""
    for item in reversed(items):
        end = call(item.offset, link, item, end)
    end.offset = offset
    return end


class PatternBinder:
    """Builds the forms that bind a pattern's variables: its words that are not `constants`."""

    def __init__(self, constants: Container[str]) -> None:
        self._constants = constants
        self._searched = 0

    def abstraction(self, offset: int, pattern: Preterm, body: Preterm) -> Preterm:
        r"""Build `\pattern. body`."""
        bare = pattern
        while isinstance(bare, Typed):
            bare = bare.preterm
        if isinstance(bare, Word) and not bare.is_constant:
            return Bind(offset, bare.text, pattern, body)
        equation = call(offset, "GEQ", Apply(offset, Word(offset, _HIDDEN), pattern), body)
        rule = _quantified(offset, "!", self.variables(pattern), equation)
        return call(offset, "GABS", _bind(offset, _HIDDEN, rule))

    def comprehension(
        self, offset: int, element: Preterm, listed: Preterm | None, condition: Preterm
    ) -> Preterm:
        """Build `{element | listed | condition}`, where the list of variables is optional."""
        variables = self.variables(listed or element)
        if listed is None and len(variables) > 1:
            tested = set(self.variables(condition))
            if tested:
                variables = [name for name in variables if name in tested]
        test = call(offset, "SETSPEC", Word(offset, _HIDDEN), condition, element)
        predicate = _bind(offset, _HIDDEN, _quantified(offset, "?", variables, test))
        return call(offset, "GSPEC", predicate)

    def clause(self, pattern: Preterm, guards: list[Preterm], result: Preterm) -> Preterm:
        """Build `pattern when guard -> result`, with one guard or none."""
        offset = pattern.offset
        matches = call(offset, "GEQ", pattern, Word(offset, _HIDDEN))
        gives = call(offset, "GEQ", result, Word(offset, _HIDDEN_RESULT))
        kind = "_GUARDED_PATTERN" if guards else "_UNGUARDED_PATTERN"
        body = call(offset, kind, matches, *guards, gives)
        body = _quantified(offset, "?", self.variables(pattern), body)
        return _bind(offset, _HIDDEN, _bind(offset, _HIDDEN_RESULT, body))

    def variables(self, preterm: Preterm) -> list[str]:
        """Return the free variables in HOL Light's order: that of their last occurrences."""
        found: dict[str, None] = {}
        bound = Counter[str]()
        stack: list[Preterm | str] = [preterm]  # A name marks the end of its binder's scope.
        while stack:
            part = stack.pop()
            self._searched += 1
            if isinstance(part, Apply):
                stack += [part.function, part.argument]
            elif isinstance(part, Bind):
                bound[part.name] += 1
                stack += [part.name, part.body]
            elif isinstance(part, str):
                bound[part] -= 1
            elif isinstance(part, Typed):
                stack.append(part.preterm)
            elif isinstance(part, Word) and not part.is_constant and not bound[part.text]:
                found.setdefault(part.text)
        if self._searched > MAX_SEARCHED:
            raise LimitError("too many patterns or sets lie within each other")
        return [name for name in reversed(found) if name not in self._constants]


def _bind(offset: int, name: str, body: Preterm) -> Preterm:
    return Bind(offset, name, Word(offset, name), body)


def _quantified(offset: int, quantifier: str, names: list[str], body: Preterm) -> Preterm:
    for name in reversed(names):
        body = call(offset, quantifier, _bind(offset, name, body))
    return body
