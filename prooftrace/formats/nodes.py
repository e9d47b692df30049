"""Types, terms, substitutions and sequents as one table, in which each stands once.

A row is a kind and two numbers: earlier rows, or positions in a list of strings.

    TYPE_VARIABLE  name               VAR    name, type        LIST               head, tail
    TYPE           name, arguments    BOUND  index, type       SUBSTITUTION       variables, terms
    COMB           function, argument CONST  name, type        TYPE_SUBSTITUTION  variables, types
    ABS            variable, body                              SEQUENT            hypotheses, term
"""

from array import array
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from prooftrace.hol.kernel import Sequent, Theory
from prooftrace.hol.limits import LogicError, any_depth
from prooftrace.hol.notation import Alias, Infix, Notation
from prooftrace.hol.steps import NONE, Operand, Substitution, TypeSubstitution
from prooftrace.hol.terms import (
    Abs,
    Bound,
    Comb,
    Const,
    Term,
    Var,
    mk_binder,
    mk_bound,
    mk_comb,
    mk_const,
    mk_var,
)
from prooftrace.hol.types import Type, TypeApplication, TypeVariable, mk_type, mk_vartype

# The kinds of row. These numbers are stored in files.
TYPE_VARIABLE = 0
TYPE = 1
VAR = 2
BOUND = 3
CONST = 4
COMB = 5
ABS = 6
LIST = 7
SUBSTITUTION = 8
TYPE_SUBSTITUTION = 9
SEQUENT = 10

_COLUMNS = ("node_kind", "node_first", "node_second")
_NAMED = (TYPE_VARIABLE, TYPE, VAR, CONST)  # Their first number is a string's.

Node = Type | Operand | tuple[Collection[Term], Term]
Wanted = TypeVar("Wanted")


class NodeWriter:
    """Builds a table, with one row for each distinct node and each of its parts."""

    def __init__(self) -> None:
        self._strings: dict[str, int] = {}
        self._rows: dict[object, int] = {}
        self._columns = array("i"), array("i"), array("i")

    @any_depth
    def add(self, node: Node) -> int:
        """Return the node's row, after adding whatever of it is new."""
        return self._add(node)

    def add_theory(self, theory: Theory) -> dict[str, Any]:
        """Return a theory's types and constants as JSON, without its axioms or definitions."""
        built_in = Theory()
        types = {name: ty.arity for name, ty in theory.types.items() if name not in built_in.types}
        constants = {
            name: self.add(constant.generic_type)
            for name, constant in theory.constants.items()
            if name not in built_in.constants
        }
        return {"types": types, "constants": constants}

    def add_notation(self, notation: Notation) -> dict[str, Any]:
        """Return the notation as JSON, with a row for each type."""
        return {
            "infixes": notation.infixes,
            "binders": notation.binders,
            "prefixes": notation.prefixes,
            "aliases": [(symbol, name, self.add(ty)) for symbol, name, ty in notation.aliases],
            "overloads": {symbol: self.add(ty) for symbol, ty in notation.overloads.items()},
        }

    def append_table(self, table: "NodeTable") -> int:
        """Append all of a table's rows, sharing none, and return the new number of its first."""
        offset = len(self._columns[0])
        kinds, firsts, seconds = table.arrays.values()
        strings = np.array([self._string(text) for text in table.strings], dtype=np.int32)
        named = np.isin(kinds, _NAMED)
        moved = np.where((kinds == BOUND) | (firsts == NONE), firsts, firsts + offset)
        moved[named] = strings[firsts[named]]
        added = kinds, moved, np.where(seconds == NONE, seconds, seconds + offset)
        for column, numbers in zip(self._columns, added, strict=True):
            column.frombytes(numbers.tobytes())
        return offset

    def table(self) -> "NodeTable":
        columns = (np.array(column, dtype=np.int32) for column in self._columns)
        return NodeTable(list(self._strings), dict(zip(_COLUMNS, columns, strict=True)))

    def _add(self, node: Node) -> int:
        row = self._rows.get(node)
        return self._append(node, self._row_of(node)) if row is None else row

    def _row_of(self, node: Node) -> tuple[int, int, int]:
        match node:
            case Comb():
                return COMB, self._add(node.function), self._add(node.argument)
            case Abs():
                return ABS, self._add(mk_var(node.name, node.domain)), self._add(node.body)
            case Var():
                return VAR, self._string(node.name), self._add(node.type)
            case Bound():
                return BOUND, node.index, self._add(node.type)
            case Const():
                return CONST, self._string(node.constant.name), self._add(node.type)
            case TypeVariable():
                return TYPE_VARIABLE, self._string(node.name), NONE
            case TypeApplication():
                return TYPE, self._string(node.operator.name), self._list(node.arguments)
            case Substitution():
                return SUBSTITUTION, self._list(node), self._list(node.values())
            case TypeSubstitution():
                return TYPE_SUBSTITUTION, self._list(node), self._list(node.values())
            case (hypotheses, conclusion):
                return SEQUENT, self._list(hypotheses), self._add(conclusion)
        raise TypeError(f"cannot store a {type(node).__name__}")

    def _list(self, items: Iterable[Node]) -> int:
        tail = NONE
        for head in reversed([self._add(item) for item in items]):
            cell = (LIST, head, tail)
            tail = self._rows[cell] if cell in self._rows else self._append(cell, cell)
        return tail

    def _append(self, key: object, row: tuple[int, int, int]) -> int:
        for column, number in zip(self._columns, row, strict=True):
            column.append(number)
        self._rows[key] = len(self._columns[0]) - 1
        return self._rows[key]

    def _string(self, text: str) -> int:
        return self._strings.setdefault(text, len(self._strings))


