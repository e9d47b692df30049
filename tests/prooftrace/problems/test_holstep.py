from pathlib import Path

import numpy as np
import pytest

from prooftrace.commands.extract import main
from prooftrace.formats.holstep import formulas_of, text_line, token_line
from prooftrace.formats.library import load_library
from prooftrace.formats.statements import Statements, core_statements
from prooftrace.problems.dataset.splits import split_of
from prooftrace.problems.export.holstep import write_holstep
from th2vec.holstep.cache import load_dataset
from th2vec.settings import BUNDLED
from utils.errors import InputError


def require_the_same(data, statements):
    """What th2vec reads from the files is what `prooftrace_suggest` makes of the terms."""
    theorems = statements.theorems
    assert [listed.name for listed in data.index] == list(theorems)
    assert len(data.goals) == len(theorems)
    names = [data.names[theorem] for theorem in data.conjectures]
    formulas = formulas_of((theorems[name].sequent for name in names), 10**6)
    for proof, name in enumerate(names):
        assert data.formulas[data.goals[proof]] == formulas[proof]
        assert tuple(data.names[used] for used in data.uses[proof]) == theorems[name].uses
        assert data.is_test[proof] == (split_of(f"{name}/1") == "test")


@pytest.mark.parametrize(
    ("hypotheses", "conclusion", "text", "tokens"),
    [
        ([], "!t. (\\x. t x) = t", "|- (!t. ((\\x. (t x)) = t))", "c= / * f0 b0 f0"),
        (
            ["x IN {x}"],
            "!x:num. ?y. y = x",
            "(x IN (x INSERT EMPTY)) |- (!x'. (?y. (y = x')))",
            "c==> cIN f0 * * part cINSERT f0 part cEMPTY ! c? / c= b1 b0",
        ),
    ],
)
def test_the_lines_follow_holsteps_conventions(hypotheses, conclusion, text, tokens):
    core = core_statements()
    sequent = frozenset(map(core.parser.term, hypotheses)), core.parser.term(conclusion)
    assert (text_line(sequent, core.notation), token_line(sequent)) == (text, tokens)


def test_a_corpus_is_written_as_a_folder_or_an_archive(small_corpus, tmp_path):
    library, folder = load_library(small_corpus), tmp_path / "new" / "folder"
    assert main.__wrapped__([str(small_corpus), "--holstep", str(folder)]) == 0
    write_holstep(library, tmp_path / "packed.tar.zst")
    for source in folder, tmp_path / "packed.tar.zst":
        data = load_dataset(source, tmp_path / "cache")
        require_the_same(data, Statements.of(library))
        balance = np.bincount(data.steps.owners, np.where(data.useful, 1, -1))
        assert len(data.useful) > 1000
        assert not balance.any()
        with pytest.raises(InputError, match="exists and is not an empty folder"):
            main.__wrapped__([str(small_corpus), "--holstep", str(source)])


def test_the_current_folder_is_filled_and_not_replaced(small_corpus, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    assert main.__wrapped__([str(small_corpus), "--holstep", "."]) == 0
    assert sorted(path.name for path in Path().iterdir()) == ["test", "theorems.jsonl", "train"]
    data = load_dataset(Path(), tmp_path / "cache")
    require_the_same(data, Statements.of(load_library(small_corpus)))


@pytest.mark.slow
def test_the_bundled_data_is_the_whole_core(tmp_path):
    require_the_same(load_dataset(BUNDLED, tmp_path), core_statements())
