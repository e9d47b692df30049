"""Evaluates terms by their constants' defining equations, and inductive relations by their rules.

Nothing here is trusted. A value only suggests a tactic or a counterexample, for HOL Light to check.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NoReturn

from prooftrace.hammer.evaluation.primitives import (
    PRIMITIVES,
    Comprehension,
    NoValueError,
    Value,
    arity_of,
    call,
    elements,
    numbers_between,
)
from prooftrace.hammer.evaluation.values import Values, has_functions
from prooftrace.hammer.lemmas.definitions import Clause, clauses_of, is_pattern
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.shapes import (
    bound_by,
    conjuncts,
    head_of,
    is_set,
    numeral_value,
    operands,
    spine,
    type_name,
)
from prooftrace.hammer.theories import LOGIC, NUMERALS
from prooftrace.hol.substitution import instantiate
from prooftrace.hol.terms import Abs, Bound, Const, Term, Var, free_variables
from prooftrace.hol.types import Type, domain_of, match_type

Scope = Mapping[Var, Value]
"""The values of free variables."""

Code = Callable[[Scope, tuple[Value, ...]], Value]
"""A compiled term. It takes the values of the free variables and of the bound, innermost first."""

_FUEL = 3000  # calls of defined functions and values of bound variables, for one evaluation
_TRIED_VALUES = 6  # of a variable whose range is infinite

_LESS = {"<", "<=", "int_lt", "int_le"}
_STRICT = {"<", ">", "int_lt", "int_gt"}
_ORDERS = _LESS | _STRICT | {">=", "int_ge"}
_RECORDED = {"prime", "num_gcd", "num_lcm", "num_coprime", "sqrt", "DIV", "MOD"}
_KNOWN = {*PRIMITIVES, *LOGIC, *NUMERALS, "GSPEC", "SETSPEC"} - {"?!"}


class Evaluator:
    """Computes values in one library, and records what it needed.

    `calls` are those of defined functions, each after the calls that it has made, and `derived`
    likewise the instances of relations. `primitive_calls` has the arguments of a few primitives.
    """

    def __init__(self, index: LemmaIndex) -> None:
        self._index = index
        self.values = Values(index)
        self.calls: dict[tuple[Const, tuple[Value, ...]], tuple[Value, Clause, Scope]] = {}
        self.derived: dict[tuple[Const, tuple[Value, ...]], tuple[Clause, Scope]] = {}
        self.primitive_calls: dict[str, dict[tuple[Value, ...], None]] = {}
        self._compiled: dict[Term, Code] = {}
        self._clauses = functools.cache(self._typed_clauses)
        self._fuel = 0  # that the current evaluation has left
        self.fuel_spent = 0

    def value(self, term: Term, scope: Scope | None = None, fuel: int = _FUEL) -> Value:
        """Returns a term's value, or raises NoValueError."""
        self._fuel = fuel
        try:
            return self._code(term)(scope or {}, ())
        except RecursionError:
            raise NoValueError from None

    @property
    def has_divided_by_zero(self) -> bool:
        calls = [*self.primitive_calls.get("DIV", ()), *self.primitive_calls.get("MOD", ())]
        return any(divisor == 0 for _, divisor in calls)

    def knows(self, constant: str) -> bool:
        """Whether a constant has a meaning here."""
        index = self._index
        is_defined = index.function(constant) or index.relation(constant)
        return bool(is_defined or constant in _KNOWN or constant in index.constructors)

    def _code(self, term: Term) -> Code:
        if term not in self._compiled:
            self._compiled[term] = self._compile(term)
        return self._compiled[term]

    def _compile(self, term: Term) -> Code:
        if type(term) is Var:
            return lambda scope, _: scope[term] if term in scope else _no_value()
        if type(term) is Bound:
            return lambda _, bound: bound[term.index]
        if type(term) is Abs:
            body = self._code(term.body)
            return lambda scope, bound: lambda value: body(scope, (value, *bound))
        if (number := numeral_value(term)) is not None:
            return lambda *_: number
        head, arguments = spine(term)
        if special := self._special_form(head_of(term), arguments):
            return special
        codes = [self._code(each) for each in arguments]
        if type(head) is not Const:
            function = self._code(head)
            return lambda *state: functools.reduce(
                call, [code(*state) for code in codes], function(*state)
            )
        arity, meaning = self._meaning(head)
        if arity == len(codes):
            return lambda *state: meaning(*[code(*state) for code in codes])
        return lambda *state: _applied(meaning, arity, [code(*state) for code in codes])

    def _special_form(self, name: str, arguments: Sequence[Term]) -> Code | None:
        """Compiles the forms that do not evaluate all their arguments first."""
        match name, arguments:
            case "COND", [condition, *branches] if len(branches) == 2:
                test, (yes, no) = self._code(condition), map(self._code, branches)
                return lambda *state: yes(*state) if test(*state) else no(*state)
            case "/\\" | "\\/" | "==>", [left, right]:
                return _connective(name, self._code(left), self._code(right))
            case "!" | "?", [Abs() as binder]:
                return self._quantifier(binder, decisive=name == "?")
            case "GSPEC", [Abs() as binder]:
                return self._comprehension(binder)
        return None

    def _quantifier(self, binder: Abs, decisive: bool) -> Code:
        """Compiles a quantifier, which is settled once its body has the `decisive` value."""
        body = self._code(binder.body)
        guards = list(conjuncts(binder.body) if decisive else _conditions(binder.body))

        def code(scope: Scope, bound: tuple[Value, ...]) -> Value:
            try:
                values, is_complete = self._range(binder.domain, guards, scope, bound), True
            except NoValueError:
                values, is_complete = self.values.smallest(binder.domain, _TRIED_VALUES), False
            for value in values:
                self._spend()
                try:
                    if body(scope, (value, *bound)) is decisive:
                        return decisive
                except NoValueError:
                    is_complete = False
            if not is_complete:
                raise NoValueError
            return not decisive

        return code

    def _comprehension(self, binder: Abs) -> Code | None:
        """Compiles `{f x | P x}`, which is `GSPEC (\\v. ?x. SETSPEC v (P x) (f x))`."""
        variable = bound_by("?", binder.body)
        if not variable or len(parts := operands("SETSPEC", variable.body)) != 3:
            return None
        _, condition, member = parts
        holds, image = self._code(condition), self._code(member)
        guards = list(conjuncts(condition))

        def code(scope: Scope, outer: tuple[Value, ...]) -> Value:
            bound = (None, *outer)

            def listed() -> frozenset[Value]:
                states = [(x, *bound) for x in self._range(variable.domain, guards, scope, bound)]
                return frozenset(image(scope, each) for each in states if holds(scope, each))

            if type(member) is Bound and member.index == 0:
                return Comprehension(lambda x: holds(scope, (x, *bound)), listed)
            return listed()

        return code

    def _range(
        self, ty: Type, guards: Sequence[Term], scope: Scope, bound: tuple[Value, ...]
    ) -> Sequence[Value]:
        """Returns all the values of the innermost variable that may satisfy the guards."""
        lowest = [0] if type_name(ty) == "num" else []
        highest = []
        for guard in guards:
            name, arguments = head_of(guard), spine(guard)[1]
            for position in (0, 1) if len(arguments) == 2 else ():
                own, other = arguments[position], arguments[1 - position]
                is_about_it = type(own) is Bound and own.index == 0
                if not is_about_it or any(index == 0 for index, _ in other.loose):
                    continue
                value = self._code(other)(scope, (None, *bound))
                if name == "=":
                    return [value]
                if (name, position) == ("IN", 0):
                    return list(elements(value))
                if (name, position) == ("MEM", 0):
                    return list(_members(value))
                if (name, position) == ("num_divides", 0) and value:
                    highest.append(value)
                if name in _ORDERS:
                    is_upper = (position == 0) == (name in _LESS)
                    margin = name in _STRICT
                    highest += [value - margin] if is_upper else []
                    lowest += [] if is_upper else [value + margin]
        if lowest and highest:
            return numbers_between(max(lowest), min(highest))
        return self.values.all(ty)

    def _meaning(self, constant: Const) -> tuple[int, Callable[..., Value]]:
        """Returns a constant's function, with the number of arguments that it takes."""
        name = constant.constant.name
        if name == "=":
            return 2, _equality(self.values.argument_types(constant.type)[0])
        if name in PRIMITIVES:
            return arity_of(name), self._recording(name)
        if name in self._index.constructors:
            return len(self.values.argument_types(constant.type)), lambda *parts: (name, *parts)
        if clauses := self._clauses(constant):
            solve = self._derived if self._index.relation(name) else self._called
            return len(clauses[0].patterns), lambda *arguments: solve(constant, arguments)
        return 0, _no_value

    def _recording(self, name: str) -> Callable[..., Value]:
        primitive = PRIMITIVES[name]
        if name not in _RECORDED:
            return primitive

        def recorded(*arguments: Value) -> Value:
            self.primitive_calls.setdefault(name, {})[arguments] = None
            return primitive(*arguments)

        return recorded

    def _typed_clauses(self, constant: Const) -> list[Clause]:
        """Returns a constant's equations or rules, at the constant's type."""
        name = constant.constant.name
        function, relation = self._index.function(name), self._index.relation(name)
        lemma = relation.rules if relation else function and function.lemma
        clauses = []
        for part in lemma.conjuncts if lemma else ():
            for generic in clauses_of(part.statement):
                types = match_type(generic.function.type, constant.type)
                if generic.function.constant is constant.constant and types is not None:
                    [statement] = instantiate(types, [part.statement])
                    clauses += [each for each in clauses_of(statement) if each.function is constant]
                    break
        return clauses

    def _called(self, function: Const, arguments: tuple[Value, ...]) -> Value:
        """Returns the value that the first equation which applies gives to a call."""
        if known := self.calls.get((function, arguments)):
            return known[0]
        self._spend()
        for clause in self._clauses(function):
            scope: dict[Var, Value] = {}
            is_match = all(map(functools.partial(_matches, scope), clause.patterns, arguments))
            if is_match and all(self._code(each)(scope, ()) for each in clause.conditions):
                right = clause.right
                value = self._code(right)(scope, ()) if isinstance(right, Term) else right
                self.calls[function, arguments] = value, clause, scope
                return value
        raise NoValueError

    def _derived(self, relation: Const, arguments: tuple[Value, ...]) -> bool:
        """Returns whether some rule derives a relation of the arguments, searching backwards."""
        self._spend()
        is_complete = True
        for rule in self._clauses(relation):
            scope: dict[Var, Value] = {}
            try:
                if not all(is_pattern(each, self._index.constructors) for each in rule.patterns):
                    raise NoValueError
                if all(map(functools.partial(_matches, scope), rule.patterns, arguments)):
                    if not scope.keys() >= set(free_variables(*rule.conditions)):
                        raise NoValueError
                    if all(self._code(each)(scope, ()) for each in rule.conditions):
                        self.derived[relation, arguments] = rule, scope
                        return True
            except NoValueError:
                is_complete = False
        return False if is_complete else _no_value()

    def _spend(self) -> None:
        self._fuel -= 1
        self.fuel_spent += 1
        if self._fuel < 0:
            raise RecursionError  # Unlike NoValueError, no connective goes on after it.


