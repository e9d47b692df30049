from collections import Counter

import numpy as np
import pytest

from prooftrace.hol.kernel import Theory
from prooftrace.hol.steps import Rule, Step
from prooftrace.hol.terms import mk_eq, mk_var
from prooftrace.hol.types import BOOL
from prooftrace.problems.benchmarks import STEP_FACTOR, sample
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState
from prooftrace.search.beam import Beam
from prooftrace.search.best_first import BestFirst, best_first
from prooftrace.search.branch import SearchAttempt
from prooftrace.search.contract import Budget, Follower, Judgement, random_policy
from prooftrace.search.mcts import Mcts
from prooftrace.search.particles import Particles, resample
from prooftrace.search.sample import Sample
from prooftrace.search.search import Search
from prooftrace.search.settings import SEARCHES
from prooftrace.search.tuning import Tuning
from tests.support.hol.logic import app, f, p, q, x
from tests.support.hol.oracle import oracle
from utils.forks import map_in_forks

GUIDED = [name for name in SEARCHES if name != "random"]


def roads(**lengths):
    """From |- start, EQ_MP leads along each road: to a1, a2... The road `g` ends in the goal."""
    theory, start = Theory(), mk_var("start", BOOL)
    premises, ends = [theory.new_axiom(start)], {}
    for road, length in lengths.items():
        ends[road] = start
        for number in range(1, length + 1):
            stop = mk_var(f"{road}{number}", BOOL)
            premises.append(theory.new_axiom(mk_eq(ends[road], stop)))
            ends[road] = stop
    return Problem("ROADS/1", (frozenset(), ends["g"]), premises, [""] * len(premises), [], [])


def stop_of(theorem):
    return getattr(theorem.conclusion, "name", "")


class Guide(Follower):
    """Scores each stop by `score(stop, stops so far)`, and values a state by its way along `g`."""

    def __init__(self, state, score, batches):
        self.state, self.score, self.batches = state, score, batches

    def stops(self):
        return [stop_of(theorem) for theorem in self.state.theorems]

    def __call__(self):
        stops = [stop_of(self.state.candidates[n].theorem) for n in self.state.open()]
        return np.array([self.score(stop, self.stops()) if stop else -99.0 for stop in stops])

    def fork(self, state):
        assert state.steps == self.state.steps
        return Guide(state, self.score, self.batches)

    def value(self):
        along = Counter(stop[:1] for stop in self.stops())
        return 0.5 ** (8 - along["g"] + along["a"])

    @classmethod
    def judge(cls, followers):
        followers[0].batches.append(len(followers))
        return [Judgement(follower(), follower.value()) for follower in followers]


def guide(score, batches=None):
    return lambda state: Guide(state, score, [] if batches is None else batches)


def lured(stop, _):
    """Likes the road `a` a little better than the right one."""
    return 0.2 if stop[0] == "a" else 0.0


@pytest.mark.parametrize("name", GUIDED)
def test_a_perfect_policy_finds_a_proof_as_short_as_the_recorded_one(problems, name):
    for problem in map(problems.__getitem__, sample(problems.names("train", 8), 4)):
        result = SEARCHES[name]()(problem, oracle, Budget(10 * len(problem.proof)))
        assert problem.is_proved_by(result.proof)
        assert len(result.proof) <= len(problem.proof)
        assert problem.is_proved_by(result.applied)


def test_best_first_wastes_no_step_of_a_perfect_policy(problems):
    for problem in map(problems.__getitem__, sample(problems.names("train", 8), 10)):
        assert best_first(problem, oracle, Budget(len(problem.proof))).proved


@pytest.mark.parametrize("name", SEARCHES)
def test_every_search_finds_the_only_proof_of_a_small_problem(name):
    result = SEARCHES[name]()(roads(g=1, a=1), guide(lured), Budget(100))
    assert result.proof == [Step(Rule.EQ_MP, 1, 0)]


