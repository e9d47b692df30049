"""Taking formulas apart, and guessing where a lemma fits. HOL Light has the last word."""

from collections.abc import Iterable, Iterator

from prooftrace.hol.terms import Abs, Bound, Comb, Const, Term, Var, free_variables, subterms
from prooftrace.hol.types import BOOL, Type, TypeApplication, is_instance

LOGIC = frozenset(["=", "T", "F", "~", "/\\", "\\/", "==>", "!", "?", "?!", "COND"])
NUMERALS = frozenset(["NUMERAL", "BIT0", "BIT1", "_0"])

Bindings = dict[object, Term]
"""By a free variable, or by the index that a quantified one has at the top of the pattern."""


def spine(term: Term) -> tuple[Term, list[Term]]:
    """The function and its arguments."""
    arguments: list[Term] = []
    while type(term) is Comb:
        arguments.append(term.argument)
        term = term.function
    return term, arguments[::-1]


def head_of(term: Term) -> str:
    """The name of the constant that is applied, or nothing."""
    while type(term) is Comb:
        term = term.function
    return term.constant.name if type(term) is Const else ""


def operands(name: str, term: Term) -> list[Term]:
    return spine(term)[1] if head_of(term) == name else []


def bound_by(quantifier: str, term: Term) -> Abs | None:
    if head_of(term) == quantifier and type(term) is Comb and type(term.argument) is Abs:
        return term.argument
    return None


def generalized(term: Term) -> tuple[list[Abs], Term]:
    """The leading universal quantifiers, and what is under them."""
    binders = []
    while binder := bound_by("!", term):
        binders.append(binder)
        term = binder.body
    return binders, term


def claim_of(term: Term) -> Term:
    """What is left without the leading quantifiers and conditions."""
    while pair := operands("==>", term := generalized(term)[1]):
        term = pair[1]
    return term


def conjuncts(term: Term) -> Iterator[Term]:
    waiting = [term]
    while waiting:
        if pair := operands("/\\", term := waiting.pop()):
            waiting += reversed(pair)
        else:
            yield term


def constants_of(terms: Iterable[Term]) -> list[str]:
    return list({part.constant.name: None for part in subterms(*terms) if type(part) is Const})


def mentions_only(variables: Iterable[Var], *terms: Term) -> bool:
    """Whether no other variable is free in the terms."""
    return set(free_variables(*terms)).issubset(variables)


def numeral_value(term: Term) -> int | None:
    """None if it is no numeral."""
    value, weight, bits = 0, 1, operands("NUMERAL", term)
    while bits and (name := head_of(bits[0])) in NUMERALS - {"NUMERAL"}:
        if name == "_0":
            return value
        value, weight, bits = value + weight * (name == "BIT1"), 2 * weight, spine(bits[0])[1]
    return None


def is_variable(term: Term) -> bool:
    return type(term) in (Var, Bound)


def type_name(ty: Type) -> str:
    return ty.operator.name if type(ty) is TypeApplication else ""


def is_set(ty: Type) -> bool:
    return type(ty) is TypeApplication and type_name(ty) == "fun" and ty.arguments[1] is BOOL


def is_map(ty: Type) -> bool:
    return type_name(ty) == "fun" and not is_set(ty)


def match(pattern: Term, term: Term) -> Bindings | None:
    """First order, except that a variable applied to bound ones stands for anything."""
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
    while depth and type(pattern) is Comb:
        if type(argument := pattern.argument) is not Bound or argument.index >= depth:
            return False
        pattern = pattern.function
    return type(pattern) is Var or (type(pattern) is Bound and pattern.index >= depth)


class Places:
    """The subterms of some terms, by the constant that they apply."""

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
