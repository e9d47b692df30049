"""The grammar of types."""

from prooftrace.hol.kernel import Theory
from prooftrace.hol.tokens import Token, Tokens
from prooftrace.hol.types import Type, mk_type, mk_vartype

# From the loosest to the tightest. All group to the right but the last.
_INFIXES = {"->": "fun", "+": "sum", "#": "prod", "^": "cart"}
_LEVELS = {symbol: level for level, symbol in enumerate(_INFIXES)}


class TypeGrammar:
    """Reads a type from tokens. As in HOL Light, an unknown name is a type variable."""

    def __init__(self, tokens: Tokens, theory: Theory) -> None:
        self._tokens = tokens
        self._operators = theory.types

    def type(self, loosest: int = 0) -> Type:
        """Read a type whose infixes are all at the level `loosest` or a tighter one."""
        ty = self._applied()
        while _LEVELS.get(self._tokens.peek().text, -1) >= loosest:
            infix = self._tokens.take()
            level = _LEVELS[infix.text]
            right = self.type(level + 1 if infix.text == "^" else level)
            ty = self._make(_INFIXES[infix.text], infix, ty, right)
        return ty

    def _applied(self) -> Type:
        tokens = self._tokens
        start = tokens.peek()
        if tokens.accept("("):
            types = [self.type()]
            while tokens.accept(","):
                types.append(self.type())
            tokens.expect(")", "to close the type")
        else:
            types = [self._atom(tokens.take())]
        while (operator := self._operators.get(tokens.peek().text)) and operator.arity:
            types = [self._make(operator.name, tokens.take(), *types)]
        if len(types) > 1:
            raise tokens.error(start.offset, "a type operator must follow these types")
        return types[0]

    def _atom(self, token: Token) -> Type:
        if token.text in self._operators:
            return self._make(token.text, token)
        if size := self._tokens.number(token):  # A finite type, spelled in binary.
            ty = self._make("1", token)
            for bit in f"{size:b}"[1:]:
                ty = self._make(f"tybit{bit}", token, ty)
            return ty
        if token.text == "string" and "char" in self._operators:
            return self._make("list", token, self._make("char", token))
        start = token.text[:1]
        if not token.is_word or not (start.isalpha() or start in "_'" or token.text[1:].isdigit()):
            raise self._tokens.error(token.offset, "expected a type")
        return mk_vartype(token.text)

    def _make(self, name: str, token: Token, *arguments: Type) -> Type:
        if name not in self._operators:
            raise self._tokens.error(token.offset, f"this needs the type {name}, which is unknown")
        if (arity := self._operators[name].arity) != len(arguments):
            cause = f"the type operator {name} has arity {arity}, not {len(arguments)}"
            raise self._tokens.error(token.offset, cause)
        return mk_type(self._operators[name], *arguments)
