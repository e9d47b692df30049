import json
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from prooftrace.commands.data import SCHEMA
from prooftrace.learn.curriculum import Curriculum
from prooftrace.learn.examples import attempt_of
from prooftrace.learn.experience import KEPT, Experience
from prooftrace.learn.lm import LmTask
from prooftrace.learn.replay import ImitationBatch
from prooftrace.learn.search import SearchTask
from prooftrace.learn.settings import SHIPPED
from prooftrace.models.transcript import pointers_of
from prooftrace.problems.state import ProofState
from prooftrace.search.best_first import best_first
from prooftrace.search.contract import Budget, SearchResult
from tests.support.imitation import start_with_few_states
from tests.support.processes import eventually
from tests.support.toy import make_run
from utils.errors import InputError
from utils.train.bundle import load_bundle
from utils.train.optimization.update import compute_update
from utils.train.rollouts import Record
from utils.train.task import Shard

SHIPPED_SHAPE = {"prooftrace_embedder": "evidence", "prooftrace_hidden_size": 128}
BLIND = """
from dataclasses import replace

from prooftrace.learn.search import SearchTask
from prooftrace.problems.dataset.problem_set import ProblemSet


class Blanked(ProblemSet):
    def __getitem__(self, name):
        problem = super().__getitem__(name)
        is_held_out = self.entries[name].split != "train"
        return problem if is_held_out else replace(problem, proof=[None] * len(problem.proof))


class Blind(SearchTask):
    def prepare(self):
        super().prepare()
        self.problems = Blanked(self.problems.path)
"""


@pytest.fixture
def config(config):
    return {key.replace("_lm_", "_search_"): value for key, value in config.items()}


@pytest.fixture
def task(tmp_path, config):
    return make_run(tmp_path, SearchTask, **config).task


@pytest.fixture
def withheld(tmp_path, config):
    return make_run(tmp_path, SearchTask, **config, prooftrace_search_recorded_proofs=False).task


def a_problem(task):
    return task.problems[task.problems.names("train", 16)[0]]


def store(task, problem, applied, proof=None, version=0):
    result = SearchResult(problem.name, list(applied), proof and list(proof), len(applied), 0, 0)
    task.store.put(task.experience.records(problem, result), version)


def padded(problem, count):
    """The recorded proof, with its last step taken again."""
    return [*problem.proof, *[problem.proof[-1]] * count]


def test_the_shortest_proofs_and_the_latest_attempts_are_kept(withheld):
    problem = a_problem(withheld)
    for version, count in enumerate([3, 1, 1, 4, 2]):
        store(withheld, problem, padded(problem, count), padded(problem, count), version)
    for version in range(5, 10):
        store(withheld, problem, problem.proof[:version], version=version)
    assert len(list(withheld.store.folder.rglob("*.rollout"))) == 2 * KEPT

    later = Experience(withheld.store, withheld.problems, seeded=False)
    later.refresh()
    assert later.recall(problem.name).proof == padded(problem, 1)
    assert later.last_failure(problem.name) == problem.proof[:9]
    assert later.solved == {problem.name}
    assert later.curriculum.outcomes(problem.name) == [False, False]


def test_a_false_proof_and_another_corpus_in_the_store_teach_nothing(withheld):
    problem = a_problem(withheld)
    store(withheld, problem, problem.proof[:3], problem.proof[:3])
    withheld.store.put([Record([], "other-data proofs NO_SUCH/1"), Record({}, "A_HAMMERS")], 0)
    assert next(withheld.batches("train", 0, Shard(), 0)) is None
    assert withheld.experience.recall(problem.name).proof == ()


def test_a_shorter_found_proof_is_the_teacher_and_is_right_in_hindsight(task):
    shipped = load_bundle(LmTask, SHIPPED).actor
    problems = map(task.problems.__getitem__, task.problems.names("train", 16))
    results = ((p, best_first(p, shipped.follow, Budget(64))) for p in problems)
    problem, result = next(
        (p, r)
        for p, r in results
        if r.proof and {*p.replay(r.proof)} - {*p.replay(p.proof)}
        if len(r.proof) < len(p.proof)
    )
    assert task.experience.recall(problem.name).proof == problem.proof
    task.store.put(task.experience.records(problem, result), 0)
    assert task.experience.recall(problem.name).proof == result.proof

    def right_theorems(hindsight):
        generator, state = np.random.default_rng(0), ProofState(problem)
        states = attempt_of(problem, shipped, generator, result.proof, hindsight=hindsight).states
        for step in result.proof:
            state.apply(step)
        pointers = pointers_of(problem, [candidate.step for candidate in state.candidates])
        giving = {tuple(row): c.theorem for row, c in zip(pointers, state.candidates, strict=True)}
        return {giving[tuple(row)] for row in states.pointers[states.right]}

    found, recorded = {*problem.replay(result.proof)}, {*problem.replay(problem.proof)}
    assert right_theorems(hindsight=False) <= recorded
    assert right_theorems(hindsight=True) <= found
    assert right_theorems(hindsight=True) - recorded


