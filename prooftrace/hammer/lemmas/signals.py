"""Computes, for all lemmas at once, the signals from which the learned ranker scores them.

No signal names a constant or a lemma, so the ranker carries over to a library that it has not seen.
Most say what the proofs of similar theorems, and the steps on similar goals, have cited.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from prooftrace.hammer.lemmas.lemma import Lemma
from prooftrace.hammer.memory.families import bit_of
from prooftrace.hammer.memory.features import (
    Cosines,
    GoalIndex,
    features_of,
    goal_vectors,
    indicator_rows,
    largest,
    name_hash,
)
from prooftrace.hammer.memory.steps import RecordedSteps
from prooftrace.hammer.shapes import claim_of, conjuncts, constants_of
from prooftrace.hammer.theories import LOGIC, NUMERALS
from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.terms import Term
from th2vec.ragged import Array

CANDIDATES = 320  # So many lemmas go to the ranker.
NEAREST_STEPS = 48
LEMMA_SIGNALS = 54

_NEAREST_THEOREMS = 40
_FEW_VOTERS = 4
_DISCOUNT = 0.7  # on a citation, for each step that it lies below the goal
_LEVELS = 6  # Citations further below count only as the theorem's.
_RECENT_PROOFS = (4, 20, 150)  # the time constants of the counts of recent citations

# How a step may use a lemma.
USAGES = (
    bit_of("rewrite", "simplify"),
    bit_of("rewrite once"),
    bit_of("first order", "sets"),
    bit_of("apply", "transitivity"),
    bit_of("instance", "forward"),
)

# Each match is of one part of the lemmas against one part of the goal.
_LEFT, _RIGHT, _CLAIM, _CONDITION = range(4)
_IN_CONCLUSION, _IN_ASSUMPTIONS, _AS_CLAIM = range(3)
_MATCHES = (
    (_LEFT, _IN_CONCLUSION),
    (_LEFT, _IN_ASSUMPTIONS),
    (_RIGHT, _IN_CONCLUSION),
    (_CLAIM, _AS_CLAIM),
    (_CONDITION, _IN_CONCLUSION),
    (_CONDITION, _IN_ASSUMPTIONS),
)


class LibraryTables:
    """A library's statements, citations and recorded steps as sparse matrices.

    `cited` has the names that some theorems' proofs cite, for those that have no recorded steps.
    """

    @no_cycle_collection()
    def __init__(
        self, lemmas: Sequence[Lemma], cited: Mapping[str, Sequence[str]], steps: RecordedSteps
    ) -> None:
        count = len(lemmas)
        cited = {**cited, **steps.proofs.cited_names()}
        positions = {lemma.name: position for position, lemma in enumerate(lemmas)}
        self.steps = steps
        self.statements = GoalIndex(goal_vectors([[lemma.statement] for lemma in lemmas]))
        earlier = [
            {
                positions[name]
                for name in cited.get(lemma.name, ())
                if positions.get(name, own) < own
            }
            for own, lemma in enumerate(lemmas)
        ]
        self.citations = indicator_rows(earlier, count)
        self.constant_ids: dict[str, int] = {}
        ids = [
            [
                self.constant_ids.setdefault(x, len(self.constant_ids))
                for x in _topics(each.constants)
            ]
            for each in lemmas
        ]
        self.constants = indicator_rows(ids, len(self.constant_ids))
        self.defined = np.array([self.constant_ids.get(each.defines, -1) for each in lemmas], int)
        skeletons = [features_of(lemma.statement).skeleton for lemma in lemmas]
        self.skeleton_groups = np.unique(skeletons, return_inverse=True)[1]
        self.shapes = np.array([_shape_signals(each) for each in lemmas], np.float32).reshape(-1, 7)
        self._index_patterns(lemmas)
        self._index_steps(positions)

    def _index_patterns(self, lemmas: Sequence[Lemma]) -> None:
        found = [
            (position, part, needed)
            for position, lemma in enumerate(lemmas)
            for part, needed in _patterns(lemma)
            if needed
        ]
        found.sort(key=lambda each: len(each[2]))  # The largest match is assigned last, and stays.
        self._pattern_owners = np.array([position for position, _, _ in found], int)
        self._pattern_parts = np.array([part for _, part, _ in found], int)
        self._pattern_sizes = np.array([len(needed) for _, _, needed in found], int)
        self._patterns = indicator_rows([needed for _, _, needed in found]).T.tocsr()

    def _index_steps(self, positions: Mapping[str, int]) -> None:
        steps = self.steps
        by_tactic = [
            [positions[name] for name in tactic.cited if name in positions]
            for _, tactic in steps.proofs.tactics()
        ]
        firsts = np.cumsum([0, *(len(proof.tactics) for proof in steps.proofs)])
        tactics = firsts[steps.owners] + steps.rows["tactic"]
        self.cited_by_step = indicator_rows(by_tactic, len(positions))[tactics]
        below = np.flatnonzero(steps.rows["parent"])
        discounts = np.full(len(below), _DISCOUNT, np.float32)
        places = (below - steps.rows["parent"][below], below)
        children = sparse.csr_array((discounts, places), (len(steps), len(steps)))
        self.cited_below = self.cited_by_step
        for _ in range(_LEVELS):
            self.cited_below = self.cited_by_step + children @ self.cited_below
        self.cited_below.data = self.cited_below.data.clip(max=1)

    def matches(self, terms: Sequence[Term]) -> Array:
        """Returns [matches, lemmas]: the size of the largest pattern that the goal may match."""
        conclusion, *assumptions = map(features_of, terms)
        zones = [
            set(conclusion.patterns),
            {pattern for each in assumptions for pattern in each.patterns},
            _as_claim(claim_of(terms[0])),
        ]
        is_met = (indicator_rows(zones) @ self._patterns).toarray() >= self._pattern_sizes
        sizes = np.zeros((len(_MATCHES), len(self.defined)), np.float32)
        by_zone = [np.flatnonzero(row) for row in is_met]
        for row, (part, zone) in zip(sizes, _MATCHES, strict=True):
            met = by_zone[zone][self._pattern_parts[by_zone[zone]] == part]
            row[self._pattern_owners[met]] = np.log1p(self._pattern_sizes[met])
        return sizes


def _topics(constants: Collection[str]) -> list[str]:
    return [name for name in constants if name not in LOGIC and name not in NUMERALS]


def _shape_signals(lemma: Lemma) -> list[float]:
    rules = lemma.rules
    return [
        np.log(lemma.statement.size) / 2 - 1.5,
        np.log(len(rules)),
        np.log1p(len(_topics(lemma.constants))),
        any(rule.conditions for rule in rules),
        any(rule.right for rule in rules),
        bool(lemma.defines),
        lemma.name.islower(),  # as definitions are named
    ]


def _patterns(lemma: Lemma) -> Iterator[tuple[int, set[int]]]:
    for rule in lemma.rules:
        yield _LEFT, set(features_of(rule.left).patterns)
        yield _CLAIM, _as_claim(rule.statement)
        if rule.right:
            yield _RIGHT, set(features_of(rule.right).patterns)
        for condition in rule.conditions:
            for each in conjuncts(condition):
                yield _CONDITION, set(features_of(each).patterns)


def _as_claim(term: Term) -> set[int]:
    """Returns a term's patterns, and one that only a term with the same head has."""
    features = features_of(term)
    return {hash((name_hash("claim"), features.constant)), *features.patterns}


