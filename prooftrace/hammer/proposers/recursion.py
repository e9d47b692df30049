"""Proposes the steps that follow a function's own recursion: inductions, cases and unfoldings."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prooftrace.hammer.lemmas.definitions import Function
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.rewrites import OwnTheory
from prooftrace.hammer.proposers.quoting import (
    Template,
    assumptions_about,
    nameable_variables,
    quotable_subterms,
    undischarge_all,
)
from prooftrace.hammer.shapes import (
    generalized,
    has_conditional,
    head_of,
    mentions_only,
    numeral_value,
    spine,
    type_name,
)
from prooftrace.hammer.tactics import (
    SPLIT_AND_SIMPLIFY,
    SPLIT_AND_TIDY,
    THEN_SIMPLIFY,
    THEN_TIDY,
    Citation,
    Tactic,
    as_operand,
)
from prooftrace.hol.terms import Term, Var, free_variables
from prooftrace.hol.types import domain_of
from prooftrace.hol_light.described import Goal

_MAX_CALLS = 3  # that are each unfolded, or followed by an induction
_MAX_SPLITS = 3
_URGENT_WEIGHT = 3.0  # of a split that completes a pattern which a call has begun to match
_IDLE_WEIGHT = 0.3  # of any other split of a number, or of one that no equation waits for
_STRUCTURAL_WEIGHT = 0.2  # of a well-founded induction, where a structural one should do
_MAX_NUMERAL = 6  # that is written out with SUC
_MAX_STEPS = 4  # that one induction takes at once

_CASES = {"num": "num_CASES", "list": "list_CASES", "prod": "PAIR_SURJECTIVE"}


class FunctionCall(NamedTuple):
    """An application of a defined function to all its arguments."""

    term: Term
    function: Function

    @property
    def changing(self) -> list[Term]:
        """The arguments that are not passed on unchanged in each recursive call."""
        positions = {
            position
            for clause in self.function.clauses
            for arguments in clause.recursive_calls()
            for position, pattern in enumerate(clause.patterns)
            if arguments[position] is not pattern
        }
        return [each for n, each in enumerate(spine(self.term)[1]) if n in positions]

    @property
    def matched(self) -> list[tuple[Term, int]]:
        """The arguments that the equations take apart, each with the depth of its patterns."""
        columns = zip(*(clause.patterns for clause in self.function.clauses), strict=False)
        depths = [max(map(pattern_depth, column)) for column in columns]
        return [pair for pair in zip(spine(self.term)[1], depths, strict=False) if pair[1]]


def pattern_depth(pattern: Term) -> int:
    """Counts the constructors above a pattern's deepest variable. `n + 2` has two."""
    parts = spine(pattern)[1]
    if type(pattern) is Var:
        return 0
    if head_of(pattern) == "+":
        return sum(numeral_value(each) or pattern_depth(each) for each in parts)
    if head_of(pattern) in ("*", "NUMERAL"):
        return 1
    inner = [each for each in parts if each.type is pattern.type and free_variables(each)]
    return 1 + max(map(pattern_depth, inner), default=0)


