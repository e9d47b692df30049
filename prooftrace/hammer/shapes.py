"""Functions that take terms apart, and approximate matching that guesses where a lemma fits.

A wrong guess costs only an attempt, since HOL Light runs every tactic.
"""

from collections.abc import Iterable, Iterator

from prooftrace.hammer.theories import CASTS, NUMERALS
from prooftrace.hol.terms import Abs, Bound, Comb, Const, Term, Var, free_variables, subterms
from prooftrace.hol.types import BOOL, Type, TypeApplication, is_instance

# The limits on a term that is put to Z3.
_MAX_DEPTH = 150
_MAX_SIZE = 2000
_MAX_UNIQUE_EXISTS = 4  # Each `?!` doubles the text of its body.

Bindings = dict[object, Term]
"""The values of a pattern's variables. The key is a free variable, or the de Bruijn index that a
quantified one has at the top of the pattern."""


def spine(term: Term) -> tuple[Term, list[Term]]:
    """Splits `f x y` into `f` and `[x, y]`."""
    arguments: list[Term] = []
    while type(term) is Comb:
        arguments.append(term.argument)
        term = term.function
    return term, arguments[::-1]


def head_of(term: Term) -> str:
    """Returns the name of the constant that the term applies, or "" if that is no constant."""
    while type(term) is Comb:
        term = term.function
    return term.constant.name if type(term) is Const else ""


def operands(name: str, term: Term) -> list[Term]:
    """Returns the term's arguments if it applies the constant `name`, and otherwise none."""
    return spine(term)[1] if head_of(term) == name else []


def bound_by(quantifier: str, term: Term) -> Abs | None:
    """Returns the abstraction under the quantifier, if the term starts with that one."""
    if head_of(term) == quantifier and type(term) is Comb and type(term.argument) is Abs:
        return term.argument
    return None


def generalized(term: Term) -> tuple[list[Abs], Term]:
    """Returns the binders of the leading universal quantifiers, and the body under them."""
    binders = []
    while binder := bound_by("!", term):
        binders.append(binder)
        term = binder.body
    return binders, term


def claim_of(term: Term) -> Term:
    """Returns the term without its leading quantifiers and conditions."""
    while True:
        _, term = generalized(term)
        pair = operands("==>", term)
        if not pair:
            return term
        term = pair[1]


def conjuncts(term: Term) -> Iterator[Term]:
    waiting = [term]
    while waiting:
        term = waiting.pop()
        if pair := operands("/\\", term):
            waiting += reversed(pair)
        else:
            yield term


def constants_of(terms: Iterable[Term]) -> list[str]:
    return list({part.constant.name: None for part in subterms(*terms) if type(part) is Const})


def mentions_only(variables: Iterable[Var], *terms: Term) -> bool:
    """Whether no other variable is free in the terms."""
    return set(free_variables(*terms)).issubset(variables)


def numeral_value(term: Term) -> int | None:
    """Returns the number that a numeral stands for, or None for any other term."""
    value = 0
    weight = 1
    bits = operands("NUMERAL", term)  # the least significant outermost
    while bits and (name := head_of(bits[0])) in NUMERALS - {"NUMERAL"}:
        if name == "_0":
            return value
        if name == "BIT1":
            value += weight
        weight *= 2
        _, bits = spine(bits[0])
    return None


def literal_value(term: Term) -> int | None:
    """Returns the value of a numeral, alone or under a cast, or None for any other term."""
    is_cast = head_of(term) in CASTS and type(term) is Comb
    return numeral_value(spine(term)[1][0] if is_cast else term)


def has_conditional(term: Term) -> bool:
    """Whether the term has an `if` that a case split could decide."""
    return any(len(operands("COND", part)) == 3 and not part.loose for part in subterms(term))


def is_variable(term: Term) -> bool:
    return type(term) in (Var, Bound)


def type_name(ty: Type) -> str:
    return ty.operator.name if type(ty) is TypeApplication else ""


def is_set(ty: Type) -> bool:
    return type(ty) is TypeApplication and type_name(ty) == "fun" and ty.arguments[1] is BOOL


def is_map(ty: Type) -> bool:
    """Whether it is the type of a function that is not a predicate."""
    return type_name(ty) == "fun" and not is_set(ty)


def is_encodable(term: Term) -> bool:
    """Whether the term is small enough to be written out as a formula for Z3."""
    if term.depth > _MAX_DEPTH or term.size > _MAX_SIZE:
        return False
    return sum(bool(operands("?!", part)) for part in subterms(term)) <= _MAX_UNIQUE_EXISTS


def match(pattern: Term, term: Term) -> Bindings | None:
    """Returns the bindings that make the pattern equal the term, or None.

    Matching is first order, except that a variable applied to bound ones matches anything.
    """
    bindings: Bindings = {}
    waiting = [(pattern, term, 0)]
    while waiting:
        pattern, term, depth = waiting.pop()
        if type(pattern) is Comb:
            if _is_wildcard(pattern, depth):
                continue
            if type(term) is not Comb:
                return None
            waiting.append((pattern.argument, term.argument, depth))
            waiting.append((pattern.function, term.function, depth))
        elif type(pattern) is Const:
            if type(term) is not Const or term.constant is not pattern.constant:
                return None
        elif type(pattern) is Abs:
            if type(term) is not Abs or not is_instance(term.domain, pattern.domain):
                return None
            waiting.append((pattern.body, term.body, depth + 1))
        elif type(pattern) is Bound and pattern.index < depth:
            if type(term) is not Bound or term.index != pattern.index:
                return None
        else:
            variable = pattern.index - depth if type(pattern) is Bound else pattern
            if bindings.setdefault(variable, term) is not term and not term.loose:
                return None
            if pattern.type is not term.type and not is_instance(term.type, pattern.type):
                return None
    return bindings


def _is_wildcard(pattern: Term, depth: int) -> bool:
    """Whether it is a pattern variable, applied only to the `depth` variables bound within."""
    while depth and type(pattern) is Comb:
        argument = pattern.argument
        if type(argument) is not Bound or argument.index >= depth:
            return False
        pattern = pattern.function
    return type(pattern) is Var or (type(pattern) is Bound and pattern.index >= depth)


class SubtermIndex:
    """The subterms of some terms, indexed by their head constant so that matching is quick."""

    def __init__(self, terms: Iterable[Term]) -> None:
        self._by_head: dict[str, list[Term]] = {}
        for part in subterms(*terms):
            if head := head_of(part):
                self._by_head.setdefault(head, []).append(part)

    def matches(self, pattern: Term) -> Iterator[Bindings]:
        for part in self._by_head.get(head_of(pattern), ()):
            if part.size >= pattern.size and (bindings := match(pattern, part)) is not None:
                yield bindings

    def has(self, pattern: Term) -> bool:
        return next(self.matches(pattern), None) is not None
