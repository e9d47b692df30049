"""Syntax trees for printing, in which every variable has a name.

Each `as_` function takes one of HOL Light's derived forms apart, and returns None for other trees.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from prooftrace.hol.notation import Notation
from prooftrace.hol.terms import (
    Abs,
    Bound,
    Comb,
    Const,
    Constant,
    Term,
    Var,
    free_variables,
    subterms,
)
from prooftrace.hol.tokens import is_name
from prooftrace.hol.types import Type

ELIDED = "..."

_MAX_SEARCHED = 1_000
"""No larger part is searched for its variables, since doing so at each level would be quadratic."""


@dataclass(eq=False, slots=True)
class Name:
    """A variable, or a constant's symbol. All occurrences of a variable are the same object."""

    text: str
    type: Type
    constant: Constant | None = None
    needs_type: bool = False
    uses: int = 0  # of a bound variable


@dataclass(eq=False, slots=True)
class Call:
    """A head applied to all its arguments.

    `end` is the last argument, or that argument's own `end` if it calls the same constant. So the
    end of a chain such as `CONS a (CONS b NIL)` is known without walking it.
    """

    head: "Name | Lambda"
    arguments: "list[Tree]"
    type: Type
    end: "Tree" = field(init=False)

    def __post_init__(self) -> None:
        self.end = last = self.arguments[-1]
        link = self.head.constant if isinstance(self.head, Name) else None
        if link and isinstance(last, Call) and arguments_of(last, link.name, len(self.arguments)):
            self.end = last.end


@dataclass(eq=False, slots=True)
class Lambda:
    """An abstraction over a named variable."""

    variable: Name
    body: "Tree"


Tree = Name | Call | Lambda


class Namer:
    """Names the variables of terms that are shown together, so that no two can be confused.

    A free variable that shares its name with another is marked as needing its type. A bound one
    gets primes if its name would hide another. With `reserved`, it also gets a name that is none of
    those and that the parser can read. After `budget` nodes the rest is elided.
    """

    def __init__(
        self,
        terms: Sequence[Term],
        notation: Notation,
        budget: int,
        type_all_free: bool = False,
        reserved: Container[str] | None = None,
    ) -> None:
        variables = free_variables(*terms)
        self._symbols: dict[Term, str] = {
            term: notation.symbol(term.constant.name, term.type)
            for term in subterms(*terms)
            if type(term) is Const
        }
        self._budget = budget
        self._reserved = reserved
        self._taken = Counter([*set(self._symbols.values()), *(free.name for free in variables)])
        self._free = {
            free: Name(free.name, free.type, needs_type=type_all_free or self._taken[free.name] > 1)
            for free in variables
        }
        self._bound: list[Name] = []

    def tree(self, term: Term, binder_names: Iterable[str] = ()) -> Tree:
        return self._tree(term, iter(binder_names))

    def _tree(self, term: Term, names: Iterator[str]) -> Tree:
        self._budget -= 1
        if self._budget < 0:
            return Name(ELIDED, term.type)
        if type(term) is Var:
            return self._free[term]
        if type(term) is Const:
            return Name(self._symbols[term], term.type, term.constant)
        if type(term) is Bound:
            if term.index >= len(self._bound):
                return Name(f"#{term.index - len(self._bound)}", term.type)
            self._bound[-1 - term.index].uses += 1
            return self._bound[-1 - term.index]
        if type(term) is Abs:
            self._bound.append(Name(self._unclashing(next(names, term.name), term), term.domain))
            body = self._tree(term.body, names)
            return Lambda(self._bound.pop(), body)
        ty = term.type
        arguments = []
        while type(term) is Comb:
            arguments.append(term.argument)
            term = term.function
        head = self._tree(term, names)
        assert not isinstance(head, Call)
        return Call(head, [self._tree(argument, names) for argument in reversed(arguments)], ty)

    def _unclashing(self, wanted: str, abstraction: Abs) -> str:
        """Return a name for the bound variable that hides no name in the abstraction's body."""
        depth = len(self._bound)
        hidden = {self._bound[-1 - index].text for index, _ in abstraction.loose if index < depth}
        if self._reserved is not None and not is_name(wanted):
            wanted = "v"
        while (
            wanted in hidden
            or wanted in (self._reserved or ())
            or (wanted in self._taken and self._may_mention(abstraction, wanted))
        ):
            wanted += "'"
            if self._reserved is not None and not is_name(wanted):
                wanted = "v"
        return wanted

    def _may_mention(self, term: Term, name: str) -> bool:
        return term.size > _MAX_SEARCHED or any(
            part.name == name if type(part) is Var else self._symbols.get(part) == name
            for part in subterms(term)
        )


def arguments_of(tree: Tree, constant: str, count: int) -> list[Tree]:
    """Return the arguments if the tree is that constant applied to that many, or else []."""
    if isinstance(tree, Call) and len(tree.arguments) == count and is_constant(tree.head, constant):
        return tree.arguments
    return []


def is_constant(tree: Tree, name: str) -> bool:
    return isinstance(tree, Name) and tree.constant is not None and tree.constant.name == name


def _variables_in(tree: Tree) -> list[Name] | None:
    """Return the free variables in the order that a pattern binds them; None for a large tree."""
    used: dict[Name, None] = {}
    bound = set()
    stack = [tree]
    for _ in range(_MAX_SEARCHED):
        part = stack.pop()
        if isinstance(part, Call):
            stack += [part.head, *part.arguments]
        elif isinstance(part, Lambda):
            bound.add(part.variable)
            stack.append(part.body)
        elif part.constant is None:
            used.setdefault(part)
        if not stack:
            return [variable for variable in reversed(used) if variable not in bound]
    return None


