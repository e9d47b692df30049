"""HOL Light's three axioms, and how to tell them from one that only looks the same."""

import functools
from collections.abc import Container, Mapping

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

# Each axiom, with the constants that its meaning depends on, and the names that have no definition.
_AXIOMS = [
    (r"!t:A->B. (\x. t x) = t", ["T", "!"], []),
    (r"!P (x:A). P x ==> P ((@) P)", ["T", "/\\", "==>", "!"], ["@"]),
    (r"?f:ind->ind. ONE_ONE f /\ ~(ONTO f)", list(_DEFINITIONS), ["ind"]),
]


def is_standard(
    axiom: Sequent, theory: Theory, definitions: Mapping[str, Term], defined: Container[str]
) -> bool:
    """Whether it is extensionality, choice or infinity, with each symbol meant as in HOL Light.

    `definitions` has the value of each defined constant. `defined` has the name of each constant
    and type that a definition of either kind has made.
    """
    hypotheses, conclusion = axiom
    for text, constants, primitives in _AXIOMS:
        try:
            stated, *values = moved(map(_parsed, [text, *map(_DEFINITIONS.get, constants)]), theory)
        except LogicError:  # The theory lacks one of its symbols, or gives that another type.
            continue
        if conclusion is stated and not hypotheses:
            is_meant = values == [definitions.get(name) for name in constants]
            return is_meant and not any(name in defined for name in primitives)
    return False


@functools.cache
def _parsed(text: str) -> Term:
    return _parser().term(text)


@functools.cache
def _parser() -> Parser:
    """Reads terms over the symbols of the three axioms, and no others."""
    infixes = {"==>": Infix(4, True), "/\\": Infix(8, True), "=": Infix(12, True)}
    theory, notation = Theory(), Notation(infixes, binders=["\\", "!", "?"], prefixes=["~"])
    theory.new_type("ind", 0)
    theory.new_constant("@", Parser(theory, notation).type("(A->bool)->A"))
    for name, text in _DEFINITIONS.items():
        theory.define_constant(name, Parser(theory, notation).term(text))
    return Parser(theory, notation)
