"""From HOL Light's term syntax to terms, with no HOL Light running."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from prooftrace.hol.inference import Guess, InfiniteTypeError, Unifier
from prooftrace.hol.kernel import Theory
from prooftrace.hol.limits import LogicError, any_depth
from prooftrace.hol.notation import Alias, Notation
from prooftrace.hol.parser.grammar import Grammar
from prooftrace.hol.parser.overloading import NoMeaningError, Use, choose_meanings
from prooftrace.hol.parser.phrases import Apply, Bind, Phrase, Typed, Word
from prooftrace.hol.parser.tokens import ParseError, Tokens
from prooftrace.hol.parser.type_grammar import TypeGrammar
from prooftrace.hol.printer import exact_text, show_type
from prooftrace.hol.terms import Term, mk_binder, mk_bound, mk_comb, mk_const, mk_var
from prooftrace.hol.types import FUN, Type, mk_vartype

__all__ = ["ParseError", "Parsed", "Parser", "unquoted"]

_QUOTED_TYPE = 120


def unquoted(text: str) -> str:
    """A term as a user gives it: bare, or in HOL Light's backquotes."""
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == "`" else text


class Parsed(NamedTuple):
    """A term forgets what its bound variables were called. A printer can be given these names."""

    term: Term
    binder_names: list[str]


