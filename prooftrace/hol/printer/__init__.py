"""Prints types, terms and theorems in HOL Light's notation, each on one line.

A term first becomes a tree with named variables (syntax.py), which is then written as text.
"""

from collections.abc import Container, Iterable
from dataclasses import replace

from prooftrace.hol.kernel import Sequent
from prooftrace.hol.limits import any_depth
from prooftrace.hol.notation import Notation
from prooftrace.hol.printer import syntax
from prooftrace.hol.printer.annotations import Annotations
from prooftrace.hol.printer.syntax import ELIDED, Call, Lambda, Name, Namer, Tree, arguments_of
from prooftrace.hol.printer.type_printer import bracketed, digits, show_type
from prooftrace.hol.steps import Operand, Substitution, TypeSubstitution
from prooftrace.hol.terms import Term
from prooftrace.hol.tokens import run_together
from prooftrace.hol.types import Type, domain_of

__all__ = ["MAX_CHARACTERS", "MAX_NODES", "Printer", "exact_text", "show_type", "sorted_sequent"]

MAX_NODES = 50_000
"""Past this many nodes the rest of a term is printed as `...`. Sharing can hide a vast term."""
MAX_CHARACTERS = 300_000
"""The rest is also `...` past this many characters of names and types."""

# Precedences. A form is bracketed when its context binds at least as tightly as it does.
_TOP = 0
_OPEN_ENDED = 1  # a binder, let, match or conditional
_ELEMENT = 14  # of a set, between commas
_FUNCTION = 999
_ARGUMENT = 1000
_ATOM = 1001

_MOST_NOTATED_ARGUMENTS = 3  # A conditional has them.
_PRINTABLE_ASCII = range(32, 127)

Form = tuple[str, int]
"""A text with no brackets around it, and how tightly it binds."""

_UNSPACED = (",", "..", "$")
_NUMBER_SIGNS = ("real_of_num", "int_of_num")
_ESCAPES = {8: r"\b", 9: r"\t", 10: r"\n", 13: r"\r", 34: r"\"", 92: r"\\"}


class Printer:
    """Prints terms, sequents and the operands of rules.

    If `explicit`, constants go by their own names and variables show their types.
    """

    def __init__(self, notation: Notation, explicit: bool = False) -> None:
        self._notation = replace(notation, aliases=[]) if explicit else notation
        self._explicit = explicit

    def term(self, term: Term, binder_names: Iterable[str] = ()) -> str:
        return self._together([term], list(binder_names))[0]

    def sequent(self, sequent: Sequent, binder_names: Iterable[str] = ()) -> str:
        """Print `hypotheses |- conclusion`.

        `binder_names` renames the conclusion's bound variables, from left to right.
        """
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
        """Print terms so that no two variables look alike. `first_names` are for the first."""
        namer = Namer(terms, self._notation, MAX_NODES, type_all_free=self._explicit)
        trees = [
            namer.tree(term, first_names if index == 0 else ()) for index, term in enumerate(terms)
        ]
        writer = _TreeWriter(self._notation, types_binders=self._explicit)
        return [writer.show(tree, _TOP) for tree in trees]


def exact_text(
    term: Term,
    notation: Notation,
    constants: Container[str],
    binder_names: Iterable[str] = (),
    concise: bool = False,
) -> str:
    """Print a term with the types and spaces that a parser needs to read it back.

    No bound variable gets the name of one of the `constants`. A `concise` text takes longer to
    make. It has as few types as will do, written as people write them, as in `!l:A list. P l`.
    """
    names = list(binder_names)

    @any_depth
    def write() -> str:
        tree = Namer([term], notation, MAX_NODES, reserved=constants).tree(term, names)
        annotations = Annotations(tree, notation)
        text = _TreeWriter(notation, annotations=annotations).show(tree, _TOP)
        if not concise:
            return text
        fewest = Annotations(tree, notation)
        fewest.choose_among(list(annotations.variables))  # Some notations hide a variable.
        return _TreeWriter(notation, annotations=fewest, concise=True).show(tree, _TOP, alone=True)

    return write()


