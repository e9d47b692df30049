"""The stack machine that runs an article's commands."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from prooftrace.formats.library import Library, Named
from prooftrace.formats.lines import MalformedError
from prooftrace.formats.opentheory.rules import Rules
from prooftrace.formats.opentheory.symbols import Operator, Symbols
from prooftrace.hol.kernel import Sequent
from prooftrace.hol.limits import LogicError
from prooftrace.hol.steps import Rule, Substitution, TypeSubstitution, effective
from prooftrace.hol.substitution import mk_abs
from prooftrace.hol.terms import Constant, Term, Var, mk_comb, mk_const, mk_var
from prooftrace.hol.types import Type, mk_vartype

_NUMBER = re.compile(r"-?[0-9]{1,100}")
_NAME = re.compile(r'"((?:[^"\\]|\\["\\.nt])*)"')
# Backslashes before a dot stay, to tell `\.` from the dot that ends a namespace.
_ESCAPE = re.compile(r'\\(["nt]|\\(?!\\*+\.))')
_ESCAPED = {"n": "\n", "t": "\t"}  # The opentheory tool writes these two as well.
_SINCE_VERSION_6 = {"defineConstList", "hdTl", "pragma", "proveHyp", "sym", "trans"}

Wanted = TypeVar("Wanted")


@dataclass(frozen=True, eq=False, slots=True)
class _List:
    """A list on the stack. It is linked, so that `cons` copies nothing."""

    head: object = None
    tail: "_List | None" = None  # None in the empty list


class _Variable(NamedTuple):
    """A variable on the stack, which the format tells apart from the term that it makes."""

    term: Var


class _Proved(NamedTuple):
    """A theorem on the stack, as its position in the library."""

    step: int


_KINDS: dict[type, str] = {
    int: "a number",
    str: "a name",
    _List: "a list",
    Operator: "a type operator",
    Type: "a type",
    Constant: "a constant",
    _Variable: "a variable",
    Term: "a term",
    _Proved: "a theorem",
}


def _as(kind: type[Wanted], item: object) -> Wanted:
    """Return an item of the stack, or raise MalformedError if it is not of this kind."""
    if not isinstance(item, kind):
        found = next(text for other, text in _KINDS.items() if isinstance(item, other))
        raise MalformedError(f"it needs {_KINDS[kind]}, and finds {found}")
    return item


def _items(kind: type[Wanted], listed: object) -> list[Wanted]:
    items = []
    cell = _as(_List, listed)
    while cell.tail is not None:
        items.append(_as(kind, cell.head))
        cell = cell.tail
    return items


def _pair(listed: object) -> list[object]:
    pair = _items(object, listed)
    if len(pair) != 2:
        raise MalformedError(f"it needs a list of two, and finds one of {len(pair)}")
    return pair


def _pairs(first: type[Any], second: type[Any], listed: object) -> list[tuple[Any, Any]]:
    return [(_as(first, a), _as(second, b)) for a, b in map(_pair, _items(_List, listed))]


class Machine:
    """Runs an article's commands, and adds what they prove to a library.

    Articles name no theorem, so those of `pair-def.art` are pair-def_1, pair-def_2...
    """

    def __init__(self, library: Library, file: str) -> None:
        self._library = library
        self._file = file
        self._stem = re.sub(r"(?i)\.art(\.gz)?$", "", file)
        self._rules = rules = Rules(library)
        self._symbols = Symbols(library)
        self._stack: list[object] = []
        self._dictionary: dict[int, object] = {}
        self._assumed: dict[Sequent, int] = {}
        self._version = 5
        self._commands_run = 0
        self._last_command = ""

        def of_term(rule: Rule) -> Callable[[Term], list[object]]:
            return lambda term: [_Proved(rules.of_term(rule, term))]

        def of_two(rule: Rule) -> Callable[[_Proved, _Proved], list[object]]:
            return lambda left, right: [_Proved(rules.of_two(rule, left.step, right.step))]

        # What each command pops, deepest first, and the function that gives what it pushes.
        two = _Proved, _Proved
        self._commands: dict[str, tuple[tuple[type, ...], Callable[..., list[object]]]] = {
            "absTerm": ((_Variable, Term), lambda variable, body: [mk_abs(variable.term, body)]),
            "absThm": ((_Variable, _Proved), self._abstract),
            "appTerm": ((Term, Term), lambda function, argument: [mk_comb(function, argument)]),
            "appThm": (two, of_two(Rule.MK_COMB)),
            "assume": ((Term,), of_term(Rule.ASSUME)),
            "axiom": ((_List, Term), self._assume),
            "betaConv": ((Term,), lambda redex: [_Proved(rules.beta(redex))]),
            "cons": ((object, _List), lambda head, tail: [_List(head, tail)]),
            "const": ((str,), self._constant),
            "constTerm": ((Constant, Type), lambda constant, ty: [mk_const(constant, ty)]),
            "deductAntisym": (two, of_two(Rule.DEDUCT_ANTISYM_RULE)),
            "def": ((object, int), self._store),
            "defineConst": ((str, Term), self._define_constant),
            "defineConstList": ((_List, _Proved), self._define_constants),
            "defineTypeOp": ((str, str, str, _List, _Proved), self._define_type),
            "eqMp": (two, of_two(Rule.EQ_MP)),
            "hdTl": ((_List,), self._split),
            "nil": ((), lambda: [_List()]),
            "opType": ((Operator, _List), self._type),
            "pop": ((object,), lambda _: []),
            "pragma": ((object,), lambda _: []),
            "proveHyp": (two, lambda a, b: [_Proved(rules.prove_hypothesis(a.step, b.step))]),
            "ref": ((int,), lambda key: [self._dictionary[self._known(key)]]),
            "refl": ((Term,), of_term(Rule.REFL)),
            "remove": ((int,), lambda key: [self._dictionary.pop(self._known(key))]),
            "subst": ((_List, _Proved), self._substitute),
            "sym": ((_Proved,), lambda theorem: [_Proved(rules.sym(theorem.step))]),
            "thm": ((_Proved, _List, Term), self._export),
            "trans": (two, of_two(Rule.TRANS)),
            "typeOp": ((str,), self._operator),
            "var": ((str, Type), lambda name, ty: [_Variable(mk_var(name, ty))]),
            "varTerm": ((_Variable,), lambda variable: [variable.term]),
            "varType": ((str,), lambda name: [mk_vartype(name)]),
            "version": ((int,), self._set_version),
        }

    @property
    def is_midway(self) -> bool:
        """Whether work has begun since the last export, and not ended."""
        return bool(self._stack) and self._last_command != "thm"

    def run(self, command: str) -> None:
        """Run one line: a command, a number or a quoted name."""
        self._commands_run += 1
        self._last_command = command
        if command in self._commands:
            try:
                self._call(command)
            except MalformedError as error:
                raise MalformedError(f"{command}: {error}") from None
        elif _NUMBER.fullmatch(command):
            self._stack.append(int(command))
        elif name := _NAME.fullmatch(command):
            self._stack.append(_ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), name[1]))
        else:
            raise MalformedError(f"{command[:40]} is no command, number or quoted name")

    def _call(self, command: str) -> None:
        if self._version < 6 and command in _SINCE_VERSION_6:
            raise MalformedError("it needs version 6, which the article does not declare")
        kinds, function = self._commands[command]
        start = len(self._stack) - len(kinds)
        if start < 0:
            raise MalformedError(f"it pops {len(kinds)}, and the stack holds {len(self._stack)}")
        self._stack[start:] = function(*map(_as, kinds, self._stack[start:]))

    def _set_version(self, version: int) -> list[object]:
        if self._commands_run != 2:  # The number, and then this command.
            raise MalformedError("it belongs at the start of an article")
        if version not in (5, 6):
            raise MalformedError(f"only versions 5 and 6 can be read, not {version}")
        self._version = version
        return []

    def _store(self, item: object, key: int) -> list[object]:
        self._dictionary[key] = item
        return [item]

    def _known(self, key: int) -> int:
        if key not in self._dictionary:
            raise MalformedError(f"nothing has been stored under {key}, or it has been removed")
        return key

    def _split(self, cell: _List) -> list[object]:
        if cell.tail is None:
            raise MalformedError("the list is empty")
        return [cell.head, cell.tail]

    def _constant(self, name: str) -> list[object]:
        """Push the external constant, or in version 5 the latest one defined under this name."""
        defined = self._symbols.latest_constants.get(name) if self._version < 6 else None
        return [defined or self._symbols.external_constant(name)]

    def _operator(self, name: str) -> list[object]:
        defined = self._symbols.latest_operators.get(name) if self._version < 6 else None
        return [defined or Operator(name)]

    def _type(self, operator: Operator, arguments: _List) -> list[object]:
        return [self._symbols.apply(operator, _items(Type, arguments))]

    def _abstract(self, variable: _Variable, theorem: _Proved) -> list[object]:
        return [_Proved(self._rules.of_one(Rule.ABS, variable.term, theorem.step))]

    def _substitute(self, both: _List, theorem: _Proved) -> list[object]:
        """Replace types and then terms. The variables to replace are given at their new types.

        Of two pairs for one variable the last counts, as in the opentheory tool.
        """
        of_types, of_terms = _pair(both)
        types = {mk_vartype(name): ty for name, ty in _pairs(str, Type, of_types)}
        terms = {old.term: new for old, new in _pairs(_Variable, Term, of_terms)}
        step = theorem.step
        if new_types := TypeSubstitution(effective(types.items())):
            step = self._rules.of_one(Rule.INST_TYPE, new_types, step)
        if new_terms := Substitution(effective(terms.items())):
            step = self._rules.of_one(Rule.INST, new_terms, step)
        return [_Proved(step)]

    def _assume(self, hypotheses: _List, conclusion: Term) -> list[object]:
        sequent = frozenset(_items(Term, hypotheses)), conclusion
        if sequent not in self._assumed:
            self._library.declare("axiom", [], sequent if sequent[0] else conclusion)
            self._assumed[sequent] = self._library.record_given()
        return [_Proved(self._assumed[sequent])]

    def _define_constant(self, name: str, value: Term) -> list[object]:
        constant, definition = self._symbols.define_constant(name, value)
        return [constant, _Proved(definition)]

    def _define_constants(self, listed: _List, theorem: _Proved) -> list[object]:
        pairs = _pairs(str, _Variable, listed)
        values = self._rules.values(theorem.step, [variable.term for _, variable in pairs])
        made = {
            variable.term: self._symbols.define_constant(name, values[variable.term])
            for name, variable in pairs
        }
        constants = _List()
        for constant, _ in reversed(made.values()):
            constants = _List(constant, constants)
        definitions = {variable: definition for variable, (_, definition) in made.items()}
        return [constants, _Proved(self._rules.specification(theorem.step, definitions))]

    def _define_type(
        self, name: str, to_new: str, to_old: str, parameters: _List, inhabited: _Proved
    ) -> list[object]:
        names = [name, to_new, to_old]
        made = self._symbols.define_type(names, _items(str, parameters), inhabited.step)
        bijections = made.there, made.back
        if self._version >= 6:
            bijections = self._rules.closed_bijections(*bijections)
        return [made.operator, made.to_new, made.to_old, *map(_Proved, bijections)]

    def _export(self, theorem: _Proved, hypotheses: _List, conclusion: Term) -> list[object]:
        """Name a theorem. As in the opentheory tool, it may state more hypotheses than it needs."""
        assumed = _items(Term, hypotheses)
        stated = frozenset(assumed), conclusion
        step = self._rules.weakened(theorem.step, assumed)
        if self._library.theorems[step] != stated:
            raise LogicError("the theorem that was derived is not the one stated")
        name = f"{self._stem}_{len(self._library.named) + 1}"
        self._library.name(Named(name, self._file, step, stated, []))
        return []
