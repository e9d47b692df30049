"""Tells a goal from a search in what the user types, and reads the goal."""

import re
from typing import NamedTuple

from prooftrace.formats.statements import Statements
from prooftrace.hammer.typos import typo_warnings
from prooftrace.hol.parser import ParseError
from prooftrace.hol.pasted import unquoted
from prooftrace.hol.printer import Printer
from prooftrace.hol.terms import Term
from prooftrace.hol.tokens import Tokens
from prooftrace.hol.types import BOOL

_VARIABLE = re.compile(r"[a-np-z][0-9']*")  # `o` is composition.
_NAME = re.compile(r"[\w']+")
_SYMBOL = re.compile(r"\W+")
_RELATIONS = frozenset(["=", "<", "<=", ">", ">=", "<=>", "==>", "/\\", "\\/", "IN", "SUBSET"])


class ReadGoal(NamedTuple):
    """A goal's term, the text that it prints as, and any warnings of mistyped names."""

    term: Term
    statement: str
    warnings: list[str]


def is_surely_a_goal(text: str) -> bool:
    """Whether the text has what no search has: a variable, or a symbol that touches a name."""
    words = text.split()
    if len(words) > 1 and (unquoted(text) != text.strip() or any(map(_VARIABLE.fullmatch, words))):
        return True
    return not all(_NAME.fullmatch(word) or _SYMBOL.fullmatch(word) for word in words)


def has_two_sides(text: str) -> bool:
    """Whether a relation or a connective stands between other words, as in `1 + 1 = 2`."""
    return not _RELATIONS.isdisjoint(text.split()[1:-1])


def read_goal(text: str, statements: Statements) -> ReadGoal:
    """Parses a goal that has been through `unquoted`. A bad one raises ParseError."""
    if "|-" in Tokens(text).words():  # The parser would take it for a variable.
        cause = "a goal has no hypotheses; write them with ==>"
        raise ParseError(text, text.index("|-"), cause)
    term, binder_names = statements.parser.parse(text, BOOL)
    statement = Printer(statements.notation).term(term, binder_names)
    return ReadGoal(term, statement, typo_warnings(term, statements.parser))