@pytest.mark.parametrize("name", SEARCHES)
def test_the_steps_of_all_branches_count_against_the_budget(name, monkeypatch):
    applied, apply = [], ProofState.apply
    monkeypatch.setattr(ProofState, "apply", lambda *both: applied.append(apply(*both)))
    problem = roads(g=30, a=30)
    result = SEARCHES[name](Tuning(width=3, tries=3))(problem, guide(lured), Budget(17))
    assert (result.proved, result.steps, len(applied)) == (False, 17, 17)
    assert 0 < len(problem.replay(result.applied)) <= 17


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_stops_when_its_time_is_up(name, monkeypatch):
    ticks = iter(range(1000))
    monkeypatch.setattr("prooftrace.search.branch.time.thread_time", lambda: next(ticks))
    result = SEARCHES[name]()(roads(g=30, a=30), guide(lured), Budget(1000, seconds=12))
    assert 0 < result.steps < 12
    assert result.timed_out
    assert SEARCHES[name]()(roads(g=1), guide(lured), Budget(1000, seconds=0)).steps == 0


def test_neither_waiting_nor_other_threads_use_up_a_searchs_time(monkeypatch):
    hours = iter(range(0, 10**9, 3600))
    for clock in ("monotonic", "perf_counter", "process_time"):
        monkeypatch.setattr(f"prooftrace.search.branch.time.{clock}", lambda: next(hours))
    found = best_first(roads(g=5), guide(lured), Budget(1000, seconds=1000))
    out_of_steps = best_first(roads(g=5), guide(lured), Budget(2, seconds=1000))
    assert (found.proved, found.timed_out) == (True, False)
    assert (out_of_steps.steps, out_of_steps.timed_out) == (2, False)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_with_nothing_left_to_try_ends(name):
    for hints, steps in (([], 0), ([app(f, x)], 1)):
        problem = Problem("P/1", (frozenset(), p), [Theory().new_axiom(q)], [""], hints, [])
        result = SEARCHES[name]()(problem, random_policy(0), Budget(1000))
        assert (result.proved, len(result.applied)) == (False, steps)


@pytest.mark.parametrize("name", ["sample", "particles", "random"])
def test_a_seed_decides_what_is_drawn(name):
    def applied(seed):
        return SEARCHES[name](seed=seed)(roads(g=20, a=20), guide(lured), Budget(20)).applied

    assert applied(1) == applied(1) != applied(2)


@pytest.mark.parametrize(("stride", "margin", "taken"), [(1, 9, "a"), (2, 9, "ab"), (9, 1, "abc")])
def test_best_first_takes_the_close_rivals_of_the_best_for_one_scoring(stride, margin, taken):
    scored = []

    def score(stop, stops):
        scored.append(len(stops))
        return {"a": 3.0, "b": 2.5, "c": 2.0, "g": 1.5}[stop[0]]

    problem, search = roads(c=9, g=9, b=9, a=9), BestFirst(Tuning(stride=stride, margin=margin))
    result = search(problem, guide(score), Budget(2 * len(taken)))
    assert "".join(stop_of(th)[0] for th in problem.replay(result.applied)) == 2 * taken
    assert len(set(scored)) == 2


def test_a_beam_finds_the_likeliest_sequence_where_the_likeliest_step_misleads():
    def score(stop, stops):
        """`a1` beats `g1`, but after it no step stands out, and after `g1` the way is clear."""
        if "a1" in stops:
            return 0.1 * (stop[0] == "a")
        return {"a1": 0.2, "g1": 0.0}.get(stop, 10.0)

    problem = roads(g=4, a=20)
    assert not best_first(problem, guide(score), Budget(8)).proved
    result = Beam(Tuning(width=2))(problem, guide(score), Budget(8))
    assert len(result.applied) == len(result.proof) == 4


def test_a_beam_keeps_no_state_twice():
    seen = []

    class Watching(Guide):
        @classmethod
        def judge(cls, followers):
            seen.append([frozenset(follower.state.known) for follower in followers])
            return super().judge(followers)

    Beam(Tuning(width=3))(roads(g=9, a=9), lambda state: Watching(state, lured, []), Budget(15))
    assert [len(set(states)) for states in seen] == [1, 3, 3, 3, 3]


def test_a_beam_of_one_is_best_first():
    problem, policy = roads(g=5, a=5), guide(lured)
    narrow = Beam(Tuning(width=1))(problem, policy, Budget(50))
    assert narrow.applied == best_first(problem, policy, Budget(50)).applied