def _no_value() -> NoReturn:
    raise NoValueError


def _applied(meaning: Callable[..., Value], arity: int, arguments: list[Value]) -> Value:
    """Applies a function to fewer arguments than it takes, or to more."""
    if len(arguments) < arity:
        return lambda value: _applied(meaning, arity, [*arguments, value])
    return functools.reduce(call, arguments[arity:], meaning(*arguments[:arity]))


def _connective(name: str, left: Code, right: Code) -> Code:
    """Compiles `/\\`, `\\/` or `==>`. Either side may decide it, even if the other has no value."""
    result = name != "/\\"  # if one side decides it
    decisive_left = name == "\\/"

    def code(scope: Scope, bound: tuple[Value, ...]) -> Value:
        try:
            is_decided = left(scope, bound) is decisive_left
        except NoValueError:
            if right(scope, bound) is result:
                return result
            raise
        return result if is_decided else right(scope, bound)

    return code


def _conditions(term: Term) -> Iterator[Term]:
    """Yields the conjuncts of the antecedents of `a /\\ b ==> c ==> claim`."""
    while pair := operands("==>", term):
        yield from conjuncts(pair[0])
        term = pair[1]


def _members(value: Value) -> Iterable[Value]:
    while value[0] == "CONS":
        _, head, value = value
        yield head


