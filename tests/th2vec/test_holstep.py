import io
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import zstandard

from tests.support.holstep import write_dataset
from th2vec.grammar import is_well_formed
from th2vec.holstep import cache as tokenizing
from th2vec.holstep.cache import data_files, load_dataset
from th2vec.holstep.files import blocks_in
from th2vec.holstep.lines import Tokenizer, hypotheses_in
from utils.errors import InputError

FILE = "N A\nC |- (x = x)\nT c= f0 f0\nD TRUTH\nA |- T\nT cT\n+ |- (~ F)\nT c~ cF\n- |- F\nT cF\n"


def tokens(text, line, tokenizer=None):
    tokenizer = tokenizer or Tokenizer()
    numbers = tokenizer.tokens(line, text, hypotheses_in(text))
    alphabet = list(tokenizer.numbers)
    return " ".join(alphabet[number] for number in numbers)


def proofs_in(data):
    return sorted(
        (
            data.names[data.conjectures[proof]],
            data.is_test[proof],
            data.formulas[data.goals[proof]],
            [data.names[used] for used in data.uses[proof]],
            [data.formulas[step] for step in data.steps[proof]],
            data.useful[data.steps.indices(np.array([proof]))].tolist(),
        )
        for proof in range(len(data.goals))
    )


def loaded(folder, content):
    (folder / "0001").write_bytes(content)
    return load_dataset(folder / "0001", folder / "cache")


@pytest.mark.parametrize(
    ("text", "line", "expected"),
    [
        ("|- (!m. ((m * m) = m))", "c= c* f0 f0 f0", "c=/2 c*/2 f0/0 f0/0 f0/0"),
        ("|- (((f x) y) z)", "* * * f0 f1 f2 f3", "f0/3 f1/0 f2/0 f3/0"),
        (
            "|- (x IN (x INSERT EMPTY))",
            "cIN f0 * * part cINSERT f0 part cEMPTY",
            "cIN/2 f0/0 cINSERT/2 f0/0 cEMPTY/0",
        ),
        ("|- ((p c) = (c x))", "c= * f0 f1 cc f2", "c=/2 f0/1 f1/0 cc/1 f2/0"),
        ("|- ((\\x. x) T)", "* / b0 cT", "\\/2 b0/0 cT/0"),
        ("|- (?!x. (?y. y))", "c?! / c? / b1", "c?!/1 \\/1 c?/1 \\/1 b1/0"),
        ("|- ((@f. (f T)) F)", "c@ / * b0 cT cF", "c@/2 \\/1 b0/1 cT/0 cF/0"),
        (
            "F, (p (a , b)) |- (F ==> F)",
            "c==> cF c==> * f0 c, f1 f2 c==> cF cF",
            "|-/2 cF/0 |-/2 f0/1 c,/2 f1/0 f2/0 c==>/2 cF/0 cF/0",
        ),
    ],
)
def test_each_token_gets_its_arity(text, line, expected):
    assert tokens(text, line) == expected


def test_a_polymorphic_constant_has_the_arity_of_its_place():
    tokenizer = Tokenizer()
    for _ in range(2):
        assert tokens("|- ((I f) x)", "cI f0 f1", tokenizer) == "cI/2 f0/0 f1/0"
        assert tokens("|- (I x)", "cI f0", tokenizer) == "cI/1 f0/0"


@pytest.mark.parametrize(
    ("formula", "verdict"),
    [
        ("!/1 c=/2 b0/0 f0/0", True),
        ("c=/2 f0/0", False),
        ("cT/0 cT/0", False),
        ("!/1 b1/0", False),
        ("\\/2 b0/0 b0/0", False),
        ("c~/1 <unknown>/0", False),
        ("", False),
    ],
)
def test_a_well_formed_formula_is_one_closed_tree(formula, verdict):
    assert is_well_formed(formula.split()) == verdict


def test_a_file_is_read(tmp_path):
    steps = [["c~/1", "cF/0"], ["cF/0"]]
    expected = [("A", True, ["c=/2", "f0/0", "f0/0"], ["TRUTH"], steps, [True, False])]
    assert proofs_in(loaded(tmp_path, FILE.encode())) == expected
    for saved in FILE.replace("\n", " \r\n\r\n").encode("utf-8-sig"), FILE[:-1].encode("utf-16"):
        assert proofs_in(loaded(tmp_path, saved)) == expected


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "line 1: expected a line `N ...`, not the end of the file"),
        (FILE.removesuffix("T cF\n").encode(), "line 10: expected a line `T ...`"),
        (FILE.replace("A |- T\n", "").encode(), "line 5: expected a line `A ...`, not 'T cT'"),
        (FILE.replace("+", "?").encode(), "line 7: expected a line that starts with D"),
        (FILE.replace("c~ cF", "c~").encode(), "line 8: its tokens do not make the one formula"),
        (FILE.replace("c~ cF", "c~ oops").encode(), "line 8: 'oops' is no token"),
        (FILE.replace("TRUTH", "é").encode("latin-1"), "line 4: not UTF-8"),
    ],
)
def test_a_damaged_file_is_named_with_its_line(tmp_path, content, complaint):
    with pytest.raises(InputError) as error:
        loaded(tmp_path, content)
    assert str(error.value).startswith(f"{tmp_path / '0001'}: {complaint}")


