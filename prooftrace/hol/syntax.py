"""Terms as they are written: every variable has a name, and derived forms can be taken apart."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from prooftrace.hol.terms import Abs, Bound, Comb, Const, Term, Var, free_variables, subterms
from prooftrace.hol.types import Type


@dataclass(eq=False, slots=True)
class Name:
    """A constant or a variable. All occurrences of a variable are the same object."""

    text: str
    type: Type
    is_constant: bool = False
    needs_type: bool = False


@dataclass(eq=False, slots=True)
class Call:
    head: "Name | Lambda"
    arguments: "list[Tree]"


@dataclass(eq=False, slots=True)
class Lambda:
    variable: Name
    body: "Tree"


Tree = Name | Call | Lambda

ELIDED = "..."


class Namer:
    """Names the variables of terms that are shown together, so that no two can be confused.

    A free variable that shares its name with another is marked as needing its type. A bound one
    gets primes if its name would hide another. After `budget` nodes the rest is elided.
    """

    def __init__(self, terms: Sequence[Term], budget: int, type_all_free: bool = False) -> None:
        variables = free_variables(*terms)
        constants = {term.constant.name for term in subterms(*terms) if type(term) is Const}
        self._budget = budget
        self._taken = Counter([*constants, *(variable.name for variable in variables)])
        self._free = {
            free: Name(free.name, free.type, needs_type=type_all_free or self._taken[free.name] > 1)
            for free in variables
        }
        self._bound: list[Name] = []
        self._mentioned: dict[tuple[Term, str], bool] = {}

    def tree(self, term: Term, binder_names: Iterable[str] = ()) -> Tree:
        return self._tree(term, iter(binder_names))

    def _tree(self, term: Term, names: Iterator[str]) -> Tree:
        self._budget -= 1
        if self._budget < 0:
            return Name(ELIDED, term.type)
        if type(term) is Var:
            return self._free[term]
        if type(term) is Const:
            return Name(term.constant.name, term.type, is_constant=True)
        if type(term) is Bound:
            if term.index < len(self._bound):
                return self._bound[-1 - term.index]
            return Name(f"#{term.index - len(self._bound)}", term.type)
        if type(term) is Abs:
            self._bound.append(Name(self._unclashing(next(names, term.name), term), term.domain))
            body = self._tree(term.body, names)
            return Lambda(self._bound.pop(), body)
        arguments = []
        while type(term) is Comb:
            arguments.append(term.argument)
            term = term.function
        head = self._tree(term, names)
        assert not isinstance(head, Call)
        return Call(head, [self._tree(argument, names) for argument in reversed(arguments)])

    def _unclashing(self, wanted: str, abstraction: Abs) -> str:
        depth = len(self._bound)
        hidden = {self._bound[-1 - index].text for index, _ in abstraction.loose if index < depth}
        while wanted in hidden or (wanted in self._taken and self._mentions(abstraction, wanted)):
            wanted += "'"
        return wanted

    def _mentions(self, term: Term, name: str) -> bool:
        if (term, name) not in self._mentioned:
            if type(term) is Comb:
                found = self._mentions(term.function, name) or self._mentions(term.argument, name)
            elif type(term) is Abs:
                found = self._mentions(term.body, name)
            elif type(term) is Const:
                found = term.constant.name == name
            else:
                found = type(term) is Var and term.name == name
            self._mentioned[term, name] = found
        return self._mentioned[term, name]


def arguments_of(tree: Tree, constant: str, count: int) -> list[Tree]:
    """The arguments, if the tree is that constant applied to that many; else none."""
    if isinstance(tree, Call) and len(tree.arguments) == count and is_constant(tree.head, constant):
        return tree.arguments
    return []


def is_constant(tree: Tree, name: str) -> bool:
    return isinstance(tree, Name) and tree.is_constant and tree.text == name


def variables_in(tree: Tree) -> set[Name]:
    """The variables that the tree uses and does not bind."""
    used, bound, stack = set(), set(), [tree]
    while stack:
        part = stack.pop()
        if isinstance(part, Call):
            stack += [part.head, *part.arguments]
        elif isinstance(part, Lambda):
            bound.add(part.variable)
            stack.append(part.body)
        elif not part.is_constant:
            used.add(part)
    return used - bound


def as_numeral(tree: Tree) -> int | None:
    if not (inner := arguments_of(tree, "NUMERAL", 1)):
        return None
    value, weight, digits = 0, 1, inner[0]
    while not is_constant(digits, "_0"):
        if inner := arguments_of(digits, "BIT1", 1):
            value += weight
        elif not (inner := arguments_of(digits, "BIT0", 1)):
            return None
        weight, digits = 2 * weight, inner[0]
    return value


def as_chain(tree: Tree, link: str, end: str) -> list[Tree] | None:
    """The items of a list (CONS, NIL) or of an enumerated set (INSERT, EMPTY)."""
    items = []
    while pair := arguments_of(tree, link, 2):
        items.append(pair[0])
        tree = pair[1]
    return items if is_constant(tree, end) else None


def as_character(tree: Tree) -> int | None:
    bits = arguments_of(tree, "ASCII", 8)
    if not bits or not all(is_constant(bit, "T") or is_constant(bit, "F") for bit in bits):
        return None
    return sum(is_constant(bit, "T") << place for place, bit in enumerate(reversed(bits)))


def strip_quantifier(tree: Tree, quantifier: str) -> tuple[list[Name], Tree]:
    variables = []
    while (inner := arguments_of(tree, quantifier, 1)) and isinstance(inner[0], Lambda):
        variables.append(inner[0].variable)
        tree = inner[0].body
    return variables, tree


def as_abstraction(tree: Tree) -> tuple[Tree, Tree] | None:
    r"""The pattern and body of `\x. t`, or of a generalized abstraction such as `\(x,y). t`."""
    if isinstance(tree, Lambda):
        return tree.variable, tree.body
    if (inner := arguments_of(tree, "GABS", 1)) and isinstance(inner[0], Lambda):
        equation = arguments_of(strip_quantifier(inner[0].body, "!")[1], "GEQ", 2)
        if equation and isinstance(call := equation[0], Call) and call.head is inner[0].variable:
            return call.arguments[-1], equation[1]
    return None


def as_comprehension(tree: Tree) -> tuple[Tree, list[Name], Tree] | None:
    """The element, variables and condition of `{element | variables | condition}`."""
    if (inner := arguments_of(tree, "GSPEC", 1)) and isinstance(inner[0], Lambda):
        variables, body = strip_quantifier(inner[0].body, "?")
        if (parts := arguments_of(body, "SETSPEC", 3)) and parts[0] is inner[0].variable:
            return parts[2], variables, parts[1]
    return None


def as_let(tree: Tree) -> tuple[list[tuple[Tree, Tree]], Tree] | None:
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
    """The clauses of a match, each as [pattern, result] or [pattern, guard, result]."""
    alternatives = []
    while pair := arguments_of(tree, "_SEQPATTERN", 2):
        alternatives.append(pair[0])
        tree = pair[1]
    clauses = []
    for clause in [*alternatives, tree]:
        if not (isinstance(clause, Lambda) and isinstance(clause.body, Lambda)):
            return None
        body = strip_quantifier(clause.body.body, "?")[1]
        parts = arguments_of(body, "_UNGUARDED_PATTERN", 2)
        if not (parts := parts or arguments_of(body, "_GUARDED_PATTERN", 3)):
            return None
        pattern, result = arguments_of(parts[0], "GEQ", 2), arguments_of(parts[-1], "GEQ", 2)
        if not (pattern and result):
            return None
        clauses.append([pattern[0], *parts[1:-1], result[0]])
    return clauses