class _TreeWriter:
    """Writes trees as text. It keeps state, so each tree is written once, from left to right."""

    def __init__(
        self,
        notation: Notation,
        types_binders: bool = False,
        annotations: Annotations | None = None,
        concise: bool = False,
    ) -> None:
        self._concise = concise
        self._notation = notation
        self._types_binders = types_binders
        self._annotations = annotations
        self._room = MAX_CHARACTERS

    def show(self, tree: Tree, context: int, typed: bool = False, alone: bool = False) -> str:
        """Write a tree in a context of this precedence, and with its type if `typed`.

        If it stands `alone`, a concise text has no brackets around it and its type.
        """
        text, strength = self._form(tree)
        if not isinstance(tree, Lambda):
            typed |= isinstance(tree, Name) and tree.needs_type
            if (self._annotations and self._annotations.needs_type(tree)) or typed:
                start = self._glued(bracketed(text, strength < _ARGUMENT), ":")
                text = self._glued(start, self._type(tree.type))
                return bracketed(text, not (alone and self._concise))
        return bracketed(text, strength <= context)

    def _form(self, tree: Tree) -> Form:
        if isinstance(tree, Call):
            return self._notated(tree) or self._application(tree)
        return self._notated(tree) or (self._name(tree), _ATOM)

    def _notated(self, tree: Tree) -> Form | None:
        """Write a tree that has a notation of its own, or return None."""
        if text := self._literal(tree):
            return text, _ATOM
        if text := self._open_ended(tree):
            return text, _OPEN_ENDED
        return self._operator(tree) if isinstance(tree, Call) else None

    def _joined(self, separator: str, trees: Iterable[Tree], context: int) -> str:
        return separator.join([self.show(tree, context) for tree in trees])

    def _glued(self, *parts: str) -> str:
        """Join texts. HOL Light lets symbols run together, as in `--#1.5`; exact texts do not."""
        if self._annotations is None:
            return "".join(parts)
        pairs = zip(("", *parts), parts, strict=False)
        return "".join(
            [f" {right}" if run_together(left, right) else right for left, right in pairs]
        )

    def _spend(self, text: str) -> str:
        """Count the text against MAX_CHARACTERS, and elide it once they are used up."""
        self._room -= len(text)
        return text if self._room >= 0 else ELIDED

    def _type(self, ty: Type) -> str:
        return self._spend(show_type(ty, self._concise)) if self._room >= 0 else ELIDED

    def _name(self, name: Tree) -> str:
        assert isinstance(name, Name)
        notation = self._notation
        text = name.text
        special = text in notation.infixes or text in notation.binders or text in notation.prefixes
        return bracketed(self._spend(text), special or text == "#")

    def _literal(self, tree: Tree) -> str | None:
        """Write a form that never needs brackets, or return None."""
        if (number := syntax.as_numeral(tree)) is not None:
            return digits(number)
        if (items := syntax.as_chain(tree, "CONS", "NIL")) is not None:
            return _string(tree, items) or f"[{self._joined('; ', items, _TOP)}]"
        if (items := syntax.as_chain(tree, "INSERT", "EMPTY")) is not None:
            return "{" + self._joined(", ", items, _ELEMENT) + "}"
        if isinstance(tree, Name) and syntax.is_constant(tree, "UNIV"):
            return f"({self._glued(':', self._type(domain_of(tree.type) or tree.type))})"
        if comprehension := syntax.as_comprehension(tree):
            element, variables, condition = comprehension
            # The clauses of a match would run on past the bar.
            parts = [self.show(element, _OPEN_ENDED if self._annotations else _TOP)]
            if variables:
                parts.append(",".join(map(self._name, variables)))
            return "{" + " | ".join([*parts, self.show(condition, _TOP)]) + "}"
        return _decimal(tree)

    def _open_ended(self, tree: Tree) -> str | None:
        """Write a form that reaches as far to the right as it can, or return None."""
        if syntax.as_abstraction(tree):
            return self._binder("\\", tree, None)
        if not isinstance(tree, Call):
            return None
        if (let := syntax.as_let(tree)) and "=" in self._notation.infixes:
            bindings, body = let
            equals = self._notation.infixes["="].precedence
            equations = [self._joined(" = ", binding, equals) for binding in bindings]
            return f"let {' and '.join(equations)} in {self.show(body, _TOP)}"
        if (parts := arguments_of(tree, "_MATCH", 2)) and (cases := syntax.as_clauses(parts[1])):
            return f"match {self.show(parts[0], _TOP)} with {self._clauses(cases)}"
        if (parts := arguments_of(tree, "_FUNCTION", 1)) and (cases := syntax.as_clauses(parts[0])):
            return f"function {self._clauses(cases)}"
        if parts := arguments_of(tree, "COND", 3):
            test, then, otherwise = [self.show(part, _TOP) for part in parts]
            return f"if {test} then {then} else {otherwise}"
        symbol = _symbol(tree.head)
        if symbol in self._notation.binders and _bound_by(symbol, tree):
            return self._binder(self._spend(symbol), tree, symbol)
        return None

    def _binder(self, symbol: str, tree: Tree, binder: str | None) -> str:
        patterns: list[str] = []
        while abstraction := _bound_by(binder, tree):
            pattern, tree = abstraction
            is_name = isinstance(pattern, Name)
            alone = is_name and not patterns and not _bound_by(binder, tree)
            text = self.show(pattern, _TOP, typed=is_name and self._types_binders, alone=alone)
            patterns.append(bracketed(text, not is_name))
        start = self._glued(symbol + _gap_after(symbol), " ".join(patterns), ". ")
        return start + self.show(tree, _TOP)

    def _clauses(self, clauses: list[list[Tree]]) -> str:
        return " | ".join(
            [
                f"{self._joined(' when ', tests, _OPEN_ENDED)} -> {self.show(result, _OPEN_ENDED)}"
                for *tests, result in clauses
            ]
        )

    def _operator(self, call: Call) -> Form | None:
        symbol = _symbol(call.head)
        if symbol in self._notation.prefixes and len(call.arguments) == 1:
            return self._prefix(symbol, call.arguments[0])
        if symbol in self._notation.infixes and len(call.arguments) == 2:
            return self._infix(symbol, call)
        return None

    def _prefix(self, symbol: str, operand: Tree) -> Form:
        gap = _gap_after(symbol)
        if isinstance(operand, Call) and len(operand.arguments) == 1:
            is_doubled = symbol in ("--", "~") and _symbol(operand.head) == symbol
            if is_doubled or (symbol == "--" and _is_number_sign(operand.head)):
                gap = " "
        return self._glued(self._spend(symbol) + gap, self.show(operand, _FUNCTION)), _ARGUMENT

    def _infix(self, symbol: str, call: Call) -> Form:
        precedence, to_the_right = self._notation.infixes[symbol]
        first, *others = _infix_operands(symbol, call, to_the_right)
        strength = min(max(precedence, _OPEN_ENDED), _FUNCTION)
        separator = symbol if symbol in _UNSPACED else f" {symbol} "
        parts = [self.show(first, strength)]
        for operand in others:
            parts += self._spend(separator), self.show(operand, strength)
        return self._glued(*parts), strength

    def _application(self, call: Call) -> Form:
        start, used = self._function(call)
        arguments = self._joined(" ", call.arguments[used:], _ARGUMENT)
        return self._glued(start, arguments), _ARGUMENT

    def _function(self, call: Call) -> tuple[str, int]:
        """Write the longest start of a call that has a notation of its own, or else its head.

        Returns that text, with the gap after it, and how many arguments it has used.
        """
        head = call.head
        for used in range(min(len(call.arguments) - 1, _MOST_NOTATED_ARGUMENTS), 0, -1):
            if form := self._notated(Call(head, call.arguments[:used], call.type)):
                text, strength = form
                return bracketed(text, strength < _ATOM) + " ", used
        # A constant's type is better told by its arguments and result.
        is_constant = isinstance(head, Name) and head.constant
        text = self._form(head)[0] if is_constant else self.show(head, _FUNCTION)
        is_sign = _is_number_sign(head) and not _symbol(head)[-1:].isalnum()  # as in &1
        return (text if is_sign else text + " "), 0