class Parser:
    """Text that is no term, or no type, raises ParseError, which names the column."""

    def __init__(self, theory: Theory, notation: Notation) -> None:
        self.theory, self.notation = theory, notation
        self.meanings: dict[str, list[Alias]] = {}
        for alias in notation.aliases:
            if alias.name in theory.constants:
                self.meanings.setdefault(alias.symbol, []).append(alias)
        self.skeletons = {symbol: notation.skeleton(symbol) for symbol in self.meanings}
        self.constants = theory.constants.keys() | self.meanings.keys()

    def term(self, text: str, expected: Type | None = None) -> Term:
        """For a goal, expect BOOL: that also decides types and overloads."""
        return self.parse(text, expected).term

    def parse(self, text: str, expected: Type | None = None) -> Parsed:
        try:
            return self._parse(text, expected)
        except LogicError as error:
            raise ParseError(text, 0, str(error)) from None

    def type(self, text: str) -> Type:
        """With or without the colon."""
        try:
            return self._type(text)
        except LogicError as error:
            raise ParseError(text, 0, str(error)) from None

    def unparse(self, term: Term, binder_names: Iterable[str] = ()) -> str:
        """A text that parses as this very term, whichever meanings of symbols are preferred.

        One past the printer's limits is cut short with `...`, and does not parse.
        """
        return exact_text(term, self.notation, self.constants, binder_names)

    @any_depth
    def _parse(self, text: str, expected: Type | None) -> Parsed:
        tokens = Tokens(text)
        phrase = Grammar(tokens, self.theory, self.notation, self.constants).term()
        self._require_end(tokens)
        if expected is not None:
            phrase = Typed(phrase.offset, phrase, expected)
        return _Elaboration(self, tokens).run(phrase)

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
    """Infers each phrase's type, then chooses the meanings of symbols, then builds the term."""

    def __init__(self, parser: Parser, tokens: Tokens) -> None:
        self._parser, self._tokens, self._unifier = parser, tokens, Unifier()
        self._free: dict[str, Guess] = defaultdict(Guess)  # One name has one type.
        self._scopes: dict[str, list[tuple[int, Guess]]] = defaultdict(list)
        self._depth = 0
        self._indexes: dict[Word, int] = {}
        self._uses: dict[Word, Use] = {}
        self._binder_names: list[str] = []
        self._types: dict[Guess, Type | None] = {}
        self._invent = self._inventor()

    def run(self, phrase: Phrase) -> Parsed:
        self._infer(phrase)
        try:
            choose_meanings(list(self._uses.values()), self._unifier)
        except NoMeaningError as error:
            raise self._no_meaning(error) from None
        return Parsed(self._build(phrase), self._binder_names)

    def _infer(self, phrase: Phrase) -> Guess:
        if isinstance(phrase, Apply):
            function, argument = self._infer(phrase.function), self._infer(phrase.argument)
            guess = self._unifier.result(function, argument)
            if guess is None:
                raise self._misapplied(phrase)
        elif isinstance(phrase, Bind):
            self._binder_names.append(phrase.name)
            self._depth += 1
            self._scopes[phrase.name].append((self._depth, Guess()))
            guess = Guess(FUN, self._infer(phrase.variable), self._infer(phrase.body))
            self._scopes[phrase.name].pop()
            self._depth -= 1
        elif isinstance(phrase, Typed):
            guess = self._unifier.exactly(phrase.type)
            if not self._unifier.unify(self._infer(phrase.phrase), guess):
                raise self._mismatch(phrase.phrase, guess)
        else:
            assert isinstance(phrase, Word)
            guess = self._infer_word(phrase)
        phrase.guess = guess
        return guess

    def _infer_word(self, word: Word) -> Guess:
        parser, name = self._parser, word.text
        if not word.is_constant and self._scopes[name]:
            depth, guess = self._scopes[name][-1]
            self._indexes[word] = self._depth - depth
            return guess
        if not word.is_constant and (meanings := parser.meanings.get(name)):
            guess = self._unifier.instance(parser.skeletons[name] or meanings[0].type)
            self._uses[word] = Use(word.offset, guess, meanings)
            return guess
        if name in parser.theory.constants:
            return self._unifier.instance(parser.theory.constants[name].generic_type)
        if word.is_constant:
            cause = f"this needs the constant {name}, which is unknown"
            raise self._tokens.error(word.offset, cause)
        return self._free[name]

    def _build(self, phrase: Phrase) -> Term:
        if isinstance(phrase, Apply):
            return mk_comb(self._build(phrase.function), self._build(phrase.argument))
        if isinstance(phrase, Bind):
            return mk_binder(phrase.name, self._type_of(phrase.variable), self._build(phrase.body))
        if isinstance(phrase, Typed):
            return self._build(phrase.phrase)
        assert isinstance(phrase, Word)
        name, ty = phrase.text, self._type_of(phrase)
        if phrase in self._indexes:
            return mk_bound(self._indexes[phrase], ty)
        if use := self._uses.get(phrase):
            name = use.meanings[use.chosen].name
        constant = self._parser.theory.constants.get(name)
        return mk_var(name, ty) if constant is None else mk_const(constant, ty)

    def _type_of(self, phrase: Phrase) -> Type:
        try:
            return self._unifier.resolve(phrase.guess, self._types, self._invent)
        except InfiniteTypeError:
            cause = "the type of this would have to contain itself"
            raise self._tokens.error(phrase.offset, cause) from None

    def _inventor(self) -> Callable[[], Type]:
        """Makes ?1, ?2..., leaving out those that the text has."""
        names = (f"?{number}" for number in itertools.count(1))
        written = self._tokens.words()
        return lambda: mk_vartype(next(name for name in names if name not in written))

    def _show(self, *guesses: Guess) -> list[str]:
        made: dict[Guess, Type | None] = {}
        invent, texts = self._inventor(), []
        for guess in guesses:
            try:
                text = show_type(self._unifier.resolve(guess, made, invent))
            except InfiniteTypeError:
                text = "one that contains itself"
            texts.append(text if len(text) <= _QUOTED_TYPE else text[:_QUOTED_TYPE] + "...")
        return texts

    def _mismatch(self, phrase: Phrase, needed: Guess) -> ParseError:
        cause = "this has type {}, where {} is needed".format(*self._show(phrase.guess, needed))
        return self._tokens.error(phrase.offset, cause)

    def _misapplied(self, phrase: Apply) -> ParseError:
        function = self._unifier.find(phrase.function.guess)
        if function.head is FUN:
            return self._mismatch(phrase.argument, function.arguments[0])
        cause = f"what comes before this has type {self._show(function)[0]}, and takes no argument"
        return self._tokens.error(phrase.argument.offset, cause)

    def _no_meaning(self, error: NoMeaningError) -> ParseError:
        use, symbol = error.use, error.use.meanings[0].symbol
        if error.gave_up:
            cause = f"too many meanings of {symbol} and other symbols were tried; add types"
        else:
            types = ", ".join(show_type(alias.type) for alias in use.meanings)
            cause = (
                f"no meaning of {symbol} fits here, at {self._show(use.guess)[0]}; it has {types}"
            )
        return self._tokens.error(use.offset, cause)
