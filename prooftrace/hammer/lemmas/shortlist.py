"""Picks the lemmas that may help with one subgoal, and computes the features that rank them."""

import itertools
from typing import NamedTuple

import numpy as np

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.lemma import Lemma
from prooftrace.hammer.lemmas.rewrites import OwnTheory
from prooftrace.hammer.shapes import SubtermIndex, claim_of, constants_of, head_of, match
from prooftrace.hammer.theories import LOGIC, NUMERALS
from prooftrace.hol_light.described import Goal
from th2vec.ragged import Array
from th2vec.retrieval.index import Signals

_RETRIEVED = 48  # So many of th2vec's best are always taken,
_MATCHING = 32  # and so many more that match a subterm of the goal,
_SCANNED = 400  # from among so many of its best.
_DEFINITIONS = 3  # of each constant
_LOWEST_SCORE = -12  # below the best lemma's
_LOWEST_OWN_SCORE = -1.5  # of a definition that the goal rests on
_STEERED_SCORE = 5.0  # of a lemma that the user has named

# For the learned ranker
_NEXT = 24  # So many of the best for the next step are taken too.
_UNRANKED_LOGIT = -9.0
_LOWEST_OWN_LOGIT = -3.5


class LemmaFit(NamedTuple):
    """How a lemma fits a subgoal. Trained weights depend on the order of these features."""

    rewrites: bool  # A left side matches in the conclusion.
    rewrites_assumption: bool
    reverses: bool  # A right side matches in the conclusion.
    applies: bool  # It concludes what the goal does.
    defines: bool  # It defines one of the goal's constants.
    is_conditional: bool
    shrinks: bool
    terminates: bool
    is_foreign: bool  # It has a constant that the goal has not.
    is_stray: bool  # None of its rules could match, for lack of a constant.
    permutes: bool
    is_logic: bool
    needs_guess: bool
    is_definition: bool  # It defines some constant.

    @property
    def simplifies(self) -> bool:
        """Whether the lemma is safe among other rewrites."""
        return self.terminates and not (self.is_logic or self.needs_guess or self.permutes)

    @property
    def bonus(self) -> float:
        """The hand-set term that is added to th2vec's score. The policy learns a correction."""
        fits = self.rewrites or self.rewrites_assumption
        penalty = 0.7 * (self.is_foreign + self.is_stray) + 1.5 * self.is_logic + self.permutes
        return fits + 1.5 * self.applies + 0.5 * self.defines + 0.3 * self.reverses - penalty


LEMMA_FEATURES = len(LemmaFit._fields) + len(Signals._fields) + 3  # and score, rank and size


class Shortlist(NamedTuple):
    """The candidate lemmas for one subgoal. Each field has a row for each lemma."""

    lemmas: list[Lemma]
    fits: list[LemmaFit]
    priors: Array  # logits, before the policy's correction
    scores: Array  # and after it
    features: Array  # [lemmas, LEMMA_FEATURES]
    next_scores: Array | None = None  # from the learned ranker, that the very next step cites it

    def ordered_by(self, scores: Array) -> "Shortlist":
        """Returns the shortlist with these scores, the best first."""
        order = np.argsort(-scores, kind="stable")
        return Shortlist(
            lemmas=[self.lemmas[row] for row in order],
            fits=[self.fits[row] for row in order],
            priors=self.priors[order],
            scores=scores[order],
            features=self.features[order],
        )


NO_LEMMAS = Shortlist([], [], np.zeros(0), np.zeros(0), np.zeros((0, LEMMA_FEATURES)))