def _equality(ty: Type) -> Callable[[Value, Value], bool]:
    if is_set(ty) and not has_functions(domain_of(ty) or ty):
        return lambda left, right: elements(left) == elements(right)
    if has_functions(ty):
        return lambda left, right: left is right or _no_value()
    return lambda left, right: bool(left == right)


def _matches(scope: dict[Var, Value], pattern: Term, value: Value) -> bool:
    """Matches a value against a pattern, and binds the pattern's variables in `scope`."""
    if type(pattern) is Var:
        if pattern in scope:
            return _equality(pattern.type)(scope[pattern], value)
        scope[pattern] = value
        return True
    name, parts = head_of(pattern), spine(pattern)[1]
    if (number := numeral_value(pattern)) is not None:
        return bool(number == value)
    if name in ("T", "F"):
        return value is (name == "T")
    if name == "SUC":
        return bool(value > 0) and _matches(scope, parts[0], value - 1)
    if name in ("+", "*"):
        for constant, rest in (parts, parts[::-1]):
            if (number := numeral_value(constant)) and name == "+":
                return bool(value >= number) and _matches(scope, rest, value - number)
            if number:
                return bool(value % number == 0) and _matches(scope, rest, value // number)
    return value[0] == name and all(map(functools.partial(_matches, scope), parts, value[1:]))
