"""Writes the terms of a script, and chooses names in place of those that HOL Light made up."""

import itertools
import re
from collections.abc import Container, Sequence

from prooftrace.hammer.proofs import quotation
from prooftrace.hammer.shapes import is_set, type_name
from prooftrace.hol.parser import Parser
from prooftrace.hol.terms import Abs, Comb, Term, free_variables
from prooftrace.hol.types import Type

_GENERATED = re.compile(r".*'|a\d+|_\d+|.*%.*")
"""The names that `variant`, `define_type`, `genvar` and set comprehensions make."""

_LETTERS = {"num": "nmkpq", "list": "lts", "fun": "fgh", "bool": "pqr", "real": "xyz", "int": "xyz"}
_OTHER_LETTERS = "xyzuvw"


def is_generated(name: str) -> bool:
    return bool(_GENERATED.fullmatch(name))


def fresh_name(ty: Type, taken: Container[str]) -> str:
    """Returns the usual name for a variable of this type, or the next that is not taken."""
    usual = "stu" if is_set(ty) else _LETTERS.get(type_name(ty), "")
    numbered = (f"x{number}" for number in itertools.count(1))
    names = itertools.chain(usual, _OTHER_LETTERS, numbered)
    if not usual and (initial := re.match("[b-z]", type_name(ty))):  # `t1` for a tree
        names = itertools.chain(f"{initial[0]}{number}" for number in itertools.count(1))
    return next(name for name in names if name not in taken)


def plain_quotation(parser: Parser, term: Term, binder_names: Sequence[str] = ()) -> str:
    """Writes a term between backquotes, with as few type annotations as fix its meaning."""
    names = binder_names or _binder_names(term, parser.constants)
    return quotation(parser, term, names, concise=True)


def _binder_names(term: Term, constants: set[str]) -> list[str]:
    """Returns plain names for a term's bound variables, from left to right."""
    binders = []
    waiting = [term]
    while waiting:
        part = waiting.pop()
        if type(part) is Comb:
            waiting += (part.argument, part.function)
        elif type(part) is Abs:
            binders.append(part)
            waiting.append(part.body)
    taken = constants | {variable.name for variable in free_variables(term)}
    names = []
    for binder in binders:
        is_usable = not is_generated(binder.name) and binder.name not in taken
        names.append(binder.name if is_usable else fresh_name(binder.domain, taken))
        taken.add(names[-1])
    return names
