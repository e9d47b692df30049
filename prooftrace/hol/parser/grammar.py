"""The grammar of terms: from tokens to preterms."""

from collections.abc import Callable, Container

from prooftrace.hol.kernel import Theory
from prooftrace.hol.notation import Notation
from prooftrace.hol.parser.preterms import (
    Apply,
    PatternBinder,
    Preterm,
    Typed,
    Word,
    applied,
    call,
    chain,
    character,
    numeral,
)
from prooftrace.hol.parser.type_grammar import TypeGrammar
from prooftrace.hol.tokens import Token, Tokens
from prooftrace.hol.types import BOOL, mk_fun, mk_type

InfixChain = tuple[list[Preterm], list[Token]]
"""Operands, and the infixes between them."""


class Grammar:
    """A recursive-descent parser. One token ahead decides each choice, so nothing is read twice.

    `constants` are the words that mean a constant where no binder hides it.
    """

    def __init__(
        self, tokens: Tokens, theory: Theory, notation: Notation, constants: Container[str]
    ) -> None:
        self._tokens = tokens
        self._theory = theory
        self._notation = notation
        self._constants = constants
        self._patterns = PatternBinder(constants)
        self._types = TypeGrammar(tokens, theory)
        self._forms: dict[str, Callable[[int], Preterm]] = {
            "(": self._bracketed,
            "[": self._list,
            "{": self._set,
            "#": self._decimal,
            "if": self._conditional,
            "let": self._let,
            "match": self._match,
            "function": lambda offset: call(offset, "_FUNCTION", self._clauses()),
        }

    def term(self) -> Preterm:
        return self._grouped(*self._infix_chain())

    def _infix_chain(self) -> InfixChain:
        operands = [self._typed(self._application())]
        infixes = []
        while self._tokens.peek().text in self._notation.infixes:
            infixes.append(self._tokens.take())
            operands.append(self._typed(self._application()))
        return operands, infixes

    def _grouped(self, operands: list[Preterm], infixes: list[Token]) -> Preterm:
        """Group a chain by precedence. On a tie, an infix that groups to the left binds first."""
        done = [operands[0]]
        waiting: list[Token] = []

        def binds_first(earlier: Token, later: Token) -> bool:
            precedence, to_the_right = self._notation.infixes[earlier.text]
            following = self._notation.infixes[later.text].precedence
            return precedence > following or (precedence == following and not to_the_right)

        def group() -> None:
            infix = waiting.pop()
            right = done.pop()
            left = done.pop()
            done.append(applied(left.offset, Word(infix.offset, infix.text), left, right))

        for infix, operand in zip(infixes, operands[1:], strict=True):
            while waiting and binds_first(waiting[-1], infix):
                group()
            waiting.append(infix)
            done.append(operand)
        while waiting:
            group()
        return done[0]

    def _typed(self, preterm: Preterm) -> Preterm:
        if self._tokens.accept(":"):
            return Typed(preterm.offset, preterm, self._types.type())
        return preterm

    def _application(self) -> Preterm:
        if self._tokens.peek().text in self._notation.prefixes:
            text, offset = self._tokens.take()
            return Apply(offset, Word(offset, text), self._application())
        preterm = self._atom()
        while self._starts_atom(self._tokens.peek()):
            preterm = Apply(preterm.offset, preterm, self._atom())
        return preterm

    def _starts_atom(self, token: Token) -> bool:
        if token.text in self._notation.infixes or token.text in self._notation.prefixes:
            return False
        return token.is_word or token.text in self._forms or token.text.startswith('"')

    def _atom(self) -> Preterm:
        token = self._tokens.take()
        if not self._starts_atom(token):
            raise self._tokens.error(token.offset, "expected a term")
        if token.text in self._forms:
            return self._forms[token.text](token.offset)
        if token.text == "\\" or token.text in self._notation.binders:
            return self._binder(token)
        return self._string(token) if token.text.startswith('"') else self._word(token)

    def _word(self, token: Token) -> Preterm:
        if (value := self._tokens.number(token)) is not None:
            return numeral(token.offset, value)
        if token.text[0].isdigit() and token.text not in self._constants:
            raise self._tokens.error(token.offset, "this starts with a digit, and is no numeral")
        return Word(token.offset, token.text)

    def _string(self, token: Token) -> Preterm:
        items = [character(token.offset, code) for code in self._tokens.string(token)]
        types = self._theory.types
        if "char" not in types or "list" not in types:
            raise self._tokens.error(token.offset, "this needs the type char, which is unknown")
        string = mk_type(types["list"], mk_type(types["char"]))
        end = Typed(token.offset, call(token.offset, "NIL"), string)
        return chain(token.offset, "CONS", items, end)

    def _binder(self, binder: Token) -> Preterm:
        tokens = self._tokens
        patterns: list[Preterm] = []
        while not patterns or self._starts_atom(tokens.peek()):
            text, offset = tokens.peek()
            if text.startswith(".") and tokens.peek().is_word and text not in self._constants:
                raise tokens.error(offset, f"{text} is one symbol; put a space after the dot")
            patterns.append(self._typed(self._atom()))
        tokens.expect(".", f"after the variables of {binder.text}")
        body = self.term()
        for pattern in reversed(patterns):
            body = self._patterns.abstraction(binder.offset, pattern, body)
            if binder.text != "\\":
                body = Apply(binder.offset, Word(binder.offset, binder.text), body)
        return body

    def _bracketed(self, offset: int) -> Preterm:
        tokens = self._tokens
        preterm: Preterm
        if tokens.accept(":"):
            preterm = Typed(offset, call(offset, "UNIV"), mk_fun(self._types.type(), BOOL))
        elif tokens.peek().is_word and tokens.peek(1).text == ")":  # Infixes too.
            preterm = self._word(tokens.take())
        else:
            preterm = self.term()
        self._close(")", offset)
        preterm.offset = offset
        return preterm

    def _close(self, bracket: str, opened: int) -> None:
        if not self._tokens.accept(bracket):
            purpose = f"to close the bracket in column {self._tokens.error(opened, '').column}"
            self._tokens.expect(bracket, purpose)

    def _list(self, offset: int) -> Preterm:
        items = [] if self._tokens.peek().text == "]" else [self.term()]
        while self._tokens.accept(";"):
            items.append(self.term())
        self._close("]", offset)
        return chain(offset, "CONS", items, call(offset, "NIL"))

    def _set(self, offset: int) -> Preterm:
        if self._tokens.accept("}"):
            return call(offset, "EMPTY")
        operands, infixes = self._infix_chain()
        if self._tokens.accept("|"):
            element = self._grouped(operands, infixes)
            listed = None
            condition = self.term()
            if self._tokens.accept("|"):
                listed = condition
                condition = self.term()
            self._close("}", offset)
            return self._patterns.comprehension(offset, element, listed, condition)
        self._close("}", offset)
        commas = [index for index, infix in enumerate(infixes) if infix.text == ","]
        items = []
        start = 0
        for end in [*commas, len(infixes)]:
            items.append(self._grouped(operands[start : end + 1], infixes[start:end]))
            start = end + 1
        return chain(offset, "INSERT", items, call(offset, "EMPTY"))

    def _decimal(self, offset: int) -> Preterm:
        tokens = self._tokens
        scale = 1
        whole = tokens.take()
        value = tokens.number(whole)
        if value is None:
            raise tokens.error(whole.offset, "expected a numeral after #")
        if tokens.peek().text == "." and tokens.peek(1).text[:1].isdigit():
            tokens.take()
            digits = tokens.take()
            fraction = tokens.number(digits)
            if fraction is None or not digits.text.isdigit():
                raise tokens.error(digits.offset, "expected only digits after the decimal point")
            scale = 10 ** len(digits.text)
            value = value * scale + fraction
        return call(offset, "DECIMAL", numeral(offset, value), numeral(offset, scale))

    def _conditional(self, offset: int) -> Preterm:
        parts = [self.term()]
        for keyword in ("then", "else"):
            self._tokens.expect(keyword, "in a conditional")
            parts.append(self.term())
        return call(offset, "COND", *parts)

    def _let(self, offset: int) -> Preterm:
        bindings = [self._definition()]
        while self._tokens.accept("and"):
            bindings.append(self._definition())
        self._tokens.expect("in", "after the bindings of let")
        body = call(offset, "LET_END", self.term())
        for pattern, _ in reversed(bindings):
            body = self._patterns.abstraction(pattern.offset, pattern, body)
        return call(offset, "LET", body, *[value for _, value in bindings])

    def _definition(self) -> tuple[Preterm, Preterm]:
        """Read `PATTERN = VALUE` in a let."""
        preterm = self.term()
        match preterm:
            case Apply(function=Apply(function=Word(text="=" | "<=>"), argument=pattern)):
                return pattern, preterm.argument
        cause = "expected PATTERN = VALUE, with brackets around a value that is looser than ="
        raise self._tokens.error(preterm.offset, cause)

    def _match(self, offset: int) -> Preterm:
        subject = self.term()
        self._tokens.expect("with", "after the term to match")
        return call(offset, "_MATCH", subject, self._clauses())

    def _clauses(self) -> Preterm:
        clauses: list[Preterm] = []
        while not clauses or self._tokens.accept("|"):
            pattern = self.term()
            guards = [self.term()] if self._tokens.accept("when") else []
            self._tokens.expect("->", "after the pattern")
            clauses.append(self._patterns.clause(pattern, guards, self.term()))
        return chain(clauses[0].offset, "_SEQPATTERN", clauses[:-1], clauses[-1])
