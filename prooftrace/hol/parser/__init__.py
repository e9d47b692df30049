"""Parses HOL Light's term syntax, with no HOL Light running.

A text is split into tokens (tokens.py) and read as an untyped preterm (grammar.py). Then its
types are inferred, its overloaded symbols get meanings (overloading.py), and the term is built.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from prooftrace.hol.inference import InfiniteTypeError, Pretype, Unifier
from prooftrace.hol.kernel import Theory
from prooftrace.hol.limits import LogicError, any_depth
from prooftrace.hol.notation import WORDS, Alias, Notation
from prooftrace.hol.parser.grammar import Grammar
from prooftrace.hol.parser.overloading import NoMeaningError, SymbolUse, choose_meanings
from prooftrace.hol.parser.preterms import Apply, Bind, Preterm, Typed, Word
from prooftrace.hol.parser.type_grammar import TypeGrammar
from prooftrace.hol.printer import exact_text, show_type
from prooftrace.hol.terms import Term, mk_binder, mk_bound, mk_comb, mk_const, mk_var
from prooftrace.hol.tokens import ParseError, Tokens
from prooftrace.hol.types import FUN, Type, mk_vartype

__all__ = ["ParseError", "Parsed", "Parser"]

_QUOTED_TYPE = 120  # characters of a type in an error message
_QUANTIFIER_WORDS = {"forall", "exists", "existsunique"}


class Parsed(NamedTuple):
    """A term, and the names of its bound variables, which it forgets and a printer can take."""

    term: Term
    binder_names: list[str]


class Parser:
    """Reads terms and types over one theory. A bad text raises ParseError, with its column."""

    def __init__(self, theory: Theory, notation: Notation) -> None:
        self.theory = theory
        self.notation = notation
        self.meanings: dict[str, list[Alias]] = {}
        for alias in notation.aliases:
            if alias.name in theory.constants:
                self.meanings.setdefault(alias.symbol, []).append(alias)
        self.skeletons = {symbol: notation.skeleton(symbol) for symbol in self.meanings}
        self.constants = theory.constants.keys() | self.meanings.keys()
        self._missing_words = {
            word
            for word, name in WORDS.items()
            if name in theory.constants and word not in self.constants
        }

    def term(self, text: str, expected: Type | None = None) -> Term:
        """Parse a term. For a goal, expect BOOL: that also decides types and overloads."""
        return self.parse(text, expected).term

    def parse(self, text: str, expected: Type | None = None) -> Parsed:
        """Parse a term, and keep the names of its bound variables."""
        try:
            return self._parse(text, expected)
        except LogicError as error:
            raise ParseError(text, 0, str(error)) from None

    @any_depth
    def elaborate(self, preterm: Preterm) -> Parsed:
        """Infer the types of a preterm that comes from no text, and build its term."""
        try:
            return _Elaboration(self, Tokens("")).run(preterm)
        except LogicError as error:
            raise ParseError("", 0, str(error)) from None

    def type(self, text: str) -> Type:
        """Parse a type, with or without the colon before it."""
        try:
            return self._type(text)
        except LogicError as error:
            raise ParseError(text, 0, str(error)) from None

    def unparse(self, term: Term, binder_names: Iterable[str] = ()) -> str:
        """Return a text that parses as this very term, whichever meanings are preferred.

        A text past the printer's limits is cut short with `...`, and does not parse.
        """
        return exact_text(term, self.notation, self.constants, binder_names)

    @any_depth
    def _parse(self, text: str, expected: Type | None) -> Parsed:
        tokens = Tokens(text)
        try:
            preterm = Grammar(tokens, self.theory, self.notation, self.constants).term()
            self._require_end(tokens)
        except ParseError:
            # Only now, since in an older notation `exists` is a variable like any other.
            if tokens.words() & self._missing_words & _QUANTIFIER_WORDS:
                return self._with_words()._parse(text, expected)
            raise
        if expected is not None:
            preterm = Typed(preterm.offset, preterm, expected)
        return _Elaboration(self, tokens).run(preterm)

    def _with_words(self) -> "Parser":
        """Return a parser that also reads HOL Light 3's words, such as `forall`."""
        constants = self.theory.constants
        words = sorted(self._missing_words)
        aliases = [Alias(word, WORDS[word], constants[WORDS[word]].generic_type) for word in words]
        notation = replace(
            self.notation,
            binders=[*self.notation.binders, *_QUANTIFIER_WORDS.intersection(words)],
            aliases=[*self.notation.aliases, *aliases],
        )
        return Parser(self.theory, notation)

    @any_depth
    def _type(self, text: str) -> Type:
        tokens = Tokens(text)
        tokens.accept(":")
        ty = TypeGrammar(tokens, self.theory).type()
        self._require_end(tokens)
        return ty

    def _require_end(self, tokens: Tokens) -> None:
        text, offset = tokens.peek()
        if text in self.notation.prefixes:
            raise tokens.error(offset, f"an argument that starts with {text} needs brackets")
        if text:
            raise tokens.error(offset, "nothing before this is waiting for it")


