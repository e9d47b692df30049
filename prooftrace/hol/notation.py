"""How names are written: HOL Light's infixes, binders, prefixes and overloads."""

from dataclasses import dataclass, field
from typing import NamedTuple

from prooftrace.hol.types import Type, is_instance


class Infix(NamedTuple):
    precedence: int
    to_the_right: bool


class Alias(NamedTuple):
    """`symbol` stands for the constant `name`, at any instance of `type`."""

    symbol: str
    name: str
    type: Type


@dataclass
class Notation:
    """`overloads` gives each overloaded symbol the type that all its meanings are instances of."""

    infixes: dict[str, Infix] = field(default_factory=lambda: {"=": Infix(12, True)})
    binders: list[str] = field(default_factory=list)
    prefixes: list[str] = field(default_factory=list)
    aliases: list[Alias] = field(default_factory=list)
    overloads: dict[str, Type] = field(default_factory=dict)

    def symbol(self, name: str, ty: Type) -> str:
        for alias in self.aliases:
            if alias.name == name and is_instance(ty, alias.type):
                return alias.symbol
        return name