def test_archives_and_any_number_of_jobs_give_the_folders_data(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(tokenizing, "_FILES_IN_A_PART", 16)
    alone, shared = (load_dataset(toy, tmp_path / str(jobs), jobs) for jobs in (1, 3))
    assert alone.checksum == shared.checksum
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.add(toy, "holstep")
        archive.add(__file__, "holstep/README")
    (tmp_path / "a.tar.zst").write_bytes(zstandard.compress(packed.getvalue()))
    others = [shutil.make_archive(tmp_path / "a", kind, toy) for kind in ("gztar", "zip")]
    for path in tmp_path / "a.tar.zst", *map(Path, others):
        assert proofs_in(load_dataset(path, tmp_path, 2)) == proofs_in(alone)
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        with pytest.raises(InputError, match=f"{path.name}: not a readable archive"):
            load_dataset(path, tmp_path, 2)


def test_a_locked_zip_is_refused_and_leaves_no_cache(toy, tmp_path):
    path = Path(shutil.make_archive(tmp_path / "a", "zip", toy))
    content = bytearray(path.read_bytes())
    content[content.rindex(b"PK\1\2") + 8] |= 1  # The last entry says that it is encrypted.
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"a\.zip: locked with a password; unpack it"):
        load_dataset(path, tmp_path / "cache", 2)
    assert not list((tmp_path / "cache").glob("[!.]*"))


def test_a_tar_with_a_damaged_header_is_not_taken_for_a_shorter_one(toy, tmp_path):
    path = Path(shutil.make_archive(tmp_path / "a", "tar", toy))
    with tarfile.open(path) as archive:
        at, whole = archive.getmembers()[-3].offset, path.read_bytes()
    for damaged in whole[:at], whole[: at + 9], whole[:at] + b"?" + whole[at + 1 :]:
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="not a readable archive"):
            load_dataset(path, tmp_path, 1)


def test_the_cache_serves_until_a_file_changes_or_it_is_damaged(tmp_path, said):
    folder, cache = write_dataset(tmp_path / "data"), tmp_path / "cache"
    first = load_dataset(folder, cache)
    assert load_dataset(folder, cache).checksum == first.checksum
    assert len(said) == 1
    next(cache.glob("*.holstep")).write_bytes(b"half")
    assert load_dataset(folder, cache).checksum == first.checksum
    (folder / "test" / "new").write_text(FILE)
    assert len(load_dataset(folder, cache).goals) == len(first.goals) + 1


def test_the_names_of_variables_make_no_difference(toy, tmp_path):
    renamed = write_dataset(tmp_path / "renamed", variable="other")
    assert proofs_in(load_dataset(renamed, tmp_path)) == proofs_in(load_dataset(toy, tmp_path))


def test_validation_is_held_out_of_train(toy, tmp_path):
    data = load_dataset(toy, tmp_path)
    splits = data.splits(0.1)
    assert [len(proofs) for proofs in splits.values()] == [90, 10, 20]
    assert sorted(np.concatenate(list(splits.values()))) == list(range(120))
    assert data.is_test[splits["test"]].all()


def test_real_holstep_files_give_well_formed_formulas(shared_data):
    tokenizer, count = Tokenizer(), 0
    for (path, _, read), _ in zip(data_files(shared_data / "holstep.tar.zst"), range(12)):  # noqa: B905
        for block in blocks_in(read(), path):
            formula = tokens(block.text, block.tokens, tokenizer).split()
            assert is_well_formed(formula)
            assert formula.count("|-/2") == hypotheses_in(block.text)
            count += 1
    assert count > 500


def test_the_list_of_theorems_is_found_in_any_case_and_its_names_are_trimmed(tmp_path):
    (source := tmp_path / "data").mkdir()
    (source / "a").write_text(FILE)
    (source / "Theorems.JSONL").write_text('{"name": "TRUTH"}\n{"name": " A "}\n')
    data = load_dataset(source, tmp_path / "cache", jobs=1)
    assert dict(zip(data.names, data.ranks, strict=True)) == {"TRUTH": 0, "A": 1}