class _Elaboration:
    """Infers each preterm's type, then chooses the meanings of symbols, then builds the term."""

    def __init__(self, parser: Parser, tokens: Tokens) -> None:
        self._parser = parser
        self._tokens = tokens
        self._unifier = Unifier()
        self._free: dict[str, Pretype] = defaultdict(Pretype)  # One name has one type.
        # For each name, the depth and the type of each enclosing binder of it.
        self._scopes: dict[str, list[tuple[int, Pretype]]] = defaultdict(list)
        self._depth = 0
        self._indexes: dict[Word, int] = {}  # de Bruijn indexes of the bound words
        self._uses: dict[Word, SymbolUse] = {}
        self._binder_names: list[str] = []
        self._types: dict[Pretype, Type | None] = {}
        self._invent = self._inventor()

    def run(self, preterm: Preterm) -> Parsed:
        self._infer(preterm)
        try:
            choose_meanings(list(self._uses.values()), self._unifier)
        except NoMeaningError as error:
            raise self._no_meaning(error) from None
        return Parsed(self._build(preterm), self._binder_names)

    def _infer(self, preterm: Preterm) -> Pretype:
        if isinstance(preterm, Apply):
            function = self._infer(preterm.function)
            argument = self._infer(preterm.argument)
            pretype = self._unifier.result(function, argument)
            if pretype is None:
                raise self._misapplied(preterm)
        elif isinstance(preterm, Bind):
            self._binder_names.append(preterm.name)
            self._depth += 1
            self._scopes[preterm.name].append((self._depth, Pretype()))
            pretype = Pretype(FUN, self._infer(preterm.variable), self._infer(preterm.body))
            self._scopes[preterm.name].pop()
            self._depth -= 1
        elif isinstance(preterm, Typed):
            pretype = self._unifier.exactly(preterm.type)
            if not self._unifier.unify(self._infer(preterm.preterm), pretype):
                raise self._mismatch(preterm.preterm, pretype)
        else:
            assert isinstance(preterm, Word)
            pretype = self._infer_word(preterm)
        preterm.pretype = pretype
        return pretype

    def _infer_word(self, word: Word) -> Pretype:
        parser = self._parser
        name = word.text
        if not word.is_constant and self._scopes[name]:
            depth, pretype = self._scopes[name][-1]
            self._indexes[word] = self._depth - depth
            return pretype
        if not word.is_constant and (meanings := parser.meanings.get(name)):
            pretype = self._unifier.instance(parser.skeletons[name] or meanings[0].type)
            self._uses[word] = SymbolUse(word.offset, pretype, meanings)
            return pretype
        if name in parser.theory.constants:
            return self._unifier.instance(parser.theory.constants[name].generic_type)
        if word.is_constant:
            cause = f"this needs the constant {name}, which is unknown"
            raise self._tokens.error(word.offset, cause)
        return self._free[name]

    def _build(self, preterm: Preterm) -> Term:
        if isinstance(preterm, Apply):
            return mk_comb(self._build(preterm.function), self._build(preterm.argument))
        if isinstance(preterm, Bind):
            return mk_binder(
                preterm.name, self._type_of(preterm.variable), self._build(preterm.body)
            )
        if isinstance(preterm, Typed):
            return self._build(preterm.preterm)
        assert isinstance(preterm, Word)
        name = preterm.text
        ty = self._type_of(preterm)
        if preterm in self._indexes:
            return mk_bound(self._indexes[preterm], ty)
        if use := self._uses.get(preterm):
            name = use.meanings[use.chosen].name
        constant = self._parser.theory.constants.get(name)
        return mk_var(name, ty) if constant is None else mk_const(constant, ty)

    def _type_of(self, preterm: Preterm) -> Type:
        try:
            return self._unifier.resolve(preterm.pretype, self._types, self._invent)
        except InfiniteTypeError:
            cause = "the type of this would have to contain itself"
            raise self._tokens.error(preterm.offset, cause) from None

    def _inventor(self) -> Callable[[], Type]:
        """Return a maker of the type variables ?1, ?2..., which skips those in the text."""
        names = (f"?{number}" for number in itertools.count(1))
        written = self._tokens.words()
        return lambda: mk_vartype(next(name for name in names if name not in written))

    def _show(self, *pretypes: Pretype) -> list[str]:
        made: dict[Pretype, Type | None] = {}
        invent = self._inventor()
        texts = []
        for pretype in pretypes:
            try:
                text = show_type(self._unifier.resolve(pretype, made, invent))
            except InfiniteTypeError:
                text = "one that contains itself"
            texts.append(text if len(text) <= _QUOTED_TYPE else text[:_QUOTED_TYPE] + "...")
        return texts

    def _mismatch(self, preterm: Preterm, needed: Pretype) -> ParseError:
        actual, expected = self._show(preterm.pretype, needed)
        cause = f"this has type {actual}, where {expected} is needed"
        return self._tokens.error(preterm.offset, cause)

    def _misapplied(self, preterm: Apply) -> ParseError:
        function = self._unifier.find(preterm.function.pretype)
        if function.head is FUN:
            return self._mismatch(preterm.argument, function.arguments[0])
        cause = f"what comes before this has type {self._show(function)[0]}, and takes no argument"
        return self._tokens.error(preterm.argument.offset, cause)

    def _no_meaning(self, error: NoMeaningError) -> ParseError:
        use = error.use
        symbol = use.meanings[0].symbol
        if error.gave_up:
            cause = f"too many meanings of {symbol} and other symbols were tried; add types"
        else:
            types = ", ".join(show_type(alias.type) for alias in use.meanings)
            [inferred] = self._show(use.pretype)
            cause = f"no meaning of {symbol} fits here, at {inferred}; it has {types}"
        return self._tokens.error(use.offset, cause)
