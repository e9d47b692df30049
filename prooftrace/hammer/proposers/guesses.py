"""Proposes the steps whose terms have to be guessed, by matching the best lemmas with the goal.

They are case splits on a lemma's condition, claims of one, instances, witnesses and chains.
"""

import itertools
from collections.abc import Iterator, Sequence

from prooftrace.hammer.building import opened
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.lemma import Lemma, cite
from prooftrace.hammer.lemmas.schemas import Schema, instances, merged, schemas_of
from prooftrace.hammer.proposers.quoting import nameable_variables
from prooftrace.hammer.shapes import (
    Bindings,
    SubtermIndex,
    bound_by,
    conjuncts,
    head_of,
    match,
    mentions_only,
    operands,
    spine,
    type_name,
)
from prooftrace.hammer.tactics import THEN_TIDY, Citation, Tactic
from prooftrace.hammer.theories import LOGIC
from prooftrace.hol.terms import Term, Var, free_variables, is_free_in, mk_eq, sides
from prooftrace.hol.types import domain_of
from prooftrace.hol_light.described import Goal

_LEMMAS = 10  # So many of the best are looked at.
_MATCHES = 3  # of one pattern
_BEAM = 3  # partial instances of one lemma
_LARGEST_GUESS = 60

# The most tactics of each kind for one goal.
_MAX_CASES = 3
_MAX_CLAIMS = 2
_MAX_INSTANCES = 5
_MAX_WITNESSES = 4
_MAX_CHAINS = 4
_MAX_COMPARISONS = 2