def shortlist_for(goal: Goal, index: LemmaIndex) -> Shortlist:
    """Returns th2vec's best lemmas, others that match the goal, and its constants' definitions.

    They are not yet in order; `HammerPolicy.rank` sorts them.
    """
    scores, signals = index.retrieve(goal)
    constants = constants_of(goal.terms)
    present = set(constants)
    goal_terms = SubtermIndex(goal.terms)

    def matches(position: int) -> bool:
        rules = index.lemmas[position].rules
        return any(rule.needs <= present and goal_terms.has(rule.left) for rule in rules)

    ranked = np.argsort(-scores[: index.visible], kind="stable")[:_SCANNED].tolist()
    matching = itertools.islice(filter(matches, ranked[_RETRIEVED:]), _MATCHING)
    defining = [
        position
        for name in constants
        for position in sorted(index.definitions(name), key=lambda p: -scores[p])[:_DEFINITIONS]
    ]
    own = [index.positions[each.name] for each in OwnTheory(goal.terms, index).definitions()]
    steered = [index.positions[name] for name in index.steering.lemmas if name in index]
    found = dict.fromkeys([*ranked[:_RETRIEVED], *matching, *defining, *own, *steered])
    positions = [p for p in found if p in steered or index.may_help(index.lemmas[p], present)]
    if not positions:
        return NO_LEMMAS

    lemmas = [index.lemmas[position] for position in positions]
    fits = _fits(lemmas, goal, present, {index.lemmas[position] for position in defining})
    relative = (scores[positions] - scores[positions].max()).clip(_LOWEST_SCORE)
    is_own = np.isin(positions, own)
    relative[is_own] = relative[is_own].clip(_LOWEST_OWN_SCORE)
    relative[np.isin(positions, steered)] = _STEERED_SCORE
    log_ranks = np.log1p(np.arange(len(lemmas)))
    log_sizes = np.log([lemma.statement.size for lemma in lemmas])
    # The divisors bring each feature to a scale of about 1.
    columns = [signals[positions] / 3, relative / 4, log_ranks / 2, log_sizes / 2]
    features = np.column_stack([fits, *columns]).astype(np.float32)
    priors = relative + [fit.bonus for fit in fits]
    return Shortlist(lemmas, fits, priors=priors, scores=priors, features=features)


def ranked_shortlist(goal: Goal, index: LemmaIndex, candidates: Array, logits: Array) -> Shortlist:
    """Returns the learned ranker's best lemmas and the goal's definitions, the best first.

    `logits` is [candidates, 2], as `LearnedPolicy.lemma_logits` gives it.
    """
    constants = constants_of(goal.terms)
    scores = np.full((index.visible, 2), _UNRANKED_LOGIT, np.float32)
    scores[candidates] = logits
    defining = [
        position
        for name in constants
        for position in sorted(index.definitions(name), key=lambda p: -scores[p, 0])[:_DEFINITIONS]
    ]
    own = [index.positions[each.name] for each in OwnTheory(goal.terms, index).definitions()]
    steered = [index.positions[name] for name in index.steering.lemmas if name in index]
    scores[own] = scores[own].clip(_LOWEST_OWN_LOGIT)
    scores[steered] = _STEERED_SCORE
    later, right_away = (candidates[np.argsort(-each, kind="stable")].tolist() for each in logits.T)
    found = dict.fromkeys([*later[:_RETRIEVED], *right_away[:_NEXT], *defining, *own, *steered])
    positions = sorted(found, key=lambda position: -scores[position, 0])
    lemmas = [index.lemmas[position] for position in positions]
    fits = _fits(lemmas, goal, set(constants), {index.lemmas[position] for position in defining})
    first, second = scores[positions].T
    return Shortlist(lemmas, fits, first, first, np.zeros((len(lemmas), 0)), next_scores=second)


def _fits(
    lemmas: list[Lemma], goal: Goal, constants: set[str], defining: set[Lemma]
) -> list[LemmaFit]:
    conclusion = SubtermIndex([goal.conclusion])
    assumptions = SubtermIndex(goal.assumptions)
    claim = claim_of(goal.conclusion)
    known = constants | LOGIC | NUMERALS
    return [
        LemmaFit(
            rewrites=any(
                rule.needs <= constants and conclusion.has(rule.left) for rule in lemma.rules
            ),
            rewrites_assumption=any(assumptions.has(rule.left) for rule in lemma.rules),
            reverses=any(rule.right and conclusion.has(rule.right) for rule in lemma.rules),
            applies=any(
                not lemma.is_logic
                and head_of(rule.statement)
                and match(rule.statement, claim) is not None
                for rule in lemma.rules
            ),
            defines=lemma in defining,
            is_conditional=any(rule.conditions for rule in lemma.rules),
            shrinks=lemma.shrinks,
            terminates=lemma.terminates,
            is_foreign=not known.issuperset(lemma.constants),
            is_stray=not lemma.may_rewrite(constants),
            permutes=lemma.permutes,
            is_logic=lemma.is_logic,
            needs_guess=lemma.needs_guess,
            is_definition=bool(lemma.defines),
        )
        for lemma in lemmas
    ]
