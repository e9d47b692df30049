import os
import signal

import numpy as np
import pytest

from prooftrace.formats.corpus import Corpus, NamedTheorem
from prooftrace.formats.library import load_library, replay
from prooftrace.formats.nodes import NodeWriter
from prooftrace.hol.notation import Notation
from prooftrace.hol.printer import Printer
from prooftrace.hol.steps import NONE, Rule
from prooftrace.problems.dataset import extraction
from prooftrace.problems.dataset.cutting import cut, own_steps
from prooftrace.problems.dataset.extraction import extract
from prooftrace.problems.dataset.problem_set import Part
from prooftrace.problems.dataset.splits import split_of, theorem_of
from tests.support.hol.logic import p


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(extraction, "_PART_STEPS", 2000)


def spelled(problem):
    show = Printer(Notation(), explicit=True).term
    sequents = (problem.goal, *problem.premises)
    terms = [(sorted(map(show, hypotheses)), show(term)) for hypotheses, term in sequents]
    return terms, problem.premise_names, problem.proof, problem.is_proved_by(problem.proof)


@pytest.fixture(scope="module")
def whole(small_corpus, tmp_path_factory):
    """In one part, by one process."""
    return extract(small_corpus, tmp_path_factory.mktemp("whole"), 64, jobs=1)


def test_parts_cut_by_several_processes_join_to_the_same_problems(small_corpus, whole, tmp_path):
    shared = extract(small_corpus, tmp_path, 64, jobs=3)
    assert shared.entries == whole.entries
    direct = {problem.name: problem for problem in cut(load_library(small_corpus), 64)}
    for name in shared.names()[::10]:
        assert spelled(shared[name]) == spelled(direct[name])


def test_a_stopped_extraction_resumes(small_corpus, whole, tmp_path, monkeypatch):
    written, write = [], Part.write

    def write_or_stop(part, path):
        if len(written) == 3:
            written.append("stop")
            raise KeyboardInterrupt
        written.append(path.name)
        write(part, path)

    monkeypatch.setattr(Part, "write", write_or_stop)
    with pytest.raises(KeyboardInterrupt):
        extract(small_corpus, tmp_path, 64, jobs=1)
    (folder,) = tmp_path.glob("*.parts")
    (folder / "1").write_bytes(b"torn")
    resumed = extract(small_corpus, tmp_path, 64, jobs=1)
    assert written[:7] == ["0", "1", "2", "stop", "1", "3", "4"]
    assert not folder.exists()
    assert resumed.entries == whole.entries


def test_the_work_of_a_killed_fork_is_redone(small_corpus, whole, tmp_path, monkeypatch):
    parent, write = os.getpid(), Part.write

    def write_or_die(part, path):
        if os.getpid() != parent:
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        write(part, path)

    monkeypatch.setattr(Part, "write", write_or_die)
    assert extract(small_corpus, tmp_path, 64, jobs=2).entries == whole.entries
    assert (tmp_path / "died").exists()


def test_background_theorems_are_premises_and_the_filter_takes_any_name(small_corpus, tmp_path):
    corpus = Corpus.read(small_corpus)
    own = {theorem.name for theorem in corpus.theorems[100:]}
    corpus.theorems[:100] = [theorem._replace(background=True) for theorem in corpus.theorems[:100]]
    (first,) = [theorem for theorem in corpus.theorems if theorem.name == "SKOLEM_THM"]
    corpus.theorems.append(first._replace(name="ANOTHER_NAME"))
    corpus.write(tmp_path / "own")
    problems = extract(tmp_path / "own", tmp_path, 64, ["ANOTHER_*"])
    assert set(map(theorem_of, problems.names())) <= own
    assert "TRUTH" in {name for at in problems.names() for name in problems[at].premise_names}
    assert (split_of("SKOLEM_THM/1"), problems.entries["SKOLEM_THM/1"].split) == ("train", "test")


@pytest.mark.slow
def test_a_chain_of_a_million_steps_is_replayed_and_followed():
    nodes, count = NodeWriter(), 1_000_000
    steps = np.tile(np.int32([Rule.EQ_MP, 0, 0, NONE]), (count, 1))
    steps[:, 2] = np.arange(count) - 1
    steps[:2] = [[rule, NONE, NONE, nodes.add(p)] for rule in (Rule.REFL, Rule.ASSUME)]
    last = NamedTheorem("LAST", "chain", count - 1, nodes.add(((p,), p)), [])
    notation = nodes.add_notation(Notation())
    (own,) = own_steps(replay(Corpus("a chain", nodes.table(), steps, [], [last], notation, [])))
    assert len(own.steps) == count