class GuessProposer:
    """Proposes those tactics for a goal that has been stripped. `lemmas` has the best first."""

    def __init__(self, goal: Goal, lemmas: Sequence[Lemma], index: LemmaIndex) -> None:
        self._goal = goal
        self._index = index
        self._variables = nameable_variables(goal)
        self._terms = SubtermIndex(goal.terms)
        self._facts = [part for each in goal.assumptions for part in conjuncts(each)]
        useful = [each for each in lemmas if not each.is_logic and not each.induction]
        self._schemas = [
            (lemma, schema) for lemma in useful[:_LEMMAS] for schema in schemas_of(lemma.statement)
        ]

    def tactics(self) -> Iterator[Tactic]:
        conditions = self._open_conditions()
        cases = dict.fromkeys((operands("~", each) or [each])[0] for each in conditions)
        for case in list(cases)[:_MAX_CASES]:
            yield Tactic("condition_cases", "ASM_CASES_TAC {0}" + THEN_TIDY, terms=(case,))
        for condition in conditions[:_MAX_CLAIMS]:
            yield Tactic("claim", "SUBGOAL_THEN {0} ASSUME_TAC", terms=(condition,))
        for case in itertools.islice(self._comparisons(), _MAX_COMPARISONS):
            yield Tactic("compare", "ASM_CASES_TAC {0}" + THEN_TIDY, terms=(case,))
        yield from itertools.islice(self._instances(), _MAX_INSTANCES)
        yield from itertools.islice(self._chains(), _MAX_CHAINS)
        for value in self._witnesses()[:_MAX_WITNESSES]:
            yield Tactic("matched_witness", "EXISTS_TAC {0}" + THEN_TIDY, terms=(value,))

    def _is_quotable(self, term: Term) -> bool:
        return term.size <= _LARGEST_GUESS and mentions_only(self._variables, term)

    def _is_decided(self, claim: Term) -> bool:
        atoms = [(operands("~", each) or [each])[0] for each in [claim, *self._facts]]
        return atoms[0] in atoms[1:] or atoms[0] is self._goal.conclusion

    def _matches(self, pattern: Term) -> list[Bindings]:
        closed = filter(_is_closed, self._terms.matches(pattern))
        return list(itertools.islice(closed, _MATCHES))

    def _open_conditions(self) -> list[Term]:
        """Returns what the lemmas that match the goal would need, and is not assumed."""
        found = [
            each
            for _, schema in self._schemas
            for trigger in (schema.triggers if schema.conditions else ())
            for bindings in self._matches(trigger)
            for condition in schema.conditions
            for each in instances(bindings, [condition])
        ]
        unique = dict.fromkeys(found)
        return [
            x for x in unique if free_variables(x) and self._is_quotable(x) and self._is_open(x)
        ]

    def _is_open(self, claim: Term) -> bool:
        pair = sides((operands("~", claim) or [claim])[0])
        return not self._is_decided(claim) and not (pair and pair[0] is pair[1])

    def _comparisons(self) -> Iterator[Term]:
        """Yields the equality, and for numbers the order, of two of the conclusion's variables."""
        own = [each for each in self._variables if is_free_in(each, self._goal.conclusion)]
        for first, second in itertools.combinations(own, 2):
            if first.type is second.type and domain_of(first.type) is None:
                cases: list[Term] = [mk_eq(first, second)]
                if type_name(first.type) in ("num", "int", "real"):
                    cases.append(self._index.builder.arithmetic("le", first, second))
                yield from filter(self._is_open, cases)

    def _instances(self) -> Iterator[Tactic]:
        """Yields lemmas at values at which their conditions are assumed, or their terms occur."""
        for lemma, schema in self._schemas:
            if not schema.variables or len(lemma.conjuncts) > 1 or lemma.defines or lemma.permutes:
                continue
            for bindings in self._partial_instances(schema)[:2]:
                values = instances(self._completed(bindings, schema), schema.variables)
                if values and all(map(self._is_quotable, values)):
                    fact = Citation(lemma.name, tuple(values))
                    yield Tactic("forward", "MP_TAC({lemmas})" + THEN_TIDY, (fact,))

    def _partial_instances(self, schema: Schema) -> list[Bindings]:
        """Matches as many of a lemma's conditions and triggers together as a beam search finds."""
        options = [self._assumed(each) for each in schema.conditions]
        options += [self._matches(each) for each in schema.triggers]
        beam: list[tuple[int, Bindings]] = [(0, {})]
        for matches in options:
            wider = [
                (count + 1, both)
                for count, bindings in beam
                for each in matches
                if (both := merged(bindings, each)) is not None
            ]
            beam = sorted([*wider, *beam], key=lambda pair: -pair[0])[:_BEAM]
        return [bindings for count, bindings in beam if count == beam[0][0] > 0]

    def _assumed(self, pattern: Term) -> list[Bindings]:
        if not head_of(pattern):
            return []
        matches = (match(pattern, fact) for fact in self._facts)
        return [each for each in matches if each and _is_closed(each)][:_MATCHES]

    def _completed(self, bindings: Bindings, schema: Schema) -> Bindings:
        """Gives each variable that is left one of the goal's own, of the same name if it can."""
        for variable in schema.variables:
            unused = [each for each in self._variables if each not in bindings.values()]
            for value in sorted(unused, key=lambda each: each.name != variable.name.split()[0]):
                if variable not in bindings:
                    bindings = merged(bindings, {variable: value}) or bindings
        return bindings

    def _chains(self) -> Iterator[Tactic]:
        """Yields lemmas such as transitivity, each with a term for the middle."""
        for lemma, schema in self._schemas:
            bindings = match(schema.claim, self._goal.conclusion) if head_of(schema.claim) else None
            if bindings is None or len(lemma.rules) != 1 or len(lemma.rules[0].conditions) != 1:
                continue
            left = [each for each in free_variables(*schema.conditions) if each not in bindings]
            if len(left) != 1:
                continue
            typed = instances(bindings, [left[0], *schema.conditions], kept=left)
            if not typed:
                continue
            middle, *conditions = typed
            if type(middle) is Var and not is_free_in(middle, *self._goal.terms):
                template = "MATCH_MP_TAC {lemmas} THEN EXISTS_TAC {0}" + THEN_TIDY
                for value in self._solutions(middle, conditions, [middle])[:2]:
                    yield Tactic("chain", template, cite([lemma]), (value,))

    def _witnesses(self) -> list[Term]:
        claim = self._goal.conclusion
        unknowns: list[Var] = []
        while binder := bound_by("?", claim):
            variable, claim = opened(binder, *self._goal.terms, *unknowns)
            unknowns.append(variable)
        return self._solutions(unknowns[0], list(conjuncts(claim)), unknowns) if unknowns else []

    def _solutions(self, unknown: Var, claims: Sequence[Term], unknowns: list[Var]) -> list[Term]:
        """Returns values with which one of the claims is assumed, is trivial, or is a lemma's."""
        claims = [each for each in claims if is_free_in(unknown, each)]
        found: list[Term] = []
        for claim in claims:
            known = {each: each for each in free_variables(claim) if each not in unknowns}
            candidates = [(claim, fact) for fact in self._facts]
            if pair := sides(claim):
                candidates += [pair, pair[::-1]]
            for pattern, term in candidates:
                bindings = match(pattern, term) or {}
                if unknown in bindings and merged(bindings, dict(known.items())) is not None:
                    found.append(bindings[unknown])
        found += [value for claim in claims for value in self._related(unknown, claim)]
        usable = [each for each in dict.fromkeys(found) if each.type is unknown.type]
        return [each for each in usable if not each.loose and self._is_quotable(each)]

    def _related(self, unknown: Var, claim: Term) -> Iterator[Term]:
        """For a claim such as `a <= unknown`, yields the `b` of each lemma's instance `a <= b`."""
        arguments = spine(claim)[1]
        if unknown not in arguments or head_of(claim) in LOGIC | {""}:
            return
        place = arguments.index(unknown)
        for _, schema in self._schemas:
            patterns = spine(schema.claim)[1]
            if head_of(schema.claim) != head_of(claim) or len(patterns) != len(arguments):
                continue
            pairs = [
                each for n, each in enumerate(zip(patterns, arguments, strict=True)) if n != place
            ]
            bindings: Bindings | None = {}
            for pattern, argument in pairs:
                bindings = merged(bindings, match(pattern, argument))
            if bindings:
                yield from instances(bindings, [patterns[place]])


def _is_closed(bindings: Bindings) -> bool:
    return not any(value.loose for value in bindings.values())