class GoalSignals(NamedTuple):
    """What is known of one goal: the lemmas that may help, and the steps on similar goals."""

    candidates: Array  # positions of lemmas, by falling `priors`
    priors: Array  # [candidates], a logit that is set by hand
    signals: Array  # [candidates, LEMMA_SIGNALS]
    step_cosines: Array  # [visible steps]
    nearest_steps: Array
    theorem_signals: Array  # to give with this goal's subgoals


class LemmaSignals:
    """The signals of the first `lemmas` lemmas, from the first `steps` steps and nothing later."""

    def __init__(self, tables: LibraryTables, lemmas: int, steps: int) -> None:
        self._tables = tables
        self._count = lemmas
        self._statement_cosines = Cosines(tables.statements, lemmas)
        self._step_cosines = Cosines(tables.steps.index, steps)
        self._citations = tables.citations[:lemmas, :lemmas]
        self._cited_by = self._citations.T.tocsr()
        self._lengths = np.diff(self._citations.indptr).astype(np.float32)
        self._constants = tables.constants[:lemmas]
        self._mentions = self._constants.sum(axis=0) + 0.5
        self._idf = np.log((lemmas + 1) / self._mentions).astype(np.float32)
        self._total_idf = self._constants @ self._idf
        self._counts = np.diff(self._cited_by.indptr).astype(np.float32)
        self._ages = np.arange(lemmas, 0, -1, dtype=np.float32)
        self.usages = self._usages(steps)
        """[lemmas, USAGES]: the share of each lemma's citations that each usage has."""
        recent = [self._cited_by @ np.exp(-self._ages / each) for each in _RECENT_PROOFS]
        self._own = np.column_stack(
            [
                np.log1p(self._counts) / 2,
                np.log(self._ages) / 4,
                np.exp(-self._ages / _RECENT_PROOFS[0]),
                np.log((self._counts + 0.5) / (self._ages + 10)) / 4 + 1,
                *map(np.log1p, recent),
                np.log1p(self._lengths) / 2,
                tables.shapes[:lemmas],
                self.usages,
            ]
        ).astype(np.float32)
        self._own_priors = 0.25 * np.log1p(self._counts) + 0.5 * np.log1p(recent[1])
        self._own_priors += 1.2 * np.exp(-self._ages / 60)

    def _usages(self, steps: int) -> Array:
        families = self._tables.steps.rows["families"][:steps, None]
        is_used = np.column_stack([families & np.array(USAGES) > 0, np.ones(steps)])
        counts = (self._tables.cited_by_step[:steps].T @ is_used)[: self._count]
        shares: Array = counts[:, :-1] / (counts[:, -1:] + 1)
        return shares

    def of(
        self,
        terms: Sequence[Term],
        theorem_signals: Array | None = None,
        used: Collection[int] = (),
    ) -> GoalSignals:
        """Describes a goal, given as its conclusion and its assumptions.

        For a subgoal, give the `theorem_signals` of the root, and the lemmas `used` on the way.
        """
        tables, count = self._tables, self._count
        vector = goal_vectors([terms])
        cosines = self._statement_cosines(vector)
        voters = largest(cosines * (self._lengths > 0), _NEAREST_THEOREMS)
        few_votes, votes = _votes(self._citations, voters, cosines)
        step_cosines = self._step_cosines(vector)
        steps = largest(step_cosines, NEAREST_STEPS)
        few_next, next_votes = _votes(tables.cited_by_step, steps, step_cosines)[:, :count]
        few_below, below = _votes(tables.cited_below, steps, step_cosines)[:, :count]

        ids = [tables.constant_ids[x] for x in constants_of(terms) if x in tables.constant_ids]
        present = np.zeros(len(self._idf) + 1, np.float32)  # The last is for no constant.
        present[ids] = self._idf[ids]
        shared = self._constants @ present[:-1]
        coverage = (shared + 0.1) / (self._total_idf + 0.1)
        by_constants = self._cited_by @ (self._constants @ (present[:-1] ** 2 / self._mentions))
        by_constants /= present @ present + 1e-6
        defines = present[tables.defined[:count]] / 4
        matches = tables.matches(terms)[:, :count]

        voted = votes + below
        companions = self._cited_by @ (self._citations @ (voted / (self._counts + 1)))
        companions /= voted.sum() + 1e-6
        groups = tables.skeleton_groups[:count]
        twins = np.bincount(groups, voted)[groups] - voted
        is_root = theorem_signals is None
        if theorem_signals is None:
            kept = np.zeros_like(voted)
            best = largest(voted, _NEAREST_THEOREMS)
            kept[best] = voted[best]
            alike = self._statement_cosines.spread(kept) - kept
            theorem_signals = np.stack([cosines, few_votes, votes, alike, coverage]).clip(0)

        evidence = 2 * below + votes + theorem_signals[2] + by_constants + 0.3 * companions
        priors = 5 * np.sqrt(evidence) + 4 * cosines + 2 * theorem_signals[0] + 1.2 * coverage
        priors += 0.4 * matches[:4].max(axis=0) + defines + self._own_priors
        priors += 2 * np.sqrt(twins.clip(0)) * coverage
        chosen = largest(priors, CANDIDATES)
        is_used = np.isin(chosen, list(used))
        shares = [few_votes, votes, few_next, next_votes, few_below, below, by_constants]
        shares += [companions, twins.clip(0), *theorem_signals]
        nearest = cosines.max(initial=1e-6)
        of_goal = [
            nearest,
            step_cosines.max(initial=0),
            np.log(terms[0].size) / 2 - 2,
            np.log(len(terms)),
            is_root,
        ]
        signals = np.column_stack(
            [
                *(3 * np.sqrt(each[chosen]) for each in shares),
                cosines[chosen] * 4,
                cosines[chosen] / nearest,
                coverage[chosen],
                (self._total_idf - shared)[chosen] / 8,
                shared[chosen] / (present.sum() + 0.1),
                defines[chosen],
                is_used,
                np.log1p(np.arange(len(chosen))) / 3,
                priors[chosen] / 4,
                matches[:, chosen].T,
                self._own[chosen],
                np.tile(of_goal, (len(chosen), 1)),
            ]
        ).astype(np.float32)
        logits = 0.6 * priors[chosen] - 7
        return GoalSignals(chosen, logits, signals, step_cosines, steps, theorem_signals)


def _votes(citations: sparse.csr_array, voters: Array, cosines: Array) -> Array:
    """Returns [2, lemmas]: the share of the votes for each, of the nearest few and of all."""
    weights = np.tile(cosines[voters] ** 3, (2, 1))
    weights[0, _FEW_VOTERS:] = 0
    weights /= weights.sum(axis=1, keepdims=True) + 1e-9
    votes: Array = (citations[voters].T @ weights.T).T
    return votes