class RecursionProposer:
    """Proposes tactics for the calls, in an opened goal, of the functions of its own theory."""

    def __init__(self, goal: Goal, theory: OwnTheory, index: LemmaIndex) -> None:
        self._goal = goal
        self._theory = theory
        self._index = index
        self._variables = nameable_variables(goal)
        self._calls = [
            FunctionCall(part, function)
            for part in quotable_subterms(goal)
            if (function := theory.functions.get(head_of(part)))
            and len(spine(part)[1]) == len(function.clauses[0].patterns)
        ]

    def tactics(self) -> Iterator[Tactic]:
        yield from self._unfoldings()
        yield from self._splits()
        yield from self._numerals_as_successors()
        if self._calls and has_conditional(self._goal.conclusion):
            yield Tactic("simplify_cases", SPLIT_AND_SIMPLIFY, self._theory.rewrites())
        if mentions_only(self._variables, *self._goal.terms):
            recursive = [each for each in self._calls if each.function.is_recursive]
            for call in recursive[:_MAX_CALLS]:
                yield from self._stepped_inductions(call)
                yield from self._measured_inductions(call)

    def accumulators(self, variables: Sequence[Var]) -> list[Var]:
        """Returns the other variables that change as a function recurses on these.

        An induction on these must generalize them.
        """
        changing = []
        for call in self._calls:
            others = [x for x in call.changing if set(variables).isdisjoint(free_variables(x))]
            changing += others if len(others) < len(call.changing) else []
        return [each for each in free_variables(*changing) if each in self._variables]

    def recurses_on(self, variable: Var) -> bool:
        """Whether a recursive function of the goal takes this very variable apart."""
        recursive = [each for each in self._calls if each.function.is_recursive]
        return any(argument is variable for call in recursive for argument, _ in call.matched)

    def _unfoldings(self) -> Iterator[Tactic]:
        """Yields one unfolding of each call that the simplifier would unfold for ever."""
        endless = [each for each in self._calls if not each.function.lemma.terminates]
        undischarge = undischarge_all(self._goal)
        for term, function in endless[:_MAX_CALLS]:
            unfold = "SUBST1_TAC(ONCE_REWRITE_CONV[{lemmas}] {0})"
            template = f"{undischarge}{unfold} THEN {SPLIT_AND_TIDY}"
            yield Tactic("unfold_call", template, (function.lemma.citation,), (term,))

    def _splits(self) -> Iterator[Tactic]:
        """Yields case splits on the variables that keep a function's equations from applying."""
        begun = [call for call in self._calls if self._has_begun_to_match(call)]
        urgent = [term for call in begun for term in _stuck_variables(call)]
        stuck = [term for call in self._calls for term in _stuck_variables(call)]
        own = [each for each in self._variables if type_name(each.type) not in _CASES]
        splits = [(term, self._cases(term)) for term in dict.fromkeys([*urgent, *stuck, *own])]
        undischarge = undischarge_all(self._goal)
        for term, theorem in [pair for pair in splits if pair[1]][:_MAX_SPLITS]:
            template = f"{undischarge}STRUCT_CASES_TAC(ISPEC {{0}} {theorem}){THEN_SIMPLIFY}"
            weight = 1.0 if term in stuck and type_name(term.type) != "num" else _IDLE_WEIGHT
            weight = _URGENT_WEIGHT if term in urgent else weight
            yield Tactic("datatype_cases", template, self._theory.rewrites(), (term,), weight)

    def _cases(self, term: Term) -> str:
        """Returns the theorem that lists the forms of a term's type, as a script writes it."""
        ty = type_name(term.type)
        name = _CASES.get(ty, f'cases "{ty}"')
        for part in self._index[name].conjuncts if name in self._index else ():
            if type_name(generalized(part.statement)[0][0].domain) == ty:
                return as_operand(part.citation.text(self._index.quote))
        return ""

    def _has_begun_to_match(self, call: FunctionCall) -> bool:
        """Whether a constructor stands in a call. A number counts only beside another argument."""
        heads = [head_of(each) for each, _ in call.matched]
        has_zero = any(numeral_value(each) == 0 for each, _ in call.matched)
        return has_zero or (heads != ["SUC"] and not self._index.constructors.isdisjoint(heads))

    def _numerals_as_successors(self) -> Iterator[Tactic]:
        """Yields the unfolding of calls such as `f 2 x`, for equations that are about `SUC n`."""
        numbers = [
            numeral_value(argument) or 0
            for call in self._calls
            if call.function.has_numeric_patterns and call.function.lemma.terminates
            if any(free_variables(x) or domain_of(x.type) for x in spine(call.term)[1])
            for argument, _ in call.matched
        ]
        if largest := max((each for each in numbers if each <= _MAX_NUMERAL), default=0):
            successors = [Citation(f"num_CONV `{each}`") for each in range(largest, 0, -1)]
            undischarge = undischarge_all(self._goal)
            template = undischarge + "REWRITE_TAC[{lemmas}] THEN CONV_TAC NUM_REDUCE_CONV"
            yield Tactic("successors", template, (*successors, *self._theory.rewrites()))

    def _stepped_inductions(self, call: FunctionCall) -> Iterator[Tactic]:
        """Yields inductions that assume a claim of several predecessors, as `n + 2` asks for."""
        for argument, depth in call.matched:
            for variable in free_variables(argument) if 1 < depth <= _MAX_STEPS else ():
                if principle := _stepped_principle(type_name(variable.type), depth):
                    template = Template()
                    steps = self._generalizing(template, [variable]) + principle + THEN_TIDY
                    yield Tactic("recursion", steps, terms=template.terms)

    def _measured_inductions(self, call: FunctionCall) -> Iterator[Tactic]:
        """Yields well-founded inductions, for a recursion that is not on one constructor."""
        is_structural = call.function.lemma.terminates and all(self._is_structural(call))
        if is_structural and len(call.matched) == 1:
            return
        weight = _STRUCTURAL_WEIGHT if is_structural else 1.0
        changing = [each for each in free_variables(*call.changing) if self._size(each)]
        for variables, measure in self._measures(changing[:2]):
            template = Template()
            steps = self._generalizing(template, variables, quantified=False)
            steps += f"WF_INDUCT_TAC {template.slot(measure)}"
            lemmas: tuple[Citation, ...] = ()
            if not call.function.lemma.terminates:
                unfold = f"SUBST1_TAC(ONCE_REWRITE_CONV[{{lemmas}}] {template.slot(call.term)})"
                is_free = not set(free_variables(call.term)) & set(self.accumulators(variables))
                if is_free:
                    steps += f" THEN {unfold} THEN {SPLIT_AND_TIDY}"
                    lemmas = (call.function.lemma.citation,)
            yield Tactic("recursion", steps, lemmas, template.terms, weight)

    def _is_structural(self, call: FunctionCall) -> Iterator[bool]:
        """Yields for each recursive call whether some argument is a part of its pattern."""
        for clause in call.function.clauses:
            for arguments in clause.recursive_calls():
                yield any(map(_is_part, arguments, clause.patterns))

    def _measures(self, variables: Sequence[Var]) -> Iterator[tuple[Sequence[Var], Term]]:
        """Yields terms that may decrease in each recursive call, each with its variables."""
        build = self._index.builder
        sizes = [size for each in variables if (size := self._size(each))]
        yield from (([variable], size) for variable, size in zip(variables, sizes, strict=True))
        if len(sizes) == 2:
            yield variables, build.arithmetic("add", *sizes)
        numbers = [each for each in self._variables if type_name(each.type) == "num"]
        for limit, counter in itertools.product(numbers, variables):
            if limit not in variables and limit.type is counter.type:
                yield [limit, counter], build.arithmetic("sub", limit, counter)

    def _size(self, variable: Var) -> Term | None:
        build = self._index.builder
        if type_name(variable.type) == "list":
            return build.applied("LENGTH", build.type("num"), variable)
        return variable if type_name(variable.type) == "num" else None

    def _generalizing(
        self, template: Template, variables: Sequence[Var], quantified: bool = True
    ) -> str:
        """Returns the steps before an induction on the variables, which end up `quantified`."""
        others = self.accumulators(variables)
        moved = assumptions_about(self._goal, [*variables, *others])
        steps = template.undischarging(self._goal, moved)
        return steps + template.generalizing([*variables, *others] if quantified else others)


