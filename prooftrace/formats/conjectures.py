"""Reads a formula of th2vec's tokens as a HOL Light statement. Its types are inferred."""

from collections.abc import Iterable, Iterator

from prooftrace.hol.parser import Parsed, ParseError, Parser
from prooftrace.hol.parser.preterms import Bind, Preterm, Typed, Word, applied, call
from prooftrace.hol.substitution import instantiate
from prooftrace.hol.terms import type_variables_in
from prooftrace.hol.types import BOOL, mk_vartype
from th2vec.grammar import FORALL, LAMBDA, TURNSTILE, is_well_formed, parts_of


def conjecture_of(tokens: Iterable[str], parser: Parser) -> Parsed | None:
    """Returns the statement with its most general types, or None if the tokens make none.

    A hypothesis becomes an antecedent. Free variables are named x0, x1..., bound ones y0, y1...,
    and type variables A1, A2...
    """
    tokens = list(tokens)
    if not is_well_formed(tokens):
        return None
    try:
        term, names = parser.elaborate(Typed(0, _subtree(iter(tokens), binders=0), BOOL))
    except ParseError:
        return None
    # HOL Light cannot read the names of invented type variables, such as `?1`.
    named = {ty: mk_vartype(ty.name.replace("?", "A")) for ty in type_variables_in(term)}
    return Parsed(instantiate(named, [term])[0], names)


def _subtree(tokens: Iterator[str], binders: int) -> Preterm:
    head, arity = parts_of(next(tokens))
    function: Preterm
    if head in (FORALL, LAMBDA):
        name = f"y{binders}"
        function = Bind(0, name, Word(0, name), _subtree(tokens, binders + 1))
        arity -= 1
        if head == FORALL:
            function = call(0, "!", function)
    elif head == TURNSTILE:
        function = call(0, "==>")
    elif head[0] == "c":
        function = call(0, head[1:])
    else:
        function = Word(0, ("x" if head[0] == "f" else "y") + head[1:])
    return applied(0, function, *[_subtree(tokens, binders) for _ in range(arity)])
