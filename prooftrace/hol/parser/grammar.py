"""The grammar of terms: from tokens to phrases."""

from collections.abc import Callable, Container

from prooftrace.hol.kernel import Theory
from prooftrace.hol.notation import Notation
from prooftrace.hol.parser.phrases import (
    Apply,
    Binding,
    Phrase,
    Typed,
    Word,
    applied,
    call,
    chain,
    character,
    numeral,
)
from prooftrace.hol.parser.tokens import Token, Tokens
from prooftrace.hol.parser.type_grammar import TypeGrammar
from prooftrace.hol.types import BOOL, mk_fun, mk_type

Run = tuple[list[Phrase], list[Token]]
"""Operands, and the infixes between them."""


class Grammar:
    """One token ahead decides each choice, so nothing is read twice.

    `constants` are the words that mean a constant where no binder hides it.
    """

    def __init__(
        self, tokens: Tokens, theory: Theory, notation: Notation, constants: Container[str]
    ) -> None:
        self._tokens, self._theory, self._notation = tokens, theory, notation
        self._constants, self._binding = constants, Binding(constants)
        self._types = TypeGrammar(tokens, theory)
        self._forms: dict[str, Callable[[int], Phrase]] = {
            "(": self._bracketed,
            "[": self._list,
            "{": self._set,
            "#": self._decimal,
            "if": self._conditional,
            "let": self._let,
            "match": self._match,
            "function": lambda offset: call(offset, "_FUNCTION", self._clauses()),
        }

    def term(self) -> Phrase:
        return self._grouped(*self._run())

    def _run(self) -> Run:
        operands, infixes = [self._typed(self._application())], []
        while self._tokens.peek().text in self._notation.infixes:
            infixes.append(self._tokens.take())
            operands.append(self._typed(self._application()))
        return operands, infixes

    def _grouped(self, operands: list[Phrase], infixes: list[Token]) -> Phrase:
        """Of two infixes with one precedence, one that groups to the left binds more tightly."""
        done, waiting = [operands[0]], list[Token]()

        def strength(infix: Token) -> tuple[int, bool]:
            precedence, to_the_right = self._notation.infixes[infix.text]
            return precedence, not to_the_right

        def group() -> None:
            infix, right, left = waiting.pop(), done.pop(), done.pop()
            done.append(applied(left.offset, Word(infix.offset, infix.text), left, right))

        for infix, operand in zip(infixes, operands[1:], strict=True):
            while waiting and strength(waiting[-1]) >= (strength(infix)[0], True):
                group()
            waiting.append(infix)
            done.append(operand)
        while waiting:
            group()
        return done[0]

    def _typed(self, phrase: Phrase) -> Phrase:
        if self._tokens.accept(":"):
            return Typed(phrase.offset, phrase, self._types.type())
        return phrase

    def _application(self) -> Phrase:
        if self._tokens.peek().text in self._notation.prefixes:
            text, offset = self._tokens.take()
            return Apply(offset, Word(offset, text), self._application())
        phrase = self._atom()
        while self._starts_atom(self._tokens.peek()):
            phrase = Apply(phrase.offset, phrase, self._atom())
        return phrase

    def _starts_atom(self, token: Token) -> bool:
        if token.text in self._notation.infixes or token.text in self._notation.prefixes:
            return False
        return token.is_word or token.text in self._forms or token.text.startswith('"')

    def _atom(self) -> Phrase:
        token = self._tokens.take()
        if not self._starts_atom(token):
            raise self._tokens.error(token.offset, "expected a term")
        if token.text in self._forms:
            return self._forms[token.text](token.offset)
        if token.text == "\\" or token.text in self._notation.binders:
            return self._binder(token)
        return self._string(token) if token.text.startswith('"') else self._word(token)

    def _word(self, token: Token) -> Phrase:
        if (value := self._tokens.number(token)) is not None:
            return numeral(token.offset, value)
        if token.text[0].isdigit() and token.text not in self._constants:
            raise self._tokens.error(token.offset, "this starts with a digit, and is no numeral")
        return Word(token.offset, token.text)

    def _string(self, token: Token) -> Phrase:
        items = [character(token.offset, code) for code in self._tokens.string(token)]
        types, end = self._theory.types, call(token.offset, "NIL")
        if "char" not in types or "list" not in types:
            raise self._tokens.error(token.offset, "this needs the type char, which is unknown")
        typed = Typed(token.offset, end, mk_type(types["list"], mk_type(types["char"])))
        return chain(token.offset, "CONS", items, typed)

    def _binder(self, binder: Token) -> Phrase:
        tokens, patterns = self._tokens, list[Phrase]()
        while not patterns or self._starts_atom(tokens.peek()):
            text, offset = tokens.peek()
            if text.startswith(".") and tokens.peek().is_word and text not in self._constants:
                raise tokens.error(offset, f"{text} is one symbol; put a space after the dot")
            patterns.append(self._typed(self._atom()))
        tokens.expect(".", f"after the variables of {binder.text}")
        body = self.term()
        for pattern in reversed(patterns):
            body = self._binding.abstraction(binder.offset, pattern, body)
            if binder.text != "\\":
                body = Apply(binder.offset, Word(binder.offset, binder.text), body)
        return body

    def _bracketed(self, offset: int) -> Phrase:
        tokens = self._tokens
        phrase: Phrase
        if tokens.accept(":"):
            phrase = Typed(offset, call(offset, "UNIV"), mk_fun(self._types.type(), BOOL))
        elif tokens.peek().is_word and tokens.peek(1).text == ")":  # Infixes too.
            phrase = self._word(tokens.take())
        else:
            phrase = self.term()
        self._close(")", offset)
        phrase.offset = offset
        return phrase

    def _close(self, bracket: str, opened: int) -> None:
        if not self._tokens.accept(bracket):
            purpose = f"to close the bracket in column {self._tokens.error(opened, '').column}"
            self._tokens.expect(bracket, purpose)

    def _list(self, offset: int) -> Phrase:
        items = [] if self._tokens.peek().text == "]" else [self.term()]
        while self._tokens.accept(";"):
            items.append(self.term())
        self._close("]", offset)
        return chain(offset, "CONS", items, call(offset, "NIL"))

    def _set(self, offset: int) -> Phrase:
        if self._tokens.accept("}"):
            return call(offset, "EMPTY")
        operands, infixes = self._run()
        if self._tokens.accept("|"):
            element, listed, condition = self._grouped(operands, infixes), None, self.term()
            if self._tokens.accept("|"):
                listed, condition = condition, self.term()
            self._close("}", offset)
            return self._binding.comprehension(offset, element, listed, condition)
        self._close("}", offset)
        commas = [place for place, infix in enumerate(infixes) if infix.text == ","]
        spans = zip([0, *[comma + 1 for comma in commas]], [*commas, len(infixes)], strict=True)
        items = [self._grouped(operands[a : b + 1], infixes[a:b]) for a, b in spans]
        return chain(offset, "INSERT", items, call(offset, "EMPTY"))

    def _decimal(self, offset: int) -> Phrase:
        tokens, scale = self._tokens, 1
        value = tokens.number(whole := tokens.take())
        if value is None:
            raise tokens.error(whole.offset, "expected a numeral after #")
        if tokens.peek().text == "." and tokens.peek(1).text[:1].isdigit():
            tokens.take()
            fraction = tokens.number(digits := tokens.take())
            if fraction is None or not digits.text.isdigit():
                raise tokens.error(digits.offset, "expected only digits after the decimal point")
            scale = 10 ** len(digits.text)
            value = value * scale + fraction
        return call(offset, "DECIMAL", numeral(offset, value), numeral(offset, scale))

    def _conditional(self, offset: int) -> Phrase:
        parts = [self.term()]
        for keyword in ("then", "else"):
            self._tokens.expect(keyword, "in a conditional")
            parts.append(self.term())
        return call(offset, "COND", *parts)

    def _let(self, offset: int) -> Phrase:
        bindings = [self._definition()]
        while self._tokens.accept("and"):
            bindings.append(self._definition())
        self._tokens.expect("in", "after the bindings of let")
        body = call(offset, "LET_END", self.term())
        for pattern, _ in reversed(bindings):
            body = self._binding.abstraction(pattern.offset, pattern, body)
        return call(offset, "LET", body, *[value for _, value in bindings])

    def _definition(self) -> tuple[Phrase, Phrase]:
        match phrase := self.term():
            case Apply(function=Apply(function=Word(text="=" | "<=>"), argument=pattern)):
                return pattern, phrase.argument
        cause = "expected PATTERN = VALUE, with brackets around a value that is looser than ="
        raise self._tokens.error(phrase.offset, cause)

    def _match(self, offset: int) -> Phrase:
        subject = self.term()
        self._tokens.expect("with", "after the term to match")
        return call(offset, "_MATCH", subject, self._clauses())

    def _clauses(self) -> Phrase:
        clauses = list[Phrase]()
        while not clauses or self._tokens.accept("|"):
            pattern = self.term()
            guards = [self.term()] if self._tokens.accept("when") else []
            self._tokens.expect("->", "after the pattern")
            clauses.append(self._binding.clause(pattern, guards, self.term()))
        return chain(clauses[0].offset, "_SEQPATTERN", clauses[:-1], clauses[-1])