def _is_part(argument: Term, pattern: Term) -> bool:
    """Whether an argument is smaller than its pattern by some constructors."""
    if type(pattern) is Var or head_of(pattern) == "*":
        return False
    is_step = head_of(pattern) == head_of(argument) and argument is not pattern
    return type(argument) is Var or (is_step and pattern_depth(argument) < pattern_depth(pattern))


def _stuck_variables(call: FunctionCall) -> Iterator[Term]:
    """Yields the variables of a call that stand where some equation has a constructor."""
    arguments = spine(call.term)[1]
    waiting = [
        pair
        for each in call.function.clauses
        for pair in zip(each.patterns, arguments, strict=True)
    ]
    for pattern, argument in waiting:  # It grows as it is read.
        if type(pattern) is Var:
            continue
        parts = spine(argument)[1]
        if type(argument) is Var:
            yield argument
        elif head_of(pattern) == "+" and head_of(argument) in ("+", "SUC"):
            waiting += [(pattern, each) for each in parts]
        elif head_of(pattern) == head_of(argument):
            waiting += zip(spine(pattern)[1], parts, strict=True)


def _stepped_principle(ty: str, depth: int) -> str:
    """Returns an induction that proves a claim of a value and of its next successors together."""
    if ty == "num":
        claims = " /\\ ".join(f"P({'SUC(' * count}n{')' * count})" for count in range(depth))
        return f"MATCH_MP_TAC(MESON[] `(!n. {claims}) ==> !n. P n`) THEN INDUCT_TAC"
    if ty == "list":
        claims = "(!l:A list. P l /\\ !x. P(CONS x l)) ==> !l. P l"
        return f"MATCH_MP_TAC(MESON[] `{claims}`) THEN LIST_INDUCT_TAC"
    return ""