class NodeTable:
    """A table's columns and strings. Raises ValueError unless each row refers to earlier ones."""

    def __init__(self, strings: list[str], arrays: Mapping[str, np.ndarray]) -> None:
        self.strings = strings
        self.arrays = {name: arrays[name] for name in _COLUMNS}
        kinds, firsts, seconds = stack_columns(arrays, _COLUMNS).T
        rows = np.arange(len(kinds))
        named = np.isin(kinds, _NAMED)
        fits = np.where(named, (firsts >= 0) & (firsts < len(strings)), firsts < rows)
        fits = (fits | (kinds == BOUND)) & (seconds < rows) & (kinds >= 0) & (kinds <= SEQUENT)
        if not fits.all():
            raise ValueError(f"term {np.argmin(fits)} refers to one that comes later, or to none")


def stack_columns(arrays: Mapping[str, np.ndarray], names: Iterable[str]) -> np.ndarray:
    """Return the named int32 columns as one array of [rows, names], or raise ValueError."""
    columns = [arrays[name] for name in names]
    if any(column.dtype != np.int32 or column.shape != (columns[0].size,) for column in columns):
        raise ValueError("a table's columns are not 32-bit integers of one length")
    return np.stack(columns, axis=1)


class NodeReader:
    """Makes a table's rows on demand, through the checked constructors and a theory's names."""

    def __init__(self, table: NodeTable, theory: Theory) -> None:
        self._strings = table.strings
        self._kinds, self._firsts, self._seconds = (column.data for column in table.arrays.values())
        self._theory = theory
        self._made: dict[int, object] = {}

    @any_depth
    def get(self, row: int, kind: type[Wanted]) -> Wanted:
        """Return the node of a row, or raise LogicError if it is not of this kind."""
        return self._get(row, kind)

    def operand(self, row: int) -> Operand:
        node = self._made.get(row) or self.get(row, object)
        if not isinstance(node, Term | Substitution | TypeSubstitution):
            raise LogicError(f"entry {row} of the term table is no term and no substitution")
        return node

    def sequent(self, row: int) -> Sequent:
        return self.get(row, tuple)

    def declare_theory(self, stored: Mapping[str, Any]) -> None:
        """Declare the types and constants that `NodeWriter.add_theory` stored."""
        for name, arity in stored["types"].items():
            self._theory.new_type(name, arity)
        for name, row in stored["constants"].items():
            self._theory.new_constant(name, self.get(row, Type))

    def notation(self, stored: Mapping[str, Any]) -> Notation:
        return Notation(
            {symbol: Infix(*infix) for symbol, infix in stored["infixes"].items()},
            stored["binders"],
            stored["prefixes"],
            [Alias(symbol, name, self.get(row, Type)) for symbol, name, row in stored["aliases"]],
            {symbol: self.get(row, Type) for symbol, row in stored["overloads"].items()},
        )

    def _get(self, row: int, kind: type[Wanted]) -> Wanted:
        node = self._made.get(row)
        if node is None:
            if not 0 <= row < len(self._kinds):
                raise LogicError(f"the term table has no entry {row}")
            node = self._make(self._kinds[row], self._firsts[row], self._seconds[row])
            self._made[row] = node
        if not isinstance(node, kind):
            raise LogicError(f"entry {row} of the term table is not a {kind.__name__}")
        return node

    def _make(self, kind: int, first: int, second: int) -> object:
        if kind == COMB:
            return mk_comb(self._get(first, Term), self._get(second, Term))
        if kind == ABS:
            variable = self._get(first, Var)
            return mk_binder(variable.name, variable.type, self._get(second, Term))
        if kind == BOUND:
            return mk_bound(first, self._get(second, Type))
        if kind == VAR:
            return mk_var(self._strings[first], self._get(second, Type))
        if kind == CONST:
            constant = declared("constant", self._strings[first], self._theory.constants)
            return mk_const(constant, self._get(second, Type))
        if kind == TYPE_VARIABLE:
            return mk_vartype(self._strings[first])
        if kind == TYPE:
            operator = declared("type", self._strings[first], self._theory.types)
            return mk_type(operator, *self._list(second, Type))
        if kind == SUBSTITUTION:
            return Substitution(_paired(self._list(first, Var), self._list(second, Term)))
        if kind == TYPE_SUBSTITUTION:
            variables = self._list(first, TypeVariable)
            return TypeSubstitution(_paired(variables, self._list(second, Type)))
        if kind == SEQUENT:
            return frozenset(self._list(first, Term)), self._get(second, Term)
        raise LogicError("the term table has a list where it needs a term")

    def _list(self, row: int, kind: type[Wanted]) -> list[Wanted]:
        items = []
        while row != NONE:
            if row < 0 or self._kinds[row] != LIST:
                raise LogicError(f"entry {row} of the term table is not a list")
            items.append(self._get(self._firsts[row], kind))
            row = self._seconds[row]
        return items


def _paired(variables: list[Any], values: list[Any]) -> list[tuple[Any, Any]]:
    if not len(set(variables)) == len(variables) == len(values):
        raise LogicError("a substitution does not have one value for each variable")
    return list(zip(variables, values, strict=True))


def moved(nodes: Iterable[Node], theory: Theory) -> list[Any]:
    """Rebuild the nodes over another theory's constants and types of the same names."""
    writer = NodeWriter()
    rows = [writer.add(node) for node in nodes]
    reader = NodeReader(writer.table(), theory)
    return [reader.get(row, object) for row in rows]


def declared(what: str, name: str, known: Mapping[str, Wanted]) -> Wanted:
    """Look up a constant or a type operator, which `what` names in the error."""
    if name not in known:
        raise LogicError(f"the {what} {name} is used before it is declared")
    return known[name]
