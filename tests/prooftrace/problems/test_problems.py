import hashlib
import itertools
import statistics
from collections import Counter
from dataclasses import replace

import pytest

from prooftrace.formats.library import load_library
from prooftrace.hol import kernel
from prooftrace.hol.steps import NONE, Rule, Step
from prooftrace.hol.terms import mk_eq, mk_var
from prooftrace.problems.benchmarks import BENCHMARKS, sample
from prooftrace.problems.dataset.cutting import cut, own_steps, pieces
from prooftrace.problems.dataset.extraction import extract
from prooftrace.problems.dataset.splits import Outlines, split_of, without_repeats
from prooftrace.problems.problem import Problem
from tests.support.hol.logic import B, p, q, x, y


def pin(problems, names):
    """Covers each problem's name, goal, premises and proof, in their shuffled order."""
    outlines, digest = Outlines(), hashlib.sha256()
    for problem in map(problems.__getitem__, names):
        sequents = [outlines.of(sequent) for sequent in (problem.goal, *problem.premises)]
        digest.update(repr((problem.name, sequents, list(map(tuple, problem.proof)))).encode())
    return len(names), digest.hexdigest()[:16]


def test_the_standard_benchmark_is_pinned(cache):
    problems, names = BENCHMARKS["standard"].load(cache, "test")
    assert pin(problems, names) == (809, "eb6294c82cb2e4fa")
    assert statistics.median(problems.entries[name].length for name in names) >= 16


@pytest.mark.slow
def test_the_long_benchmark_is_pinned(cache):
    assert pin(*BENCHMARKS["long"].load(cache, "test")) == (224, "247eb146e119e347")


@pytest.mark.slow
def test_the_hard_benchmark_is_pinned(cache):
    problems, names = BENCHMARKS["hard"].load(cache, "test")
    assert pin(problems, names) == (809 - 125, "4830152621e805c7")
    assert set(names) < set(BENCHMARKS["standard"].load(cache, "test")[1])


def test_recorded_proofs_prove_their_problems_and_use_all_that_is_given(problems):
    for problem in map(problems.__getitem__, sample(problems.names(), 400)):
        assert problem.is_proved_by(problem.proof)
        assert problem.goal not in problem.premises
        assert {step.operand for step in problem.proof} - {NONE} == set(range(len(problem.hints)))
        parents = {parent for step in problem.proof for parent in step.parents}
        assert parents == set(range(len(problem.premises) + len(problem.proof) - 1))


def test_the_order_of_premises_and_hints_does_not_give_the_proof_away(problems):
    rising = Counter()
    for problem in map(problems.__getitem__, sample(problems.names(), 200)):
        hints = [step.operand for step in problem.proof if step.operand != NONE]
        premises = [at for s in problem.proof for at in s.parents if at < len(problem.premises)]
        for kind, used in enumerate((hints, premises)):
            order = list(dict.fromkeys(used))
            rising.update((kind, a < b) for a, b in itertools.pairwise(order))
    for kind in (0, 1):
        assert rising[kind, True] == pytest.approx(rising[kind, False], rel=0.15)


@pytest.mark.parametrize("limit", [1, 7, 64])
def test_pieces_cover_each_proof_within_the_limit(small_corpus, limit):
    library, seen = load_library(small_corpus), set()
    for _, proof in own_steps(library):
        cuts = list(pieces(library.steps, proof, limit))
        assert max(map(len, cuts)) <= limit
        assert set().union(*cuts) == set(proof)
        assert cuts[0][-1] == proof[-1]
        assert not seen.intersection(proof)
        seen.update(proof)


def test_a_proof_is_cut_at_other_named_theorems(small_corpus):
    library = load_library(small_corpus)
    named = {theorem.statement for theorem in library.named}
    for problem in cut(library, 64):
        assert not named.intersection(problem.replay(problem.proof)[:-1])


def test_a_named_theorem_lies_in_one_split_and_the_shares_are_80_10_10(problems):
    splits = {(entry.name.split("/")[0], entry.split) for entry in problems.entries.values()}
    assert len(splits) == len(dict(splits))
    shares = Counter(split for _, split in splits)
    assert shares["train"] / len(splits) == pytest.approx(0.8, abs=0.03)
    assert shares["test"] / len(splits) == pytest.approx(0.1, abs=0.03)


def test_a_renamed_copy_of_a_training_problem_is_dropped():
    goals = {
        "A/1": mk_eq(x, y),
        "HELD_COPY/1": mk_eq(mk_var("u", B), mk_var("v", B)),
        "HELD_OTHER/1": mk_eq(mk_eq(x, y), p),
    }
    splits = {name: split_of(name, ["HELD_*"]) for name in goals}
    outlines = {name: Outlines().of((frozenset(), goal)) for name, goal in goals.items()}
    assert without_repeats(splits, outlines) == {"A/1": "train", "HELD_OTHER/1": "test"}


def test_only_a_replay_that_gives_the_goal_without_extra_hypotheses_counts():
    problem = Problem("P/1", (frozenset([q]), p), [kernel.assume(q)], [""], [p], [])
    assume = [Step(Rule.ASSUME, operand=0)]
    assert not problem.is_proved_by(assume)
    assert replace(problem, goal=(frozenset([p, q]), p)).is_proved_by(assume)
    for wrong in (
        [],
        [Step(Rule.EQ_MP, 0, 0)],
        [Step(Rule.TRANS, 0, 1)],
        [Step(Rule.REFL, operand=1)],
    ):
        assert not problem.is_proved_by(wrong)


def test_extraction_is_cached_and_a_damaged_cache_is_made_again(small_corpus, tmp_path):
    first = extract(small_corpus, tmp_path, 16)
    inode = first.path.stat().st_ino
    assert extract(small_corpus, tmp_path, 16).path.stat().st_ino == inode
    assert extract(small_corpus, tmp_path, 16, ["AND*"]).path != first.path
    first.path.write_bytes(first.path.read_bytes()[:100])
    assert extract(small_corpus, tmp_path, 16).entries == first.entries
