"""Proposes the tactics that are worth trying on a subgoal.

The tactics that take lemmas from the subgoal's shortlist are made here, and the others in the
neighbouring modules. Within each kind the likeliest come first, since a later one gets a lower
prior. The counts and weights are set by hand.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator

import numpy as np

from prooftrace.hammer.lemmas.index import WELL_DEVELOPED, LemmaIndex
from prooftrace.hammer.lemmas.lemma import Lemma, cite, cite_as_rewrites
from prooftrace.hammer.lemmas.rewrites import OwnTheory
from prooftrace.hammer.lemmas.shortlist import LemmaFit, Shortlist
from prooftrace.hammer.proposers.computation import ComputationProposer
from prooftrace.hammer.proposers.enumeration import enumerations
from prooftrace.hammer.proposers.guesses import GuessProposer
from prooftrace.hammer.proposers.instantiation import instantiations
from prooftrace.hammer.proposers.nonlinear import nonlinear_tactics
from prooftrace.hammer.proposers.procedures import procedures
from prooftrace.hammer.proposers.quoting import asm_prefix, undischarge_all
from prooftrace.hammer.proposers.recursion import RecursionProposer
from prooftrace.hammer.proposers.relations import direct_inductions, inversions, rule_inductions
from prooftrace.hammer.proposers.remainders import as_remainders, by_remainders
from prooftrace.hammer.proposers.steering import procedure_tactics, steered_tactics
from prooftrace.hammer.proposers.structure import StructuralProposer
from prooftrace.hammer.proposers.successors import successor_forms
from prooftrace.hammer.proposers.transfer import transfers
from prooftrace.hammer.shapes import (
    SubtermIndex,
    claim_of,
    constants_of,
    generalized,
    head_of,
    is_encodable,
    match,
    operands,
    spine,
)
from prooftrace.hammer.tactics import THEN_TIDY, UNDISCHARGE_ALL, Citation, Tactic
from prooftrace.hammer.theories import INT, NUM, REAL, SETS
from prooftrace.hol_light.described import Goal

_UNFOLDING_ROUNDS = 2  # of further definitions, for the constants in those so far

# The lengths of the lists of lemmas. A tuple gives one tactic for each length.
_SET_TAC_LEMMAS = (2, 5)
_SIMPLIFIER_LEMMAS = (8, 3, 20)
_FITTING_LEMMAS = (2, 6)
_MESON_LEMMAS = (0, 1, 2, 4, 7)
_TOP_REWRITES = (1, 2, 4, 8)
_TOP_SIMPLIFIED = 12
_FEW_FOR_Z3 = 16
_EQUATIONS = 6
_SHRINKING_LEMMAS = 24
_LEADING_REWRITES = 8  # The constants that so many bring in make other rewrites reachable.

# Of each lemma, so many matches are looked at and so many kept; so many in all become tactics.
_MATCHES_PER_LEMMA = 6
_INSTANCES_PER_LEMMA = 2
_INSTANCES = 6

_SET_RELATIONS = ("EXTENSION", "SUBSET", "DISJOINT")
_MEMBERSHIP = """IN_ELIM_THM NOT_IN_EMPTY IN_UNIV IN_UNION IN_INTER IN_DIFF IN_INSERT IN_DELETE
    IN_IMAGE IN_UNIONS IN_INTERS IN_NUMSEG IN_CROSS FORALL_PAIR_THM EXISTS_PAIR_THM
    PAIR_EQ""".split()  # noqa: SIM905

FitFilter = Callable[[LemmaFit], bool]


class TacticProposer:
    """Proposes the tactics for one subgoal, given its ranked shortlist of lemmas."""

    def __init__(self, goal: Goal, shortlist: Shortlist, index: LemmaIndex) -> None:
        self._goal = goal
        self._index = index
        self._ranked = list(zip(shortlist.lemmas, shortlist.fits, strict=True))
        self._is_learned = shortlist.next_scores is not None
        self._ranked_for_next = self._ranked
        if shortlist.next_scores is not None:
            order = np.argsort(-shortlist.next_scores, kind="stable")
            self._ranked_for_next = [self._ranked[row] for row in order]
        self._constants = set(constants_of(goal.terms))
        self._theory = OwnTheory(goal.terms, index)
        self._conclusion = SubtermIndex([goal.conclusion])
        self._asm = asm_prefix(goal)
        self._undischarge = undischarge_all(goal)

    def tactics(self, is_last: bool = False) -> list[Tactic]:
        """Returns the distinct tactics that the index offers.

        One that does as well after stripping is left for then, unless this step `is_last` on its
        branch.
        """
        goal, index, theory = self._goal, self._index, self._theory
        structure = StructuralProposer(goal, index, theory)
        head = "" if is_last else head_of(self._goal.conclusion)
        tactics = [
            *steered_tactics(goal, index),
            *ComputationProposer(goal, theory, index).tactics(),
            *direct_inductions(goal, theory, index),
        ]
        if head == "!":
            return self._offered([*tactics, *structure.openings()])
        tactics += [
            *procedures(goal, index),
            *procedure_tactics(goal, index),
            *successor_forms(goal, theory, index),
            *transfers(goal, index),
            *inversions(goal, theory, index),
            *self._simplifications(),
            *self._unfoldings(),
            *self._rewritings(),
            *self._z3_questions(),
            *self._by_rank(),
        ]
        if head != "==>":
            tactics += [*self._first_order(), *self._backward_steps(), *self._instances()]
            tactics += [*instantiations(goal, index), *enumerations(goal, index)]
            tactics += [*as_remainders(goal), *by_remainders(goal, index.builder)]
            tactics += [*rule_inductions(goal, theory, index), *nonlinear_tactics(goal, index)]
            tactics += GuessProposer(goal, [lemma for lemma, _ in self._ranked], index).tactics()
        tactics += [*RecursionProposer(goal, theory, index).tactics(), *structure.tactics()]
        return self._offered(tactics)

    def _offered(self, tactics: list[Tactic]) -> list[Tactic]:
        distinct: dict[Hashable, Tactic] = {}
        for tactic in tactics:
            if self._index.offers(tactic.kind):
                key = (tactic.template or tactic.kind, tactic.lemmas, tactic.terms)
                distinct.setdefault(key, tactic)
        return list(distinct.values())

    def _best(self, where: FitFilter = lambda _: True, *, count: int) -> list[Lemma]:
        return [lemma for lemma, fit in self._ranked if where(fit)][:count]

    def _best_for_next(self, where: FitFilter, *, count: int) -> list[Lemma]:
        return [lemma for lemma, fit in self._ranked_for_next if where(fit)][:count]

    def _reachable(self, where: FitFilter = lambda _: True) -> list[Lemma]:
        """Returns rewrites for the goal's constants, or for those that the best ones bring in."""
        lemmas = [lemma for lemma, fit in self._ranked if fit.simplifies and where(fit)]
        direct = [lemma for lemma in lemmas if lemma.may_rewrite(self._constants)]
        constants = self._constants.union(*(each.constants for each in direct[:_LEADING_REWRITES]))
        return [lemma for lemma in lemmas if lemma.may_rewrite(constants)]

    def _z3_questions(self) -> Iterator[Tactic]:
        if not all(map(is_encodable, self._goal.terms)):
            return
        usable = [lemma for lemma, _ in self._ranked if lemma.is_first_order]
        yield Tactic("sift", "", cite(usable))
        if self._is_learned:
            yield Tactic("sift", "", cite(usable[:_FEW_FOR_Z3]), weight=0.5)
        if self._constants & (NUM | INT | REAL | {"NUMERAL"}):
            beyond_arithmetic = [lemma for lemma in usable if not lemma.is_linear]
            yield Tactic("sift_arithmetic", "", cite(beyond_arithmetic))
            if self._is_learned:
                few = cite(beyond_arithmetic[:_FEW_FOR_Z3])
                yield Tactic("sift_arithmetic", "", few, weight=0.5)

    def _by_rank(self) -> Iterator[Tactic]:
        """Yields tactics with just the best lemmas, which pays only with the learned ranker."""
        if not self._is_learned:
            return
        for count in _MESON_LEMMAS:
            lemmas = cite(self._best(count=count))
            yield Tactic("meson_top", self._asm + "MESON_TAC[{lemmas}]", lemmas)
        rewrites = self._best_for_next(lambda fit: fit.terminates, count=max(_TOP_REWRITES))
        for count in _TOP_REWRITES:
            if any(self._conclusion.has(x.left) for each in rewrites[:count] for x in each.rules):
                lemmas = cite_as_rewrites(rewrites[:count])
                yield Tactic("rewrite_top", self._asm + "REWRITE_TAC[{lemmas}]", lemmas)
        safe = self._best(lambda fit: fit.terminates and not fit.needs_guess, count=_TOP_SIMPLIFIED)
        yield Tactic("simplify_top", self._asm + "SIMP_TAC[{lemmas}]", cite_as_rewrites(safe))

    def _first_order(self) -> Iterator[Tactic]:
        fitting = self._best(lambda fit: not fit.is_foreign, count=4)
        yield Tactic("meson", self._asm + "MESON_TAC[{lemmas}]", cite(fitting))
        if self._constants & SETS:
            template = "ASM SET_TAC[{lemmas}]" if self._goal.assumptions else "SET_TAC[{lemmas}]"
            for count in _SET_TAC_LEMMAS:
                yield Tactic("set_with", template, cite(self._best(count=count)))

    def _simplifications(self) -> Iterator[Tactic]:
        """Yields the simplifiers that can start; one that starts like another gets less weight."""
        matching = {lemma.name for lemma, fit in self._ranked if fit.rewrites}
        seen: set[frozenset[str]] = set()
        for tactic in self._simplifiers():
            start = frozenset(matching.intersection(lemma.name for lemma in tactic.lemmas))
            if tactic.kind in ("tidy", "members", "shrink_all", "simplify_own"):
                yield tactic
            elif start in seen:
                yield tactic._replace(weight=tactic.weight * 0.3)
            elif start:
                seen.add(start)
                yield tactic

    def _simplifiers(self) -> Iterator[Tactic]:
        simplify = self._asm + "SIMP_TAC[{lemmas}]"
        numerals = self._index.cite("ARITH") if "NUMERAL" in self._constants else ()
        yield Tactic("tidy", simplify, numerals)

        goal_terms = SubtermIndex(self._goal.terms)
        for unfolding, weight in ((False, 1.0), (True, 0.5)):
            own = self._theory.rewrites(unfolding)
            rules = [rule for each in own for rule in self._index[each.name].rules]
            if any(goal_terms.has(rule.left) for rule in rules):
                template = self._undischarge + "SIMP_TAC[{lemmas}]"
                yield Tactic("simplify_own", template, own, weight=weight)

        equations = [
            lemma
            for lemma, fit in self._ranked
            if fit.simplifies and lemma.computes(self._conclusion)
        ]
        if equations:
            yield Tactic("shrink", simplify, cite_as_rewrites(equations[:_EQUATIONS]), weight=2.0)
        smaller = self._reachable(lambda fit: fit.shrinks and not fit.is_definition)
        shrinking = cite(smaller[:_SHRINKING_LEMMAS]) + numerals
        yield Tactic("shrink", simplify, shrinking)
        if self._goal.assumptions:
            yield Tactic("shrink_all", UNDISCHARGE_ALL + "SIMP_TAC[{lemmas}]", shrinking)

        for kind, reachable in (
            ("simplify", self._reachable(lambda fit: not fit.is_definition)),
            ("simplify_unfolding", self._reachable()),
        ):
            for count in _SIMPLIFIER_LEMMAS:
                yield Tactic(kind, simplify, cite_as_rewrites(reachable[:count]))
        for count in _FITTING_LEMMAS:
            fitting = self._best(lambda fit: fit.rewrites and fit.simplifies, count=count)
            yield Tactic("simplify_fitting", simplify, cite_as_rewrites(fitting))

        if self._constants & SETS:
            rewrite = self._undischarge + "REWRITE_TAC[{lemmas}]"
            yield Tactic("members", rewrite, self._index.cite(*_SET_RELATIONS, *_MEMBERSHIP))
            yield Tactic("members", rewrite, self._index.cite(*_MEMBERSHIP))

    def _unfoldings(self) -> Iterator[Tactic]:
        """Yields rewrites with the definitions of all the little-known constants, or of any one."""
        index = self._index
        definitions = self._best(lambda fit: fit.defines, count=8)
        everywhere = self._undischarge + "REWRITE_TAC[{lemmas}]"
        new = [lemma for lemma in definitions if index.is_little_known(lemma.defines)]
        best = {lemma.defines: lemma for lemma in reversed(new)}  # by constant
        if best:
            yield Tactic("unfold_all", everywhere, cite_as_rewrites(best.values()))
            for _ in range(_UNFOLDING_ROUNDS):
                for name in [name for lemma in best.values() for name in lemma.constants]:
                    positions = index.definitions(name)
                    if positions and index.is_little_known(name):
                        best.setdefault(name, index.lemmas[positions[0]])
                yield Tactic("unfold_all", everywhere, cite_as_rewrites(best.values()), weight=0.6)
        for lemma in definitions:
            weight = 1 / (1 + index.mentions(lemma.defines) / WELL_DEVELOPED)
            yield Tactic("unfold", everywhere, cite([lemma]), weight=weight)
            if self._conclusion.has(lemma.rules[0].left):
                yield Tactic("unfold", "REWRITE_TAC[{lemmas}]", cite([lemma]), weight=weight)

    def _rewritings(self) -> Iterator[Tactic]:
        """Yields rewrites with one lemma, in either direction."""

        def forwards(fit: LemmaFit) -> bool:
            return fit.rewrites and not (fit.defines or fit.is_logic or fit.permutes)

        def in_assumptions(fit: LemmaFit) -> bool:
            is_unsuited = fit.is_conditional or fit.is_logic or fit.permutes
            return fit.rewrites_assumption and not is_unsuited

        def backwards(fit: LemmaFit) -> bool:
            return fit.reverses and not (fit.is_logic or fit.permutes)

        def with_conditions(fit: LemmaFit) -> bool:
            return fit.rewrites and fit.is_conditional and not (fit.applies or fit.is_logic)

        for lemma in self._best_for_next(forwards, count=8):
            name = f"{self._asm}SIMP_TAC" if lemma.terminates else "ONCE_REWRITE_TAC"
            yield Tactic("rewrite", name + "[{lemmas}]", cite([lemma]))
        for lemma in self._best_for_next(in_assumptions, count=3):
            yield Tactic("rewrite", self._undischarge + "ONCE_REWRITE_TAC[{lemmas}]", cite([lemma]))
        for lemma in self._best_for_next(backwards, count=5):
            is_conditional = any(rule.conditions for rule in lemma.rules)
            name = f"{self._asm}SIMP_TAC" if is_conditional else "ONCE_REWRITE_TAC"
            yield Tactic("reverse", name + "[GSYM {lemmas}]", cite([lemma]))
        for lemma in self._best_for_next(with_conditions, count=3):
            yield Tactic("conditional", "IMP_REWRITE_TAC[{lemmas}]", cite([lemma]))
        yield from self._one_sided_rewritings()

    def _one_sided_rewritings(self) -> Iterator[Tactic]:
        """Yields rewrites of one side of a relation, where rewriting both would change too much."""
        halves = [SubtermIndex([each]) for each in spine(self._goal.conclusion)[1]]
        if len(halves) != 2:
            return
        for lemma in self._best_for_next(
            lambda fit: fit.rewrites and not fit.is_conditional, count=3
        ):
            if all(any(half.has(rule.left) for rule in lemma.rules) for half in halves):
                for side in ("LAND", "RAND"):
                    template = f"GEN_REWRITE_TAC ({side}_CONV o ONCE_DEPTH_CONV) [{{lemmas}}]"
                    yield Tactic("rewrite_side", template, cite([lemma]))

    def _backward_steps(self) -> Iterator[Tactic]:
        """Yields uses of a lemma or an assumption whose consequent matches the goal."""
        for lemma in self._best_for_next(lambda fit: fit.applies and fit.is_conditional, count=6):
            is_plain = len(lemma.rules) == len(lemma.rules[0].conditions) == 1
            template = "MATCH_MP_TAC {lemmas}" if is_plain else "IMP_REWRITE_TAC[{lemmas}]"
            is_vague = lemma.needs_guess or max(len(rule.needs) for rule in lemma.rules) < 2
            weight = 0.4 if is_vague else 1.0
            yield Tactic("apply", template + THEN_TIDY, cite([lemma]), weight=weight)
        claim = claim_of(self._goal.conclusion)
        for assumption in self._goal.assumptions:
            pair = operands("==>", generalized(assumption)[1])
            if pair and match(generalized(pair[1])[1], claim) is not None:
                yield Tactic("apply_assumption", f"FIRST_X_ASSUM MATCH_MP_TAC{THEN_TIDY}")

    def _instances(self) -> Iterator[Tactic]:
        """Yields lemmas at the goal's own terms, as facts for procedures that take no lemmas."""

        def is_informative(fit: LemmaFit) -> bool:
            return not (fit.is_logic or fit.permutes or fit.defines)

        goal_terms = SubtermIndex(self._goal.terms)
        facts: list[Citation] = []
        for lemma in self._best(is_informative, count=24):
            matches = itertools.islice(lemma.instances(goal_terms), _MATCHES_PER_LEMMA)
            distinct = list(dict.fromkeys(matches))
            facts += [Citation(lemma.name, values) for values in distinct[:_INSTANCES_PER_LEMMA]]
        for fact in facts[:_INSTANCES]:
            yield Tactic("instance", "MP_TAC({lemmas})", (fact,))
