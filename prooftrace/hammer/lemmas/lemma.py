"""Works out from a theorem's shape how tactics can use it."""

from collections.abc import Iterable, Iterator, Set
from functools import cached_property, lru_cache
from typing import NamedTuple

from prooftrace.hammer.shapes import (
    SubtermIndex,
    conjuncts,
    constants_of,
    generalized,
    head_of,
    is_encodable,
    is_map,
    is_variable,
    match,
    numeral_value,
    operands,
    spine,
)
from prooftrace.hammer.tactics import Citation
from prooftrace.hammer.theories import LINEAR, LOGIC, NUMERALS
from prooftrace.hol.terms import Abs, Bound, Const, Term, free_variables, sides, subterms
from prooftrace.hol.types import Type, domain_of

_RECURSIVE_CONSTRUCTORS = {"SUC", "CONS", "INSERT"}
_CONSTRUCTORS = _RECURSIVE_CONSTRUCTORS | {"NUMERAL", "NIL", "EMPTY"}
_NEED_NO_EQUATIONS = {"=", "+", "-", "*", "<", "<=", *_RECURSIVE_CONSTRUCTORS}
"""The decision procedures and the simplifier deal with these unaided."""
_MAX_TRIGGERS = 4

ArgumentPath = tuple[tuple[str, int], ...]
"""A way into a term: nested functions from the outermost, each with the index of an argument."""


class RewriteRule(NamedTuple):
    """One conjunct of a lemma, as the simplifier reads it: `conditions ==> left = right`."""

    statement: Term  # without the conditions
    left: Term
    right: Term | None  # None if `left` is rewritten to truth or falsity
    conditions: tuple[Term, ...]
    needs: frozenset[str]  # the constants of `left`


class Induction(NamedTuple):
    """What an induction theorem ranges over."""

    type: Type
    guard: str  # a predicate that the values must satisfy, such as FINITE, or ""
    constructors: frozenset[str]


