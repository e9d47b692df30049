import numpy as np

from prooftrace.hol.substitution import mk_abs
from prooftrace.hol.terms import mk_eq, mk_var
from prooftrace.hol.types import BOOL
from prooftrace.problems.features.evidence import COUNTS, SYMBOLS, Evidence
from prooftrace.problems.features.patterns import Patterns
from prooftrace.problems.state import ProofState

P, Q, R = (mk_var(name, BOOL) for name in "pqr")


def test_terms_share_a_pattern_just_if_a_renaming_makes_them_equal():
    patterns = Patterns()

    def alike(first, second):
        return patterns.entry(first).pattern == patterns.entry(second).pattern

    assert alike(mk_eq(P, Q), mk_eq(R, P))
    assert alike(mk_eq(P, Q), mk_abs(P, mk_eq(P, Q)).body)
    assert alike(mk_abs(P, mk_eq(P, Q)), mk_abs(Q, mk_abs(R, mk_eq(R, Q))).body)
    assert not alike(mk_eq(P, Q), mk_eq(P, P))
    assert not alike(mk_abs(P, mk_eq(P, Q)), mk_abs(Q, mk_eq(P, Q)))
    assert not alike(mk_eq(mk_eq(P, Q), P), mk_eq(mk_eq(P, Q), Q))


def test_novelty_counts_the_nodes_that_no_given_term_has():
    patterns = Patterns([mk_eq(P, Q)])
    entries = map(patterns.entry, (mk_eq(P, Q), mk_eq(Q, P), mk_eq(P, P)))
    rows = [(entry.row, entry.pattern) for entry in entries]
    assert [[patterns.novelty[row] for row in pair] for pair in rows] == [[0, 0], [2, 0], [1, 1]]


def test_the_score_of_a_step_shows_in_its_children_and_not_in_strangers(problems):
    problem, described = problems["ADD_SYM/1"], []
    for score in (-4.0, 4.0):
        state = ProofState(problem)
        evidence = Evidence(state)
        for step in problem.proof[:-1]:
            evidence.describe(state.open(), np.zeros(len(state.candidates)))
            state.apply(step)
        scores = np.full(len(state.candidates), score)
        described.append(np.hstack(evidence.describe(state.open(), scores)))
    assert described[0].shape[1] == COUNTS + 2 * SYMBOLS
    newest = len(state.theorems) - 1
    is_child = np.array([newest in state.candidates[n].step.parents for n in state.open()])
    differs = (described[0] != described[1]).any(axis=1)
    assert is_child.any()
    assert differs[is_child].all()
    assert differs[~is_child].mean() < 0.5
