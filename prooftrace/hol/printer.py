"""Types, terms and theorems in HOL Light's notation, each on one line."""

from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal

from prooftrace.hol import syntax
from prooftrace.hol.kernel import Sequent
from prooftrace.hol.limits import any_depth
from prooftrace.hol.notation import Notation
from prooftrace.hol.steps import Operand, Substitution, TypeSubstitution
from prooftrace.hol.syntax import Call, Lambda, Name, Namer, Tree, arguments_of
from prooftrace.hol.terms import Term
from prooftrace.hol.types import Type, TypeApplication, TypeVariable, domain_of

MAX_NODES = 50_000
"""Past this many nodes the rest of a term is printed as `...`. Sharing can hide a vast term."""

_MAX_TYPE_NODES = 1_000

# A part is bracketed when its place binds at least as tightly as it does.
_TOP, _ELEMENT, _FUNCTION, _ARGUMENT = 0, 14, 999, 1000

# Symbol, precedence, and the places of the left and the right side.
_TYPE_INFIXES = {
    "fun": ("->", 0, 1, 0),
    "sum": ("+", 2, 3, 2),
    "prod": ("#", 4, 5, 4),
    "cart": ("^", 6, 6, 7),
}
_UNSPACED = (",", "..", "$")
_NUMBER_SIGNS = ("real_of_num", "int_of_num")
_ESCAPES = {8: r"\b", 9: r"\t", 10: r"\n", 13: r"\r", 34: r"\"", 92: r"\\"}


@any_depth
def show_type(ty: Type) -> str:
    budget = _MAX_TYPE_NODES

    def show(ty: Type, place: int) -> str:
        nonlocal budget
        budget -= 1
        if budget < 0:
            return syntax.ELIDED
        if isinstance(ty, TypeVariable):
            return ty.name
        assert isinstance(ty, TypeApplication)
        name, arguments = ty.operator.name, ty.arguments
        if size := _finite_size(ty):
            return _digits(size)
        if name in _TYPE_INFIXES and len(arguments) == 2:
            symbol, precedence, left, right = _TYPE_INFIXES[name]
            text = show(arguments[0], left) + symbol + show(arguments[1], right)
            return _bracketed(text, place > precedence)
        return _bracketed(",".join([show(part, 0) for part in arguments]), bool(arguments)) + name

    return show(ty, 0)


def _finite_size(ty: Type) -> int | None:
    """The number that a type such as `((1)tybit0)tybit1` spells."""
    low, weight = 0, 1
    while isinstance(ty, TypeApplication):
        if ty.operator.name == "1" and not ty.arguments:
            return low + weight
        if ty.operator.name not in ("tybit0", "tybit1") or len(ty.arguments) != 1:
            break
        low, weight, ty = low + weight * (ty.operator.name == "tybit1"), 2 * weight, ty.arguments[0]
    return None


def _digits(number: int) -> str:
    return str(Decimal(number))  # str() refuses an integer of more than 4,300 digits.


def _bracketed(text: str, needed: bool) -> str:
    return f"({text})" if needed else text