class Lemma:
    """A named theorem, or one conjunct of it. Each property is computed when it is first needed."""

    def __init__(self, name: str, statement: Term, conjunct: tuple[int, int] | None = None) -> None:
        self.name = name
        self.statement = statement
        self.citation = Citation(name, conjunct=conjunct)

    @cached_property
    def conjuncts(self) -> list["Lemma"]:
        parts = list(conjuncts(self.statement))
        if len(parts) == 1:
            return [self]
        return [Lemma(self.name, part, (index, len(parts))) for index, part in enumerate(parts)]

    @cached_property
    def rules(self) -> list[RewriteRule]:
        rules = []
        waiting: list[tuple[Term, tuple[Term, ...]]] = [(self.statement, ())]
        while waiting:
            term, conditions = waiting.pop()
            _, term = generalized(term)
            if pair := operands("/\\", term):
                waiting += [(half, conditions) for half in reversed(pair)]
            elif pair := operands("==>", term):
                waiting.append((pair[1], (*conditions, pair[0])))
            else:
                atom = (operands("~", term) or [term])[0]
                left, right = sides(term) or (atom, None)
                needs = frozenset(constants_of([left]))
                rules.append(RewriteRule(term, left, right, conditions, needs))
        return rules

    @cached_property
    def constants(self) -> list[str]:
        return constants_of([self.statement])

    @cached_property
    def right_sides(self) -> SubtermIndex:
        """The terms that rewriting with this lemma brings into a goal."""
        return SubtermIndex(rule.right for rule in self.rules if rule.right)

    @cached_property
    def terminates(self) -> bool:
        """Whether rewriting with it ends. A rule that only permutes does: HOL Light orders it."""
        return not any(
            head_of(left) in NUMERALS | {""}
            or (right and SubtermIndex([right]).has(left) and not _permutes(left, right))
            for _, left, right, *_ in self.rules
        )

    @cached_property
    def permutes(self) -> bool:
        """Whether it has an unconditional rule that only reorders, such as `m + n = n + m`."""
        return any(
            right and not conditions and _permutes(left, right)
            for _, left, right, conditions, _ in self.rules
        )

    @cached_property
    def is_logic(self) -> bool:
        """Whether it has no constants but those of logic."""
        return LOGIC.issuperset(self.constants)

    @cached_property
    def is_first_order(self) -> bool:
        """Whether MESON could follow Z3's use of it. It cannot with `sum = iterate (+)`."""
        left, right = sides(generalized(self.statement)[1]) or (self.statement, None)
        is_curried = type(right) is Abs or (type(left) is Const and is_map(left.type))
        is_open = self.permutes and free_variables(self.statement)  # ADD_AC, beside ADD_SYM
        is_useless = self.is_logic or self.induction or is_curried or is_open
        return not is_useless and is_encodable(self.statement)

    @cached_property
    def is_linear(self) -> bool:
        """Whether it is about linear arithmetic alone, for which Z3 needs no lemma."""
        return (LOGIC | NUMERALS | LINEAR).issuperset(self.constants)

    @cached_property
    def needs_guess(self) -> bool:
        """Whether matching leaves a variable of a condition open, which misleads a simplifier."""
        return any(
            _variable_count(condition) > _variable_count(rule.left)
            for rule in self.rules
            for condition in rule.conditions
        )

    @cached_property
    def shrinks(self) -> bool:
        """Whether each rule makes a term smaller, or takes a constructor apart as in recursion."""
        return all(
            _weight(rule.left) > _weight(rule.right)
            or any(head_of(argument) in _CONSTRUCTORS for argument in spine(rule.left)[1])
            for rule in self.rules
            if rule.right
        )

    def computes(self, terms: SubtermIndex) -> bool:
        """Whether it rewrites a function of a constructor, such as `FACT (SUC n)`, in `terms`."""
        return any(
            rule.right
            and rule.needs & _RECURSIVE_CONSTRUCTORS
            and head_of(rule.left) not in _NEED_NO_EQUATIONS
            and terms.has(rule.left)
            for rule in self.rules
        )

    def may_rewrite(self, constants: Set[str]) -> bool:
        """Whether some rule's left side has no constants but these."""
        return any(rule.needs <= constants for rule in self.rules)

    def undoes(self, other: "Lemma") -> bool:
        """Whether the two may rewrite in a circle."""
        return self._rewrites_result_of(other) and other._rewrites_result_of(self)

    def _rewrites_result_of(self, other: "Lemma") -> bool:
        return any(rule.right and other.right_sides.has(rule.left) for rule in self.rules)

    @cached_property
    def conclusion(self) -> Term | None:
        """The consequent that MATCH_MP_TAC would match, or None if it is no implication."""
        pair = operands("==>", generalized(self.statement)[1])
        return pair[1] if pair else None

    @cached_property
    def defines(self) -> str:
        """The name `c` if it says what `c x y` is, or what is in that set, and otherwise ""."""
        _, body = generalized(self.statement)
        equation = sides(body)
        if not equation:
            return ""
        left, right = equation
        variables: list[Term] = []
        membership = operands("IN", left)
        if membership and head_of(membership[-1]):
            *variables, left = membership
        name = head_of(left)
        for argument in spine(left)[1]:
            variables += operands(",", argument) or [argument]
        is_general = all(map(is_variable, variables)) and len(set(variables)) == len(variables)
        return name if is_general and name not in constants_of([right]) else ""

    @cached_property
    def induction(self) -> Induction | None:
        """Its range, if it reads `!P. cases ==> !x. P x` or `!P. cases ==> !x. guard x ==> P x`."""
        predicates, _ = generalized(self.statement)
        if len(predicates) != 1 or not self.conclusion:
            return None
        values, body = generalized(self.conclusion)
        *guards, claim = operands("==>", body) or [body]
        predicate, arguments = spine(claim)
        if len(values) != 1 or type(predicate) is not Bound or predicate.index != 1:
            return None
        if len(arguments) != 1 or any(spine(guard)[1] != arguments for guard in guards):
            return None
        constructors = {
            head_of(applied_to[0])
            for head, applied_to in map(spine, subterms(self.statement))
            if type(head) is Bound and applied_to and head.type is predicate.type
        }
        guard = head_of(guards[0]) if guards else ""
        return Induction(values[0].domain, guard, frozenset(constructors - {""}))

    def recursions(self, constructors: Set[str]) -> Iterator[tuple[ArgumentPath, str]]:
        """Yields where a left side has a constructor, and which: `FACT(SUC n)`, `sum(m..0) f`."""
        for rule in self.rules:
            if len(rule.conditions) > 1:
                continue
            term = rule.left
            path: ArgumentPath = ()
            for _ in range(2):  # The constructor may be under one function, or two.
                special = [pair for pair in enumerate(spine(term)[1]) if not is_variable(pair[1])]
                if len(special) != 1 or not head_of(term):
                    break
                [(index, argument)] = special
                path = (*path, (head_of(term), index))
                term = argument
                if head_of(term) in constructors:
                    if numeral_value(term) == 0 or all(map(is_variable, spine(term)[1])):
                        yield path, head_of(term)
                    break

    @cached_property
    def triggers(self) -> list[Term]:
        """The smallest subterms that mention every quantified variable."""
        binders, body = generalized(self.statement)
        found = [
            part
            for part in _outside_binders(body)
            if len(part.loose) == len(binders) > 0
            and head_of(part) not in LOGIC | {""}
            and domain_of(part.type) is None
        ]
        return sorted(found, key=lambda part: part.size)[:_MAX_TRIGGERS]

    def instances(self, terms: SubtermIndex) -> Iterator[tuple[Term, ...]]:
        """Yields values for its quantifiers, in their order, that put a trigger among `terms`."""
        for trigger in self.triggers:
            for bindings in terms.matches(trigger):
                values = [bindings.get(index) for index in reversed(range(len(trigger.loose)))]
                if all(value and not value.loose for value in values):
                    yield tuple(filter(None, values))


@lru_cache(maxsize=2**15)
def lemma_of(name: str, statement: Term) -> Lemma:
    """Returns the one Lemma for a theorem, so that a new index need not analyse it again."""
    return Lemma(name, statement)


def cite(lemmas: Iterable[Lemma]) -> tuple[Citation, ...]:
    return tuple(lemma.citation for lemma in lemmas)


def cite_as_rewrites(lemmas: Iterable[Lemma]) -> tuple[Citation, ...]:
    """Cites the lemmas, but for those that would undo the rewriting of an earlier one."""
    kept: list[Lemma] = []
    for lemma in lemmas:
        if not any(lemma.undoes(other) for other in kept):
            kept.append(lemma)
    return cite(kept)


def _variable_count(term: Term) -> int:
    return len(term.loose) + len(free_variables(term))


def _permutes(left: Term, right: Term) -> bool:
    return match(left, right) is not None and match(right, left) is not None


def _weight(term: Term) -> int:
    """Returns the term's size, with each numeral counted as one."""
    numerals = [part for part in subterms(term) if head_of(part) == "NUMERAL"]
    return term.size - sum(part.size - 1 for part in numerals)


def _outside_binders(term: Term) -> Iterator[Term]:
    """Yields the term and its arguments, at any depth, without entering an abstraction."""
    waiting = [term]
    while waiting:
        term = waiting.pop()
        yield term
        waiting += spine(term)[1]
