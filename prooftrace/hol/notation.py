"""How names are written: HOL Light's infixes, binders, prefixes and overloads."""

from dataclasses import dataclass, field
from typing import NamedTuple

from prooftrace.hol.types import Type, is_instance, mk_vartype

WORDS = {"forall": "!", "exists": "?", "existsunique": "?!", "true": "T", "false": "F"}
"""HOL Light 3's words for logical constants. Older releases lack them, so none is printed."""


class Infix(NamedTuple):
    """How tightly an infix binds, and to which side a chain of it groups."""

    precedence: int
    to_the_right: bool


class Alias(NamedTuple):
    """One meaning of a symbol: it stands for the constant `name`, at any instance of `type`."""

    symbol: str
    name: str
    type: Type


@dataclass
class Notation:
    """The tables by which HOL Light parses and prints names.

    `overloads` gives each overloaded symbol the type that all its meanings are instances of.
    """

    infixes: dict[str, Infix] = field(default_factory=lambda: {"=": Infix(12, to_the_right=True)})
    binders: list[str] = field(default_factory=list)
    prefixes: list[str] = field(default_factory=list)
    aliases: list[Alias] = field(default_factory=list)
    overloads: dict[str, Type] = field(default_factory=dict)

    def symbol(self, name: str, ty: Type) -> str:
        """Return a constant's first alias that means nothing else at this type, or its name."""
        for alias in self.aliases:
            if alias.name != name or WORDS.get(alias.symbol) == name:
                continue
            if is_instance(ty, alias.type):
                fitting = (m for m in self.meanings(alias.symbol) if is_instance(ty, m.type))
                if next(fitting).name == name:
                    return alias.symbol
        return name

    def meanings(self, symbol: str) -> list[Alias]:
        """Return the symbol's meanings, with the preferred one first."""
        return [alias for alias in self.aliases if alias.symbol == symbol]

    def skeleton(self, symbol: str) -> Type | None:
        """Return the type that covers all of a symbol's meanings, or None if it is no alias."""
        meanings = self.meanings(symbol)
        if len(meanings) > 1:
            return self.overloads.get(symbol, mk_vartype("A"))
        return meanings[0].type if meanings else None