class Printer:
    """If `explicit`, constants go by their own names and variables show their types."""

    def __init__(self, notation: Notation, explicit: bool = False) -> None:
        self._notation = replace(notation, aliases=[]) if explicit else notation
        self._explicit = explicit

    def term(self, term: Term) -> str:
        return self._together([term])[0]

    def sequent(self, sequent: Sequent, binder_names: Iterable[str] = ()) -> str:
        """`binder_names` renames the conclusion's bound variables, from left to right."""
        conclusion, *hypotheses = self._together([sequent[1], *sequent[0]], list(binder_names))
        return f"{', '.join(sorted(hypotheses))} |- {conclusion}".lstrip()

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, Substitution):
            texts = self._together([term for pair in operand.items() for term in pair])
        elif isinstance(operand, TypeSubstitution):
            texts = [show_type(ty) for pair in operand.items() for ty in pair]
        else:
            return f"`{self.term(operand)}`"
        pairs = zip(texts[::2], texts[1::2], strict=True)
        return "[" + "; ".join(f"{variable} := {by}" for variable, by in pairs) + "]"

    @any_depth
    def _together(self, terms: list[Term], first_names: Iterable[str] = ()) -> list[str]:
        namer = Namer(terms, MAX_NODES, self._explicit)
        trees = [namer.tree(term, () if at else first_names) for at, term in enumerate(terms)]
        return [self._show(tree, _TOP) for tree in trees]

    def _show(self, tree: Tree, place: int) -> str:
        if text := self._literal(tree):
            return text
        if text := self._open_ended(tree):
            return _bracketed(text, place != _TOP)
        if isinstance(tree, Name):
            return self._name(tree)
        assert isinstance(tree, Call)
        return self._operator(tree, place) or self._application(tree, place)

    def _joined(self, separator: str, trees: Iterable[Tree], place: int) -> str:
        return separator.join([self._show(tree, place) for tree in trees])

    def _symbol(self, tree: Tree) -> str:
        if not isinstance(tree, Name) or tree.needs_type:
            return ""
        return self._notation.symbol(tree.text, tree.type) if tree.is_constant else tree.text

    def _name(self, name: Name) -> str:
        notation, symbol = self._notation, self._symbol(name) or name.text
        special = symbol in notation.infixes or symbol in notation.binders + notation.prefixes
        text = _bracketed(symbol, special)
        return f"({text}:{show_type(name.type)})" if name.needs_type else text

    def _literal(self, tree: Tree) -> str | None:
        """The forms that never need brackets."""
        if (number := syntax.as_numeral(tree)) is not None:
            return _digits(number)
        if (items := syntax.as_chain(tree, "CONS", "NIL")) is not None:
            return _string(tree, items) or f"[{self._joined('; ', items, _TOP)}]"
        if (items := syntax.as_chain(tree, "INSERT", "EMPTY")) is not None:
            return "{" + self._joined(", ", items, _ELEMENT) + "}"
        if isinstance(tree, Name) and syntax.is_constant(tree, "UNIV"):
            return f"(:{show_type(domain_of(tree.type) or tree.type)})"
        if comprehension := syntax.as_comprehension(tree):
            element, variables, condition = comprehension
            parts = [self._show(element, _TOP), self._show(condition, _TOP)]
            shown, tested = syntax.variables_in(element), syntax.variables_in(condition)
            if set(variables) != (shown if len(shown) <= 1 or not tested else shown & tested):
                parts.insert(1, self._joined(",", variables, _ELEMENT))
            return "{" + " | ".join(parts) + "}"
        return _decimal(tree)

    def _open_ended(self, tree: Tree) -> str | None:
        """The forms that reach as far to the right as they can."""
        if syntax.as_abstraction(tree):
            return self._binder("\\", tree, None)
        if not isinstance(tree, Call):
            return None
        if let := syntax.as_let(tree):
            equals = self._notation.infixes["="].precedence
            bindings = [self._joined(" = ", binding, equals) for binding in let[0]]
            return f"let {' and '.join(bindings)} in {self._show(let[1], _TOP)}"
        if (parts := arguments_of(tree, "_MATCH", 2)) and (cases := syntax.as_clauses(parts[1])):
            return f"match {self._show(parts[0], _TOP)} with {self._clauses(cases)}"
        if (parts := arguments_of(tree, "_FUNCTION", 1)) and (cases := syntax.as_clauses(parts[0])):
            return f"function {self._clauses(cases)}"
        if parts := arguments_of(tree, "COND", 3):
            return "if {} then {} else {}".format(*[self._show(part, _TOP) for part in parts])
        symbol = self._symbol(tree.head)
        if symbol in self._notation.binders and self._bound_by(symbol, tree):
            return self._binder(symbol, tree, symbol)
        return None

    def _bound_by(self, binder: str | None, tree: Tree) -> tuple[Tree, Tree] | None:
        if binder is None:
            return syntax.as_abstraction(tree)
        if (
            isinstance(tree, Call)
            and len(tree.arguments) == 1
            and self._symbol(tree.head) == binder
        ):
            return syntax.as_abstraction(tree.arguments[0])
        return None

    def _binder(self, symbol: str, tree: Tree, binder: str | None) -> str:
        patterns = []
        while abstraction := self._bound_by(binder, tree):
            pattern, tree = abstraction
            if self._explicit and isinstance(pattern, Name):
                pattern = replace(pattern, needs_type=True)
            patterns.append(_bracketed(self._show(pattern, _TOP), not isinstance(pattern, Name)))
        return f"{symbol}{_gap_after(symbol)}{' '.join(patterns)}. {self._show(tree, _TOP)}"

    def _clauses(self, clauses: list[list[Tree]]) -> str:
        return " | ".join(
            [
                f"{self._joined(' when ', clause[:-1], 1)} -> {self._show(clause[-1], 1)}"
                for clause in clauses
            ]
        )

    def _operator(self, call: Call, place: int) -> str | None:
        symbol = self._symbol(call.head)
        if symbol in self._notation.prefixes and len(call.arguments) == 1:
            operand = call.arguments[0]
            gap = _gap_after(symbol)
            if isinstance(operand, Call) and len(operand.arguments) == 1:
                doubled = symbol in ("--", "~") and self._symbol(operand.head) == symbol
                gap = " " if doubled or (symbol == "--" and _is_number_sign(operand.head)) else gap
            return _bracketed(symbol + gap + self._show(operand, _FUNCTION), place == _ARGUMENT)
        if symbol in self._notation.infixes and len(call.arguments) == 2:
            precedence, to_the_right = self._notation.infixes[symbol]
            operands: list[Tree] = []
            rest: Tree = call
            while (
                isinstance(rest, Call)
                and len(rest.arguments) == 2
                and self._symbol(rest.head) == symbol
            ):
                operands.append(rest.arguments[not to_the_right])
                rest = rest.arguments[to_the_right]
            operands = [*operands, rest] if to_the_right else [rest, *reversed(operands)]
            separator = symbol if symbol in _UNSPACED else f" {symbol} "
            return _bracketed(self._joined(separator, operands, precedence), precedence <= place)
        return None

    def _application(self, call: Call, place: int) -> str:
        """The longest start of the call that has a notation of its own, then the rest."""
        text, used = None, 0
        for count in range(min(len(call.arguments) - 1, 3), 0, -1):
            start = Call(call.head, call.arguments[:count])
            if text := self._literal(start) or self._operator(start, _FUNCTION):
                used = count
                break
            if text := self._open_ended(start):
                text, used = f"({text})", count
                break
        gap = "" if not used and _is_number_sign(call.head) else " "
        text = text or self._show(call.head, _FUNCTION)
        text += gap + self._joined(" ", call.arguments[used:], _ARGUMENT)
        return _bracketed(text, place == _ARGUMENT)


def _gap_after(symbol: str) -> str:
    return " " if symbol[:1].isalnum() or symbol[:1] in ("_", "'") else ""


def _is_number_sign(head: Name | Lambda) -> bool:
    return any(syntax.is_constant(head, name) for name in _NUMBER_SIGNS)


def _string(tree: Tree, items: list[Tree]) -> str | None:
    if isinstance(tree, Name):
        return '""' if show_type(tree.type) == "(char)list" else None
    codes = [code for code in map(syntax.as_character, items) if code is not None]
    if len(codes) < len(items):
        return None
    plain = range(32, 127)
    text = [_ESCAPES.get(code, chr(code) if code in plain else f"\\{code:03}") for code in codes]
    return '"' + "".join(text) + '"'


def _decimal(tree: Tree) -> str | None:
    match [syntax.as_numeral(part) for part in arguments_of(tree, "DECIMAL", 2)]:
        case [int(numerator), int(denominator)] if _digits(denominator).rstrip("0") == "1":
            whole, fraction = divmod(numerator, denominator)
            return f"#{_digits(whole)}.{_digits(denominator + fraction)[1:]}".rstrip(".")
    return None
