"""HOL Light's three axioms, and how to tell them from one that only looks the same."""

import functools
from collections.abc import Container, Mapping
from typing import NamedTuple

from prooftrace.formats.nodes import moved
from prooftrace.hol.kernel import Sequent, Theory
from prooftrace.hol.limits import LogicError
from prooftrace.hol.notation import Infix, Notation
from prooftrace.hol.parser import Parser
from prooftrace.hol.terms import Term

_DEFINITIONS = {
    "T": r"(\p:bool. p) = (\p:bool. p)",
    "/\\": r"\p q. (\f:bool->bool->bool. f p q) = (\f. f T T)",
    "==>": r"\p q. (p /\ q) = p",
    "!": r"\P:A->bool. P = (\x. T)",
    "?": r"\P:A->bool. !q. (!x. P x ==> q) ==> q",
    "F": r"!p:bool. p",
    "~": r"\p. p ==> F",
    "ONE_ONE": r"\f:A->B. !x1 x2. (f x1 = f x2) ==> (x1 = x2)",
    "ONTO": r"\f:A->B. !y. ?x. y = f x",
}


class _StandardAxiom(NamedTuple):
    text: str
    constants: list[str]  # those whose definitions its meaning depends on
    primitives: list[str]  # the names in it that must have no definition


_AXIOMS = [
    _StandardAxiom(r"!t:A->B. (\x. t x) = t", constants=["T", "!"], primitives=[]),
    _StandardAxiom(
        r"!P (x:A). P x ==> P ((@) P)", constants=["T", "/\\", "==>", "!"], primitives=["@"]
    ),
    _StandardAxiom(
        r"?f:ind->ind. ONE_ONE f /\ ~(ONTO f)", constants=list(_DEFINITIONS), primitives=["ind"]
    ),
]


def is_standard(
    axiom: Sequent, theory: Theory, definitions: Mapping[str, Term], defined: Container[str]
) -> bool:
    """Return whether it is extensionality, choice or infinity, with HOL Light's own symbols.

    `definitions` has the value of each defined constant. `defined` has the name of each constant
    and type that a definition of either kind has made.
    """
    hypotheses, conclusion = axiom
    for text, constants, primitives in _AXIOMS:
        terms = [_parsed(text), *[_parsed(_DEFINITIONS[name]) for name in constants]]
        try:
            stated, *values = moved(terms, theory)
        except LogicError:  # The theory lacks one of its symbols, or gives that another type.
            continue
        if conclusion is stated and not hypotheses:
            definitions_agree = values == [definitions.get(name) for name in constants]
            return definitions_agree and not any(name in defined for name in primitives)
    return False


@functools.cache
def _parsed(text: str) -> Term:
    return _parser().term(text)


@functools.cache
def _parser() -> Parser:
    """Return a parser that knows the symbols of the three axioms, and no others."""
    precedences = {"==>": 4, "/\\": 8, "=": 12}
    infixes = {name: Infix(level, to_the_right=True) for name, level in precedences.items()}
    notation = Notation(infixes, binders=["\\", "!", "?"], prefixes=["~"])
    theory = Theory()
    theory.new_type("ind", 0)
    theory.new_constant("@", Parser(theory, notation).type("(A->bool)->A"))
    for name, text in _DEFINITIONS.items():
        theory.define_constant(name, Parser(theory, notation).term(text))
    return Parser(theory, notation)