def test_policy_and_value_learn_apart_and_a_failure_with_no_proof_trains_the_value(withheld):
    problem, generator = a_problem(withheld), np.random.default_rng(0)
    assert set(withheld.trained["value"]) == set(withheld.prover.value.parameters())
    failed = ImitationBatch.whole(
        withheld.attempt(replace(problem, proof=()), generator, problem.proof[:9])
    )
    assert not withheld.value_targets(failed).any()
    assert set(compute_update(withheld, failed).gradients) == {"value/example"}

    proved = ImitationBatch.whole(withheld.attempt(problem, generator, problem.proof))
    assert withheld.value_targets(proved).all()
    both = compute_update(withheld, proved).gradients
    withheld.settings = withheld.settings.model_copy(update={"value_coeff": 0})
    alone = compute_update(withheld, proved).gradients
    assert set(both) - set(alone) == {"value/example"}
    assert torch.equal(both["policy/example"], alone["policy/example"])


def test_workers_go_to_the_lengths_and_theorems_that_could_go_either_way():
    kinds = {"EASY": 4, "EDGE": 16, "HARD": 64, "HARD_TOO": 16}
    curriculum = Curriculum({f"{k}/{n}": size for k, size in kinds.items() for n in range(100)})
    for n in range(20):
        for kind, proved in zip(kinds, [True, n % 2 == 0, False, False], strict=True):
            curriculum.set(f"{kind}/{n}", [proved])
    generator = np.random.default_rng(0)
    drawn = [curriculum.draw_uncertain(generator) for _ in range(200)]
    assert sum(name.startswith("EDGE/") for name in drawn) > 190
    studied = [curriculum.draw_to_study({"EASY/0", "HARD/50"}, 0.05, generator) for _ in range(200)]
    assert 0 < studied.count("EASY/0") < 25
    assert set(studied) == {"EASY/0", "HARD/50"}
    assert all(curriculum.outcomes(curriculum.draw_failed(generator)) == [False] for _ in range(20))


@pytest.mark.slow
def test_it_learns_without_reading_a_recorded_proof(processes, config, tmp_path, withheld):
    config |= {"prooftrace_search_recorded_proofs": False, "prooftrace_search_step_factor": 4}
    config |= {"prooftrace_search_learning_rate": 0.005, "prooftrace_search_batch_size": 32}
    config |= {"prooftrace_search_choice_share": 0, "prooftrace_search_trust_coeff": 0.1}
    config |= {"prooftrace_search_average_decay": 0, "prooftrace_search_iota_test_interval": 1000}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "blind.py").write_text(BLIND)
    run = "iota_run", "config.json", "--task=blind.py:Blind", "--serial", "--steps=140", "--json"
    untrained = withheld.evaluate("validation").value
    assert processes.run(*run).json["best"]["score"] >= untrained + 0.25


@pytest.mark.slow
def test_the_store_outlives_a_kill_and_lm_goes_on_from_the_run(processes, config, tmp_path):
    config |= SHIPPED_SHAPE | {"prooftrace_eval_problem_count": 5}
    config |= {"prooftrace_search_iota_heartbeat_timeout": 2, "prooftrace_search_batch_size": 8}
    (tmp_path / "config.json").write_text(json.dumps(config))
    start = "prooftrace_search_run", "config.json", f"--load_dir={SHIPPED}"
    first = processes.start(*start, "--wrks=2")
    folder = tmp_path / "runs/search/sync/rollouts"

    def writers():
        return {path.name.split("-")[1] for path in folder.glob("*/*.rollout")}

    eventually(lambda: len(writers()) == 2, "both WRKs in the store")
    for process in [first.process, *first.children()]:
        process.send_signal(signal.SIGKILL)
    kept = {path.parent for path in folder.glob("*/*.rollout")}

    processes.run(*start, "--serial", "--steps=30", prelude=start_with_few_states)
    assert kept < {path.parent for path in folder.glob("*/*.rollout")}
    curves = EventAccumulator(str(tmp_path / "runs/search/tensorboard")).Reload()
    for name in ("rll_cnt", "pos_cnt", "demo_len"):
        assert curves.Scalars(f"rollouts/{name}")[-1].value > 0
    assert curves.Scalars("rollouts/neg_cnt")

    lm = "prooftrace_lm_run", "config.json", "--load_dir=runs/search"
    continued = processes.run(*lm, "--serial", "--steps=1", "--json", prelude=start_with_few_states)
    assert continued.json["best"]["score"] >= 0.8


def test_other_algorithms_skip_its_keys_but_not_a_mistyped_key_of_their_own():
    assert SCHEMA.clean({"prooftrace_search_learning_rate": 1}, "a file") == {}
    with pytest.raises(InputError, match="did you mean prooftrace_search_type"):
        SCHEMA.clean({"prooftrace_search_tpye": "beam"}, "a file")