def _infix_operands(symbol: str, call: Call, to_the_right: bool) -> list[Tree]:
    """Flatten a chain such as `a + b + c` into its operands, from left to right."""
    operands: list[Tree] = []
    rest: Tree = call
    while isinstance(rest, Call) and len(rest.arguments) == 2 and _symbol(rest.head) == symbol:
        left, right = rest.arguments
        operands.append(left if to_the_right else right)
        rest = right if to_the_right else left
    return [*operands, rest] if to_the_right else [rest, *reversed(operands)]


def _symbol(tree: Tree) -> str:
    return tree.text if isinstance(tree, Name) and not tree.needs_type else ""


def _bound_by(binder: str | None, tree: Tree) -> tuple[Tree, Tree] | None:
    """Return the pattern and the body under this binder, where None means a plain lambda."""
    if binder is None:
        return syntax.as_abstraction(tree)
    if isinstance(tree, Call) and len(tree.arguments) == 1 and _symbol(tree.head) == binder:
        return syntax.as_abstraction(tree.arguments[0])
    return None


def _gap_after(symbol: str) -> str:
    return " " if symbol[:1].isalnum() or symbol[:1] in ("_", "'") else ""


def _is_number_sign(head: Name | Lambda) -> bool:
    return any(syntax.is_constant(head, name) for name in _NUMBER_SIGNS)


def _string(tree: Tree, items: list[Tree]) -> str | None:
    """Write a list of characters as a string literal. Return None for any other list."""
    if isinstance(tree, Name):
        return '""' if tree.type.depth == 2 and show_type(tree.type) == "(char)list" else None
    codes = [code for code in map(syntax.as_character, items) if code is not None]
    if len(codes) < len(items):
        return None
    return '"' + "".join(map(_character, codes)) + '"'


def _character(code: int) -> str:
    return _ESCAPES.get(code, chr(code) if code in _PRINTABLE_ASCII else f"\\{code:03}")


def _is_power_of_ten(number: int) -> bool:
    return digits(number).rstrip("0") == "1"


def _decimal(tree: Tree) -> str | None:
    match [syntax.as_numeral(part) for part in arguments_of(tree, "DECIMAL", 2)]:
        case [int(numerator), int(denominator)] if _is_power_of_ten(denominator):
            whole, fraction = divmod(numerator, denominator)
            padded = digits(denominator + fraction)[1:]  # This keeps its leading zeros.
            return f"#{digits(whole)}.{padded}".rstrip(".")
    return None


def sorted_sequent(sequent: Sequent) -> tuple[tuple[Term, ...], Term]:
    """Sort the hypotheses. A set's order varies from run to run, and a written file must not."""
    hypotheses, conclusion = sequent
    if len(hypotheses) < 2:
        return tuple(hypotheses), conclusion
    return tuple(sorted(hypotheses, key=Printer(Notation(), explicit=True).term)), conclusion