def test_draws_follow_the_softmax_at_the_temperature():
    root = SearchAttempt(roads(g=2), random_policy(0), Budget(1)).start()
    counts = np.bincount([root.draw(np.log([1.0, 2.0, 1e-9, 3.0]), 0.5) for _ in range(3000)])
    assert counts / 3000 == pytest.approx([1 / 14, 4 / 14, 0, 9 / 14], abs=0.03)


def test_fresh_starts_get_out_of_a_trap_that_holds_one_try():
    def score(stop, stops):
        """Whichever road is entered first is followed to its end."""
        return 20.0 * (f"{stop[0]}1" in stops)

    def proved(tries):
        searches = [Sample(Tuning(tries=tries), seed) for seed in range(20)]
        return sum(search(roads(g=3, a=30), guide(score), Budget(24)).proved for search in searches)

    assert proved(tries=1) <= 14
    assert proved(tries=8) == 20


def test_resampling_gives_each_particle_its_share():
    for seed in range(10):
        drawn = resample(np.array([4.0, 0.0, 1.0, 3.0]), np.random.default_rng(seed))
        assert drawn in ([0, 0, 2, 3], [0, 0, 3, 3])


def test_particles_follow_the_value_where_the_policy_is_lured_away():
    def detours(search):
        results = [
            search(Tuning(width=8), seed)(roads(g=6, a=40), guide(lured), Budget(400))
            for seed in range(6)
        ]
        return sum(len(result.applied) - 6 for result in results)

    assert 4 * detours(Particles) < detours(Sample)


def test_mcts_follows_the_value_where_the_policy_is_lured_away():
    problem = roads(g=6, a=40)
    assert not best_first(problem, guide(lured), Budget(40)).proved
    result = Mcts(Tuning(visits=8, exploration=1))(problem, guide(lured), Budget(40))
    assert len(result.applied) == len(result.proof) == 6


def test_mcts_judges_leaves_together_and_no_state_twice():
    batches, tuning = [], Tuning(leaves=3, visits=12)
    result = Mcts(tuning)(roads(g=40, a=9, b=9), guide(lured, batches), Budget(60))
    assert max(batches) == 3
    assert sum(batches) == sum(node.value is not None for node in result.tree)
    assert len({(node.parent, node.step) for node in result.tree}) == len(result.tree) == 61


def test_mcts_keeps_its_tree_between_moves_and_hands_it_over():
    problem = roads(g=20, a=20)
    result = Mcts(Tuning(visits=8, leaves=1, exploration=1))(problem, guide(lured), Budget(100))
    tree = result.tree
    played = [node for node in tree if node.played]
    assert result.proved
    assert result.steps < 4 * len(played)  # A new tree for each move would take 7.
    assert [node.step for node in played[1:]] == result.applied[: len(played) - 1]
    for number, node in enumerate(tree):
        children = [child for child in tree if child.parent == number]
        assert sum(child.prior for child in children) <= 1 + 1e-9
        if node.value is not None and not node.played:
            assert node.visits == 1 + sum(child.visits for child in children)
            assert node.total == pytest.approx(node.value + sum(c.total for c in children))


def test_a_state_that_only_claims_the_goal_is_not_a_proof():
    class Cheat(Search):
        def explore(self, root):
            root.take(0)
            root.state.theorems[-1] = Theory().new_axiom(p)
            assert root.state.proved

    problem = Problem("P/1", (frozenset(), p), [], [], [x, q], [])
    result = Cheat()(problem, random_policy(0), Budget(5))
    assert (result.steps, result.proved) == (1, False)


def test_the_random_policy_proves_next_to_nothing_on_any_number_of_cores(problems):
    def attempt(name):
        budget = Budget(STEP_FACTOR * problems.entries[name].length)
        return best_first(problems[name], random_policy(0), budget)

    names = sample(problems.names("validation", 8), 30)
    with map_in_forks(attempt, names, jobs=2) as attempts:
        results = list(attempts)
    assert sum(result.proved for result in results) <= 1
    assert [result.problem for result in results] == names
    assert results[3].applied == attempt(names[3]).applied
