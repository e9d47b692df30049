import numpy as np

from prooftrace.hol.kernel import Theory
from prooftrace.problems.benchmarks import STEP_FACTOR, sample
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState
from prooftrace.problems.teacher import Teacher
from prooftrace.search.batch import attempt_all
from prooftrace.search.best_first import best_first
from prooftrace.search.contract import Budget, SearchResult, random_policy
from tests.support.logic import p, q, x


def oracle(state):
    teacher = Teacher(state.problem, state.problem.proof)
    return lambda: np.isin(state.open(), teacher.right_candidates(state, teacher.missing(state)))


def test_a_perfect_policy_needs_no_more_than_the_recorded_steps(problems):
    for problem in map(problems.__getitem__, sample(problems.names("train", 8), 10)):
        result = best_first(problem, oracle, Budget(len(problem.proof)))
        assert problem.is_proved_by(result.proof)


def test_a_search_stops_at_either_budget(problems):
    problem = problems[problems.names("train", 60)[0]]
    short = best_first(problem, oracle, Budget(5))
    assert (short.proved, len(short.applied)) == (False, 5)
    assert best_first(problem, oracle, Budget(1000, seconds=0)).applied == []


def test_a_search_with_nothing_left_to_try_ends():
    problem = Problem("P/1", (frozenset(), p), [Theory().new_axiom(q)], [""], [], [])
    assert not best_first(problem, random_policy(0), Budget(1000)).proved


def test_a_state_that_only_claims_the_goal_is_not_a_proof():
    state = ProofState(Problem("P/1", (frozenset(), p), [], [], [x], []))
    state.apply(state.candidates[0].step)
    state.theorems[-1] = Theory().new_axiom(p)
    assert state.proved
    assert not SearchResult.of(state, 0).proved


def test_the_random_policy_proves_next_to_nothing_on_any_number_of_cores(problems):
    def attempt(name):
        budget = Budget(STEP_FACTOR * problems.entries[name].length)
        return best_first(problems[name], random_policy(0), budget)

    names = sample(problems.names("validation", 8), 30)
    with attempt_all(attempt, names, jobs=2) as attempts:
        results = list(attempts)
    assert sum(result.proved for result in results) <= 1
    assert [result.problem for result in results] == names
    assert results[3].applied == attempt(names[3]).applied
