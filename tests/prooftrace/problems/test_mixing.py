"""Problems with distractors, and the heuristic."""

from dataclasses import replace

import pytest

from prooftrace.hol.steps import NONE
from prooftrace.problems.benchmarks import STEP_FACTOR, sample
from prooftrace.problems.dataset.mixing import MixedProblemSet, mixed, with_distractors
from prooftrace.problems.dataset.problem_set import ProblemSet
from prooftrace.problems.dataset.splits import theorem_of
from prooftrace.problems.heuristic import Heuristic
from prooftrace.search.best_first import BestFirst
from prooftrace.search.contract import Budget, random_policy


@pytest.fixture(scope="module")
def hard(problems):
    return MixedProblemSet(problems.path, 3)


def test_a_mixed_problem_has_what_other_theorems_of_its_split_were_given(hard):
    for name in sample(hard.names(), 40):
        others = hard.distractors(name)
        assert len(set(others)) == 3
        assert {hard.entries[other].split for other in others} == {hard.entries[name].split}
        assert theorem_of(name) not in map(theorem_of, others)
        parts = [ProblemSet.__getitem__(hard, each) for each in (name, *others)]
        problem = hard[name]
        derived = problem.replay(problem.proof)
        assert derived == parts[0].replay(parts[0].proof)
        assert len(problem.hints) == len(set(problem.hints))
        assert set(problem.hints) == {hint for part in parts for hint in part.hints}
        named = {p for part in parts for p in zip(part.premises, part.premise_names, strict=True)}
        assert set(problem.premises) == {premise for premise, _ in named}.difference(derived)
        assert set(zip(problem.premises, problem.premise_names, strict=True)) <= named


def test_a_problems_own_premises_and_hints_stand_anywhere_among_the_others(hard):
    premises, hints = [], []
    for problem in map(hard.__getitem__, sample(hard.names(), 60)):
        count = len(problem.premises)
        used = {parent for step in problem.proof for parent in step.parents if parent < count}
        premises += [(position + 0.5) / count for position in used]
        operands = {step.operand for step in problem.proof} - {NONE}
        hints += [(position + 0.5) / len(problem.hints) for position in operands]
    for places in premises, hints:
        assert sum(places) / len(places) == pytest.approx(0.5, abs=0.04)


def test_no_distractor_gives_the_goal_or_a_step_of_the_proof_away(problems):
    problem = problems[problems.names("test", 20)[0]]
    derived = problem.replay(problem.proof)
    telling = replace(problem, premises=derived, premise_names=[""] * len(derived))
    assert set(mixed(problem, [telling]).premises) == set(problem.premises)


def test_each_mix_has_a_fingerprint_of_its_own_and_none_keeps_the_plain_one(problems):
    fingerprints = [with_distractors(problems, count).fingerprint for count in range(3)]
    assert len(set(fingerprints)) == 3
    assert fingerprints[0] == problems.path.stem


@pytest.mark.slow
def test_the_heuristic_proves_more_than_the_random_policy_without_the_recorded_proof(problems):
    short = [n for n in problems.names("validation", 8) if problems.entries[n].length <= 36]

    def proved(policy):
        return sum(
            BestFirst()(replace(p, proof=()), policy, Budget(STEP_FACTOR * len(p.proof))).proved
            for p in map(problems.__getitem__, short)
        )

    assert proved(Heuristic) >= proved(random_policy(0)) + 5
