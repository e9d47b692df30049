"""Encodes HOL terms as first-order formulas in the SMT-LIB language.

A constant is a function symbol, each type is a sort, and any other function is applied through an
`apply` symbol. So the solver knows about as much as MESON, and no more: not even extensionality.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from prooftrace.hammer.shapes import (
    generalized,
    head_of,
    is_set,
    literal_value,
    numeral_value,
    spine,
    type_name,
)
from prooftrace.hammer.theories import LINEAR_DEFINITIONS, PRODUCTS
from prooftrace.hol.terms import Abs, Bound, Const, Term
from prooftrace.hol.types import BOOL, Type, TypeApplication, domain_of

# The key is a constant with its number of arguments.
CONNECTIVES = {
    ("T", 0): "true",
    ("F", 0): "false",
    ("~", 1): "not",
    ("/\\", 2): "and",
    ("\\/", 2): "or",
    ("==>", 2): "=>",
    ("=", 2): "=",
    ("COND", 3): "ite",
}
NUMBER_SORTS = {"num": "Int", "int": "Int", "real": "Real"}


class SmtFormula(NamedTuple):
    """An encoded term, with the commands that must come before it."""

    text: str
    preamble: tuple[str, ...]  # the commands that declare and define its symbols
    arithmetic: tuple[str, ...]  # those that give the symbols of linear arithmetic their meaning


class Encoding:
    """Encodes terms so that all of them agree on their symbols, and remembers what each means."""

    def __init__(self) -> None:
        self._names: dict[Hashable, str] = {}
        self.meanings: dict[str, Hashable] = {}
        """What each symbol stands for: a constant with its arity, another term, or a type."""
        self.result_types: dict[str, Type] = {}  # by symbol
        self.quantified: dict[str, Term] = {}  # the universal formulas, by their `:qid`
        self._formulas: dict[Term, SmtFormula] = {}
        # These are ordered sets of the commands for the formula that is being encoded.
        self._preamble: dict[str, None] = {}
        self._arithmetic: dict[str, None] = {}

    def formula(self, term: Term) -> SmtFormula:
        """Encodes a term. Its free variables are constants to the solver."""
        if term not in self._formulas:
            self._preamble = {}
            self._arithmetic = {}
            text = self._text(term, 0)
            self._formulas[term] = SmtFormula(text, tuple(self._preamble), tuple(self._arithmetic))
        return self._formulas[term]

    def _text(self, term: Term, depth: int) -> str:
        """Encodes a term under `depth` binders. The variable of the n-th binder is `vn`."""
        head, arguments = spine(term)
        name = head_of(term)
        if name in ("!", "?", "?!") and arguments and type(arguments[0]) is Abs:
            return self._quantified(term, arguments[0], depth)
        if (value := numeral_value(term)) is not None:
            symbol = self._symbol(term, [], term.type)
            self._arithmetic[f"(assert (= {self._as_number(symbol, term.type)} {value}))"] = None
            return symbol
        texts = [self._text(argument, depth) for argument in arguments]
        if connective := CONNECTIVES.get((name, len(texts))):
            return _call(connective, texts)
        if type(head) is Const:
            symbol = self._constant(head, [each.type for each in arguments], term.type)
            if not arguments or not is_set(term.type):
                self._link_arities(head, [each.type for each in arguments], term.type)
            if name in PRODUCTS and len(texts) == 2:
                self._define_scaling(symbol, arguments, texts)
            return _call(symbol, texts)
        if type(head) is Bound:
            text = f"v{depth - 1 - head.index}"
        elif type(head) is Abs:
            text = self._lifted(head, depth)
        else:
            text = self._symbol(head, [], head.type)
        ty = head.type
        for argument in texts:
            text, ty = self._applied(ty, text, argument)
        return text

    def _quantified(self, term: Term, binder: Abs, depth: int) -> str:
        quantifier = head_of(term)
        binders, inner = generalized(term) if quantifier == "!" else ([binder], binder.body)
        own = "".join(f"(v{depth + n} {self._sort(each.domain)})" for n, each in enumerate(binders))
        own = f"({own})"
        body = self._text(inner, depth + len(binders))
        if quantifier == "!" and not term.loose:
            name = self._name(("quantified", term))
            self.quantified[name] = term
            body = f"(! {body} :qid {name})"
        if quantifier == "?!":
            no_other = f"(forall {own} (=> {body} (= v{depth} only)))"
            body = f"(and {body} (let ((only v{depth})) {no_other}))"
        return f"({'forall' if quantifier == '!' else 'exists'} {own} {body})"

    def _lifted(self, function: Abs, depth: int) -> str:
        """Lambda-lifts an abstraction to a symbol, applied to the outer variables that it has."""
        outer = sorted(function.loose, key=lambda pair: pair[0])
        symbol = self._symbol(function, [ty for _, ty in outer], function.type)
        top = outer[-1][0] + 1 if outer else 0
        own = [f"v{top - 1 - index}" for index, _ in outer]
        left, _ = self._applied(function.type, _call(symbol, own), f"v{top}")
        variables = zip([*own, f"v{top}"], [*(ty for _, ty in outer), function.domain], strict=True)
        equation = f"(= {left} {self._text(function.body, top + 1)})"
        self._preamble[self._axiom(dict(variables), equation, left)] = None
        return _call(symbol, [f"v{depth - 1 - index}" for index, _ in outer])

    def _applied(self, ty: Type, function: str, argument: str) -> tuple[str, Type]:
        """Returns the application of a value of the function type `ty`, and the result's type."""
        assert type(ty) is TypeApplication
        domain, result = ty.arguments
        apply = self._symbol(("apply", ty), [ty, domain], result)
        return _call(apply, [function, argument]), result

    def _constant(self, constant: Const, arguments: Sequence[Type], result: Type) -> str:
        symbol = self._symbol((constant, len(arguments)), arguments, result)
        meaning = LINEAR_DEFINITIONS.get(constant.constant.name)
        if meaning and type_name(result) != "fun":
            variables = dict(zip("xy", arguments, strict=False))
            left = _call(symbol, list(variables))
            right = meaning.format(*(self._as_number(*each) for each in variables.items()))
            equation = f"(= {self._as_number(left, result)} {right})"
            self._arithmetic[self._axiom(variables, equation, left)] = None
        return symbol

    def _link_arities(self, constant: Const, arguments: list[Type], result: Type) -> None:
        """Asserts that `(+) x` applied to `y` is `x + y`, since each arity has its own symbol."""
        while domain := domain_of(result):
            variables = {f"x{n}": ty for n, ty in enumerate([*arguments, domain])}
            *first, last = variables
            partial = _call(self._constant(constant, arguments, result), first)
            left, result = self._applied(result, partial, last)
            arguments = [*arguments, domain]
            right = _call(self._constant(constant, arguments, result), [*first, last])
            self._preamble[self._axiom(variables, f"(= {left} {right})", left)] = None

    def _define_scaling(self, product: str, factors: Sequence[Term], texts: Sequence[str]) -> None:
        """Gives a product its meaning if a factor is a numeral, since only then is it linear."""
        for position, factor in enumerate(factors):
            if (value := literal_value(factor)) is not None:
                left = _call(product, ["x", texts[1]] if position else [texts[0], "x"])
                right = f"(* {value} {self._as_number('x', factor.type)})"
                equation = f"(= {self._as_number(left, factor.type)} {right})"
                self._arithmetic[self._axiom({"x": factor.type}, equation, left)] = None

    def _as_number(self, text: str, ty: Type) -> str:
        """Converts a HOL number to one of Z3's own.

        The two are different sorts, so that Z3 never rearranges a term that a lemma should match.
        """
        if ty is BOOL:
            return text
        name = type_name(ty)
        sort = self._sort(ty)
        fact = f"(= (as_{name} (of_{name} x)) x)"
        if name == "num":
            fact = f"(and {fact} (<= 0 (of_num x)))"
        self._arithmetic[
            f"(declare-fun of_{name} ({sort}) {NUMBER_SORTS[name]})"
            f"(declare-fun as_{name} ({NUMBER_SORTS[name]}) {sort})"
            + self._axiom({"x": ty}, fact, f"(of_{name} x)")
        ] = None
        return f"(of_{name} {text})"

    def _axiom(self, variables: dict[str, Type], body: str, trigger: str) -> str:
        declared = "".join(f"({name} {self._sort(ty)})" for name, ty in variables.items())
        return f"(assert (forall ({declared}) (! {body} :pattern ({trigger}))))"

    def _symbol(self, meaning: Hashable, arguments: Sequence[Type], result: Type) -> str:
        name = self._name(meaning)
        sorts = " ".join(map(self._sort, arguments))
        self.result_types[name] = result
        self._preamble[f"(declare-fun {name} ({sorts}) {self._sort(result)})"] = None
        return name

    def _sort(self, ty: Type) -> str:
        if ty is BOOL:
            return "Bool"
        self._preamble[f"(declare-sort {self._name(ty)} 0)"] = None
        return self._name(ty)

    def _name(self, meaning: Hashable) -> str:
        """Returns a numbered symbol. A user's own name could mean anything to the solver."""
        if meaning not in self._names:
            name = f"s{len(self._names)}"
            self._names[meaning] = name
            self.meanings[name] = meaning
        return self._names[meaning]


def _call(function: str, arguments: Sequence[str]) -> str:
    return f"({function} {' '.join(arguments)})" if arguments else function
