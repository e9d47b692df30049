"""Writes a sequent as th2vec's tokens, or as the two lines that a HolStep file has for it."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prooftrace.hol.kernel import Sequent
from prooftrace.hol.notation import Notation
from prooftrace.hol.printer import sorted_sequent
from prooftrace.hol.terms import Abs, Bound, Comb, Const, Constant, Term, Var, subterms
from prooftrace.hol.types import FUN, TypeApplication
from th2vec.formulas import Formulas
from th2vec.grammar import FORALL, LAMBDA, TURNSTILE, token_of

_SEPARATORS = re.compile(r"[\s()\0]|(?<=.),$|(?<=[^.])\.$|^\|-$|^$")


class _PrefixNode(NamedTuple):
    """One node of a formula in prefix order."""

    head: str
    arity: int
    term: Term  # the constant, the variable or the abstraction


def formulas_of(sequents: Iterable[Sequent], max_tokens: int) -> Formulas:
    """Tokenize each sequent up to `max_tokens`, since shared subterms can hide a huge tree."""
    return Formulas.of(
        [token_of(head, arity) for head, arity, _ in itertools.islice(_nodes(sequent), max_tokens)]
        for sequent in sequents
    )


def token_line(sequent: Sequent) -> str:
    """Return HolStep's `T` line: the formula in prefix order, with `*` for an application."""
    words = []
    for head, arity, term in _nodes(sequent):
        if head == TURNSTILE:
            words.append("c==>")
        elif head in (FORALL, LAMBDA):
            words += ["*"] * (arity - 1) + ["!" if head == FORALL else "/"]
        elif head[0] != "c":
            words += ["*"] * arity + [head]
        elif _lacks_arguments(term, arity):
            words += ["*"] * arity + ["part", head]
        else:
            words.append(head)
    return " ".join(words)


def text_line(sequent: Sequent, notation: Notation) -> str:
    """Return HolStep's readable line: the sequent with every bracket written."""
    hypotheses, conclusion = sorted_sequent(sequent)
    parts = list(subterms(conclusion, *hypotheses))
    taken = {_word(part.constant.name) for part in parts if type(part) is Const}
    taken |= {_word(part.name) for part in parts if type(part) is Var}
    *before, after = ("".join(_text(term, notation, taken)) for term in (*hypotheses, conclusion))
    return f"{', '.join(before)} |- {after}".lstrip()


def _text(formula: Term, notation: Notation, taken: set[str]) -> Iterator[str]:
    """Yield the pieces of a formula's text. A bound variable is primed until its name is unique."""
    # Texts to yield, and terms to write, each with the names of the binders above it.
    waiting: list[str | tuple[Term, tuple[str, ...]]] = [(formula, ())]

    def opened(binder: str, term: Abs, names: tuple[str, ...]) -> str:
        name = _word(term.name)
        while name in taken or name in names:
            name += "'"
        waiting.extend([")", (term.body, (name, *names))])
        return f"({binder}{name}. "

    while waiting:
        match waiting.pop():
            case str(text):
                yield text
            case Comb(function=Const(constant=head), argument=Abs() as term), names if (
                head.name in notation.binders
            ):
                yield opened(_word(head.name), term, names)
            case Comb(
                function=Comb(function=Const(constant=head)) as left, argument=right
            ), names if head.name in notation.infixes:
                waiting += [
                    ")",
                    (right, names),
                    f" {_word(head.name)} ",
                    (left.argument, names),
                    "(",
                ]
            case Comb(function=function, argument=argument), names:
                waiting += [")", (argument, names), " ", (function, names), "("]
            case Abs() as term, names:
                yield opened("\\", term, names)
            case Bound(index=index), names:
                yield names[index]
            case Const(constant=Constant(name=name)) | Var(name=name), _:
                yield _word(name)


def _nodes(sequent: Sequent) -> Iterator[_PrefixNode]:
    """Yield the nodes in prefix order. Free variables are f0, f1..., and bound ones b0, b1...

    The outer universal quantifiers of a sequent with no hypotheses are dropped.
    """
    hypotheses, conclusion = sorted_sequent(sequent)
    free: dict[object, int] = {}
    while not hypotheses and (binder := _quantified(conclusion)):
        conclusion = binder.body
    for position, formula in enumerate([*hypotheses, conclusion]):
        if position < len(hypotheses):
            yield _PrefixNode(TURNSTILE, 2, formula)
        waiting = [(formula, 0)]  # with the number of binders above it
        while waiting:
            term, depth = waiting.pop()
            if binder := _quantified(term):
                yield _PrefixNode(FORALL, 1, binder)
                waiting.append((binder.body, depth + 1))
                continue
            before = len(waiting)
            while type(term) is Comb:
                waiting.append((term.argument, depth))
                term = term.function
            if type(term) is Abs:
                head = LAMBDA
                waiting.append((term.body, depth + 1))
            elif type(term) is Const:
                head = "c" + _word(term.constant.name)
            elif type(term) is Bound and term.index < depth:
                head = f"b{depth - 1 - term.index}"
            else:
                variable = term.index - depth if type(term) is Bound else term
                head = f"f{free.setdefault(variable, len(free))}"
            yield _PrefixNode(head, len(waiting) - before, term)


def _quantified(term: Term) -> Abs | None:
    """Return the abstraction under a universal quantifier, or None for any other term."""
    if type(term) is Comb and type(head := term.function) is Const and type(term.argument) is Abs:
        return term.argument if head.constant.name == "!" else None
    return None


def _lacks_arguments(constant: Term, arity: int) -> bool:
    ty = constant.type
    for _ in range(arity):
        assert type(ty) is TypeApplication
        ty = ty.arguments[1]
    return type(ty) is TypeApplication and ty.operator is FUN


@functools.cache
def _word(name: str) -> str:
    """Replace whatever in a name would look like its end by an underscore."""
    return _SEPARATORS.sub("_", name)
