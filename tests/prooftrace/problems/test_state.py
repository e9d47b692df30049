import contextlib
import random
from dataclasses import replace

import numpy as np

from prooftrace.hol.limits import LogicError
from prooftrace.hol.steps import NONE, Rule, Step, infer
from prooftrace.hol.substitution import keeping_results
from prooftrace.hol.terms import sides, subterms
from prooftrace.problems.benchmarks import sample
from prooftrace.problems.features.bits import FEATURE_BITS, Features
from prooftrace.problems.state import ProofState
from prooftrace.problems.teacher import Teacher


def wander(problem, steps, seed=0):
    """Half right steps and half random ones."""
    state, teacher, rng = ProofState(problem), Teacher(problem, problem.proof), random.Random(seed)
    while not state.proved and len(state.steps) < steps:
        right = teacher.right_candidates(state, teacher.missing(state))
        number = rng.choice(right if right and rng.random() < 0.5 else state.open())
        state.apply(state.candidates[number].step)
        yield state


def every_step(state):
    theorems, hints = range(len(state.theorems)), range(len(state.problem.hints))
    for rule in Rule:
        yield from (Step(rule, left, right) for left in theorems for right in theorems)
        yield from (Step(rule, left, NONE, hint) for left in (NONE, *theorems) for hint in hints)


def test_the_indexes_find_what_trying_every_step_finds(problems):
    for name in sample(problems.names("train", 20), 6):
        *_, state = wander(problems[name], 15)
        offered = {state.candidates[number].theorem for number in state.open()}
        known_terms = set(
            subterms(state.problem.goal[1], *(th.conclusion for th in state.theorems))
        )
        possible = set()
        for step in every_step(state):
            hint = None if step.operand == NONE else state.problem.hints[step.operand]
            with contextlib.suppress(LogicError):
                theorem = infer(step, state.theorems, hint)
                possible.add(theorem)
                if step.rule == Rule.MK_COMB:
                    is_due = known_terms.intersection(sides(theorem.conclusion))
                elif step.rule == Rule.DEDUCT_ANTISYM_RULE:
                    first, second = (state.theorems[parent] for parent in step.parents)
                    is_due = first.conclusion in second.hypotheses
                else:
                    is_due = True
                if is_due and theorem.conclusion.size <= 200:
                    assert theorem in offered | state.known, (name, step)
        assert offered <= possible - state.known


def test_kept_results_change_no_candidate(problems):
    chosen = [problems[name] for name in sample(problems.names("train", 40), 5)]

    def candidates():
        return [list(wander(problem, 40))[-1].candidates for problem in chosen]

    with keeping_results():
        kept = candidates()
    assert kept == candidates()


def test_the_candidates_cover_the_recorded_proofs(problems):
    covered = 0
    for problem in map(problems.__getitem__, sample(problems.names("validation"), 100)):
        state, teacher = ProofState(problem), Teacher(problem, problem.proof)
        while right := teacher.right_candidates(state, teacher.missing(state)):
            state.apply(state.candidates[right[-1]].step)
        covered += problem.is_proved_by(state.proof())
    assert covered >= 98


def test_the_teacher_leads_a_strayed_state_to_a_proof_without_its_detours(problems):
    problem = problems[sample(problems.names("train", 40), 1)[0]]
    *_, state = wander(problem, 30)
    teacher = Teacher(problem, problem.proof)
    while steps := teacher.next_steps(state):
        state.apply(steps[0])
    assert problem.is_proved_by(state.proof())
    assert len(state.proof()) < len(state.steps)


def test_features_depend_on_the_state_and_not_on_when_they_were_asked_for(problems):
    problem, features = problems[sample(problems.names("train", 40), 1)[0]], None
    for state in wander(problem, 25):
        features = features or Features(state)
        stepwise = features.describe()
    assert stepwise.shape == (len(state.open()), FEATURE_BITS // 8)
    assert np.array_equal(stepwise, Features(state).describe())


def test_features_do_not_see_the_recorded_proof(problems):
    problem = problems[sample(problems.names("train", 40), 1)[0]]
    *_, state = wander(problem, 10)
    blind = ProofState(replace(problem, proof=None, name=None, premise_names=None))
    for step in state.steps:
        blind.apply(step)
    assert np.array_equal(Features(blind).describe(), Features(state).describe())


def test_a_fork_and_its_original_grow_as_if_each_had_been_alone(problems):
    problem, rng = problems[sample(problems.names("train", 40), 1)[0]], random.Random(0)
    *_, state = wander(problem, 10)
    branches = [(state, Features(state))]
    for _ in range(40):
        state, features = rng.choice(branches)
        if rng.random() < 0.2:
            twin = state.fork()
            branches.append((twin, features.fork(twin)))
        state.apply(state.candidates[rng.choice(state.open())].step)
        if rng.random() < 0.5:
            features.describe()
    assert len(branches) > 3
    for state, features in branches:
        alone = ProofState(problem)
        for step in state.steps:
            alone.apply(step)
        assert (state.candidates, state.offering) == (alone.candidates, alone.offering)
        assert np.array_equal(features.describe(), Features(alone).describe())
