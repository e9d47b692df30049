"""Works out from theorems' shapes how each constant was defined: by equations, or by rules."""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from prooftrace.hammer.building import opened
from prooftrace.hammer.lemmas.lemma import Lemma
from prooftrace.hammer.shapes import (
    bound_by,
    conjuncts,
    generalized,
    head_of,
    numeral_value,
    operands,
    spine,
)
from prooftrace.hammer.theories import LOGIC
from prooftrace.hol.terms import Bound, Const, Term, Var, free_variables, sides, subterms

_THEOREMS_OF_A_DEFINITION = 3  # an inductive relation's rules, induction and cases


class Clause(NamedTuple):
    """One equation of a function, `conditions ==> function patterns = right`, with free variables.

    For a predicate, `right` may be a truth value.
    """

    function: Const
    patterns: tuple[Term, ...]
    right: Term | bool
    conditions: tuple[Term, ...]

    def recursive_calls(self) -> Iterator[list[Term]]:
        """Yields the arguments of each call of the function on the right side."""
        for part in subterms(self.right) if isinstance(self.right, Term) else ():
            head, arguments = spine(part)
            if head is self.function and len(arguments) == len(self.patterns):
                yield arguments


class Function(NamedTuple):
    """A constant that is defined by the equations of one theorem."""

    lemma: Lemma
    clauses: tuple[Clause, ...]

    @property
    def is_recursive(self) -> bool:
        return any(next(clause.recursive_calls(), None) for clause in self.clauses)

    @property
    def has_numeric_patterns(self) -> bool:
        """Whether a pattern such as `SUC n` or `n + 2` keeps its equations from a numeral."""
        patterns = [each for clause in self.clauses for each in clause.patterns]
        return any(head_of(part) in ("SUC", "+", "*") for part in subterms(*patterns))

    @property
    def is_plain(self) -> bool:
        """Whether rewriting with its equations evaluates it, and ends."""
        return self.lemma.terminates and not self.has_numeric_patterns


class Relation(NamedTuple):
    """An inductive relation, with the three theorems of `new_inductive_definition`."""

    parameters: int  # So many of its first arguments are the same throughout its rules.
    arity: int  # with the parameters
    induction: Lemma
    rules: Lemma | None = None
    cases: Lemma | None = None


def functions_of(lemmas: Sequence[Lemma], constructors: Set[str]) -> dict[str, Function]:
    """Returns, by constant, the first theorem to mention it, if that is equations for it."""
    functions = {}
    mentioned = set(constructors) | LOGIC
    for lemma in lemmas:
        new = set(lemma.constants) - mentioned
        if not new:
            continue
        mentioned |= new
        clauses = list(clauses_of(lemma.statement))
        for name in new:
            own = tuple(each for each in clauses if each.function.constant.name == name)
            if own and all(_is_equation(each, constructors) for each in own):
                functions[name] = Function(lemma, own)
    return functions


def clauses_of(statement: Term, conditions: tuple[Term, ...] = ()) -> Iterator[Clause]:
    """Yields a clause for each conclusion of a statement that applies a constant."""
    if binder := bound_by("!", statement):
        yield from clauses_of(opened(binder, *conditions)[1], conditions)
    elif pair := operands("/\\", statement):
        for half in pair:
            yield from clauses_of(half, conditions)
    elif pair := operands("==>", statement):
        yield from clauses_of(pair[1], (*conditions, *conjuncts(pair[0])))
    else:
        denied = operands("~", statement)
        left, right = sides(statement) or ((denied[0], False) if denied else (statement, True))
        head, patterns = spine(left)
        if type(head) is Const:
            yield Clause(head, tuple(patterns), right, conditions)


def _is_equation(clause: Clause, constructors: Set[str]) -> bool:
    """Whether matching a call decides all the clause's variables. A rule is no equation."""
    right = [clause.right] if isinstance(clause.right, Term) else []
    if clause.conditions and not right:
        return False
    matched = set(free_variables(*clause.patterns))
    is_closed = matched.issuperset(free_variables(*right, *clause.conditions))
    return is_closed and all(is_pattern(each, constructors) for each in clause.patterns)


def is_pattern(term: Term, constructors: Set[str]) -> bool:
    """Whether it is made of variables, numerals and constructors, or is such as `2 * n + 1`."""
    if type(term) is Var or numeral_value(term) is not None:
        return True
    arguments = spine(term)[1]
    is_affine = head_of(term) in ("+", "*") and any(numeral_value(each) for each in arguments)
    is_constructed = is_affine or head_of(term) in constructors or head_of(term) in ("T", "F")
    return is_constructed and all(is_pattern(each, constructors) for each in arguments)


def as_application(claim: Term) -> tuple[Term, list[Term]]:
    """Splits a claim into its predicate and arguments. `x IN s a` counts as `s a x`."""
    match operands("IN", claim):
        case [element, collection]:
            head, parameters = spine(collection)
            return head, [*parameters, element]
    return spine(claim)


def relation_name(claim: Term) -> str:
    return head_of(as_application(claim)[0])


def relations_of(lemmas: Sequence[Lemma]) -> dict[str, Relation]:
    """Returns the inductive relations by name. Each is known by its first induction theorem."""
    relations: dict[str, Relation] = {}
    first: dict[str, list[Lemma]] = {}  # the first theorems to mention each constant
    for lemma in lemmas:
        for name in lemma.constants:
            if len(first.setdefault(name, [])) < _THEOREMS_OF_A_DEFINITION:
                first[name].append(lemma)
    for name, theorems in first.items():
        for lemma in theorems if name not in LOGIC else ():
            if relation := _inducted_on(lemma).get(name):
                others = [each for each in theorems if each is not lemma]
                rules = [each for each in others if _has_rules_for(name, each)]
                cases = [each for each in others if _has_cases_for(name, each)]
                relations[name] = relation._replace(
                    rules=next(iter(rules), None), cases=next(iter(cases), None)
                )
                break
    return relations


def _inducted_on(lemma: Lemma) -> Mapping[str, Relation]:
    """Returns the relations `R` of a theorem `!P. rules ==> !x y. R a x y ==> P x y`."""
    relations = {}
    for part in conjuncts(lemma.conclusion) if lemma.conclusion else ():
        values, body = generalized(part)
        match [as_application(each) for each in operands("==>", body)]:
            case [(Const() as relation, arguments), (Bound() as predicate, claimed)]:
                parameters = len(arguments) - len(values)
                is_about_values = claimed == arguments[parameters:] and parameters >= 0
                if values and is_about_values and predicate.index >= len(values):
                    name = relation.constant.name
                    relations[name] = Relation(parameters, len(arguments), lemma)
    return relations


def _has_rules_for(name: str, lemma: Lemma) -> bool:
    return all(rule.right is None for rule in lemma.rules) and any(
        relation_name(rule.left) == name for rule in lemma.rules
    )


def _has_cases_for(name: str, lemma: Lemma) -> bool:
    return any(rule.right and relation_name(rule.left) == name for rule in lemma.rules)
