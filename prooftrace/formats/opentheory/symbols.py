"""An article's constants and type operators: those that it defines, and the external ones.

Two of them may share a name and still differ. In the theory, the later one is NAME~2, NAME~3...
"""

from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from prooftrace.formats.library import Library
from prooftrace.hol.kernel import Theory
from prooftrace.hol.limits import LogicError
from prooftrace.hol.notation import Alias, Infix, Notation
from prooftrace.hol.terms import EQUALS, Comb, Constant, Term, type_variables_in
from prooftrace.hol.types import BOOL, FUN, Type, TypeOperator, mk_fun, mk_type, mk_vartype

_ANY = mk_vartype("A")
# The precedences of the infixes that group to the right, and of those that group to the left.
_TO_THE_RIGHT = {
    "<=>": 2,
    "==>": 4,
    "\\/": 6,
    "/\\": 8,
    **dict.fromkeys(["=", "<", "<=", ">", ">="], 12),
    ",": 14,
    "+": 16,
    "*": 20,
    "o": 26,
}
_TO_THE_LEFT = {"-": 18, "/": 22, "div": 22, "mod": 22}
_INFIXES = {
    symbol: Infix(precedence, to_the_right=symbol in _TO_THE_RIGHT)
    for symbol, precedence in (_TO_THE_RIGHT | _TO_THE_LEFT).items()
}
_BINDERS = ("!", "?", "?!", "select", "minimal")


class Operator(NamedTuple):
    """An article's type operator, which is external unless it is `defined`.

    `order` takes the article's arguments to the kernel's, which are sorted by name.
    """

    name: str
    defined: TypeOperator | None = None
    order: tuple[int, ...] = ()


class DefinedType(NamedTuple):
    """What a type definition makes. `there` and `back` are the positions of its two theorems."""

    operator: Operator
    to_new: Constant
    to_old: Constant
    there: int
    back: int


class Symbols:
    """Declares an article's symbols. The format has a repeated definition give the same ones."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._theory = library.theory
        self._external_constants = {"=": EQUALS}
        self._external_types = {"bool": BOOL.operator, "->": FUN}
        self._constants: dict[tuple[str, Term], tuple[Constant, int]] = {}
        self._types: dict[tuple[object, ...], DefinedType] = {}
        self._repeats: Counter[str] = Counter()
        self.latest_constants: dict[str, Constant] = {}
        self.latest_operators: dict[str, Operator] = {}

    def external_constant(self, name: str) -> Constant:
        """Return an external constant. No use tells its most general type, so it may have any."""
        if name not in self._external_constants:
            unused = self._unused(name, self._theory.constants)
            generic = mk_fun(mk_fun(_ANY, BOOL), _ANY) if name == "select" else _ANY
            self._library.declare("constant", [unused], generic)
            self._external_constants[name] = self._theory.constants[unused]
        return self._external_constants[name]

    def apply(self, operator: Operator, arguments: Sequence[Type]) -> Type:
        """Apply a type operator. An external one keeps the arity of its first use."""
        if operator.defined is not None:
            if len(arguments) == len(operator.order):
                arguments = [arguments[index] for index in operator.order]
            return mk_type(operator.defined, *arguments)
        if operator.name not in self._external_types:
            unused = self._unused(operator.name, self._theory.types)
            self._library.declare("type", [unused], len(arguments))
            self._external_types[operator.name] = self._theory.types[unused]
        return mk_type(self._external_types[operator.name], *arguments)

    def define_constant(self, name: str, value: Term) -> tuple[Constant, int]:
        """Return the constant, and the position of its definition."""
        if (name, value) not in self._constants:
            unused = self._unused(name, self._theory.constants)
            self._library.declare("definition", [unused], value)
            self._constants[name, value] = (
                self._theory.constants[unused],
                self._library.record_given(),
            )
        self.latest_constants[name] = self._constants[name, value][0]
        return self._constants[name, value]

    def define_type(self, names: list[str], parameters: list[str], inhabited: int) -> DefinedType:
        """Define a type. `names` are the type's and those of its two constants.

        What defines a type is its predicate, whichever term shows that it is inhabited.
        """
        hypotheses, witness = self._library.theorems[inhabited]
        if hypotheses or type(witness) is not Comb:
            raise LogicError("the theorem is not of the form |- P t")
        needed = sorted(variable.name for variable in type_variables_in(witness.function))
        if sorted(parameters) != needed:
            raise LogicError(f"the type's parameters must be these, once each: {needed}")
        key = (*names, *parameters, witness.function)
        if key not in self._types:
            constants = self._theory.constants
            unused = [self._unused(names[0], self._theory.types)]
            unused += [self._unused(name, constants) for name in names[1:]]
            self._library.declare("type_definition", unused, inhabited)
            order = tuple(sorted(range(len(parameters)), key=parameters.__getitem__))
            operator = Operator(names[0], self._theory.types[unused[0]], order)
            there = self._library.record_given(back=2)
            back = self._library.record_given(back=1)
            to_new = constants[unused[1]]
            to_old = constants[unused[2]]
            self._types[key] = DefinedType(operator, to_new, to_old, there, back)
        made = self._types[key]
        self.latest_operators[names[0]] = made.operator
        self.latest_constants.update(zip(names[1:], (made.to_new, made.to_old), strict=True))
        return made

    def _unused(self, name: str, taken: Container[str]) -> str:
        unused = name
        while unused in taken:
            self._repeats[name] += 1
            unused = f"{name}~{self._repeats[name] + 1}"
        return unused


def usual_notation(theory: Theory) -> Notation:
    """Make a notation, as articles have none. It drops namespaces where that is unambiguous."""
    notation = Notation(aliases=[Alias("<=>", "=", mk_fun(BOOL, mk_fun(BOOL, BOOL)))])
    notation.infixes["<=>"] = _INFIXES["<=>"]
    endings = {name: name.rpartition(".")[2] or name for name in theory.constants}
    uses = Counter(["<=>", *endings.values()])
    for name, ending in endings.items():
        spellings = [name]
        if uses[ending] == 1 and ending != name:
            notation.aliases.append(Alias(ending, name, theory.constants[name].generic_type))
            spellings.append(ending)
        if ending in _INFIXES:
            notation.infixes |= dict.fromkeys(spellings, _INFIXES[ending])
        elif ending in _BINDERS:
            notation.binders += spellings
        elif ending == "~":
            notation.prefixes += spellings
    return notation