def as_numeral(tree: Tree) -> int | None:
    """Return a numeral's value. With a leading zero bit it is not the term that digits spell."""
    if not (inner := arguments_of(tree, "NUMERAL", 1)):
        return None
    bits = []  # the lowest first
    rest = inner[0]
    while not is_constant(rest, "_0"):
        if inner := arguments_of(rest, "BIT0", 1):
            bits.append("0")
        elif inner := arguments_of(rest, "BIT1", 1):
            bits.append("1")
        else:
            return None
        rest = inner[0]
    if not bits:
        return 0
    return None if bits[-1] == "0" else int("".join(reversed(bits)), 2)


def as_chain(tree: Tree, link: str, end: str) -> list[Tree] | None:
    """Return the items of a list (CONS, NIL) or of an enumerated set (INSERT, EMPTY)."""
    if isinstance(tree, Call) and not is_constant(tree.end, end):
        return None
    items = []
    while pair := arguments_of(tree, link, 2):
        items.append(pair[0])
        tree = pair[1]
    return items if is_constant(tree, end) else None


def as_character(tree: Tree) -> int | None:
    bits = arguments_of(tree, "ASCII", 8)
    if not bits or not all(is_constant(bit, "T") or is_constant(bit, "F") for bit in bits):
        return None
    return sum(is_constant(bit, "T") << shift for shift, bit in enumerate(reversed(bits)))


def _strip_quantifier(tree: Tree, quantifier: str) -> tuple[list[Name], Tree]:
    variables = []
    while (inner := arguments_of(tree, quantifier, 1)) and isinstance(inner[0], Lambda):
        variables.append(inner[0].variable)
        tree = inner[0].body
    return variables, tree


def as_abstraction(tree: Tree) -> tuple[Tree, Tree] | None:
    r"""Return the pattern and body of `\x. t`, or of a generalized one such as `\(x,y). t`."""
    if isinstance(tree, Lambda):
        return tree.variable, tree.body
    if function := _hidden_binder(tree, "GABS"):
        variables, body = _strip_quantifier(function.body, "!")
        match arguments_of(body, "GEQ", 2):
            case [Call(head=function.variable, arguments=[pattern]), result]:
                is_word = isinstance(pattern, Name)  # That would read as a plain abstraction.
                if not is_word and _variables_in(pattern) == variables:
                    return pattern, result
    return None


def _hidden_binder(tree: Tree, constant: str) -> Lambda | None:
    """Return the constant's argument, if that binds a variable which is used once and unwritten."""
    match arguments_of(tree, constant, 1):
        case [Lambda(variable=Name(uses=1)) as function]:
            return function
    return None


def as_comprehension(tree: Tree) -> tuple[Tree, list[Name] | None, Tree] | None:
    """Return the parts of `{element | variables | condition}`, with None for implied variables."""
    if not (function := _hidden_binder(tree, "GSPEC")):
        return None
    variables, body = _strip_quantifier(function.body, "?")
    parts = arguments_of(body, "SETSPEC", 3)
    if not parts or parts[0] is not function.variable:
        return None
    _, condition, element = parts
    if _implied_variables(element, condition) == variables:
        return element, None, condition
    # The list can give no type to a variable that is not used.
    listed = variables and all(variable.uses for variable in variables)
    return (element, variables, condition) if listed else None


def _implied_variables(element: Tree, condition: Tree) -> list[Name] | None:
    """Return the variables that `{element | condition}` binds, or None if a part is too large."""
    variables = _variables_in(element)
    if variables is None or len(variables) <= 1:
        return variables
    tested = _variables_in(condition)
    if tested is None:
        return None
    return [variable for variable in variables if variable in tested] if tested else variables


def as_let(tree: Tree) -> tuple[list[tuple[Tree, Tree]], Tree] | None:
    """Return a let's bindings, each a pattern and a value, and its body."""
    if not (isinstance(tree, Call) and is_constant(tree.head, "LET")):
        return None
    body, *values = tree.arguments
    bindings = []
    for value in values:
        if not (abstraction := as_abstraction(body)):
            return None
        bindings.append((abstraction[0], value))
        body = abstraction[1]
    end = arguments_of(body, "LET_END", 1)
    return (bindings, end[0]) if bindings and end else None


def as_clauses(tree: Tree) -> list[list[Tree]] | None:
    """Return the clauses of a match, each as [pattern, result] or [pattern, guard, result]."""
    alternatives = []
    while pair := arguments_of(tree, "_SEQPATTERN", 2):
        alternatives.append(pair[0])
        tree = pair[1]
    clauses = []
    for clause in [*alternatives, tree]:
        if not (isinstance(clause, Lambda) and isinstance(clause.body, Lambda)):
            return None
        variables, body = _strip_quantifier(clause.body.body, "?")
        parts = arguments_of(body, "_UNGUARDED_PATTERN", 2)
        parts = parts or arguments_of(body, "_GUARDED_PATTERN", 3)
        if not parts:
            return None
        pattern = arguments_of(parts[0], "GEQ", 2)
        result = arguments_of(parts[-1], "GEQ", 2)
        hidden = [clause.variable, clause.body.variable]
        if pattern[1:] + result[1:] != hidden or any(variable.uses > 1 for variable in hidden):
            return None
        if _variables_in(pattern[0]) != variables:
            return None
        clauses.append([pattern[0], *parts[1:-1], result[0]])
    return clauses
