import gzip
import random
import shutil
import tarfile

import pytest

from benchmarks.libraries import BOOL, equation, renamings, variable, write_dump
from prooftrace.formats.dump import files as dump_files
from prooftrace.formats.dump import terms as dump_terms
from prooftrace.formats.library import RejectedProofError, load_library
from prooftrace.formats.sources import open_library
from prooftrace.hol.printer import Printer
from prooftrace.problems.dataset.extraction import extract
from tests.support.hol.dumps import official_dump
from utils.errors import DamagedFileError, InputError

PARTS = ("proofs", "theorems", "names")


@pytest.fixture(scope="module")
def official(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("official")
    with tarfile.open(shared_data / "prooftrace-class.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "prooftrace-class"


@pytest.fixture
def chain(tmp_path):
    return write_dump(tmp_path / "chain", renamings(10))


def edit(dump, part, change):
    path = dump / f"prooftrace.{part}"
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


def pack(dump):
    for path in list(dump.iterdir()):
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
        path.unlink()


def statements(library):
    show = Printer(library.notation).sequent
    return {named.name: show(named.statement, named.binder_names) for named in library.named}


def test_the_official_dump_checks_and_states_what_our_recording_does(official, processes, library):
    checked = processes.run("prooftrace_check", official, "--out", "kept", "--json").json
    assert (checked["steps"], checked["theorems"], len(checked["axioms"])) == (40296, 113, 2)
    assert statements(load_library(processes.folder / "kept")).items() < statements(library).items()


def test_a_dump_gives_problems_whose_proofs_replay(official, tmp_path):
    problems = extract(official, tmp_path, 64)
    assert len(problems.names("test")) > 10
    for problem in map(problems.__getitem__, problems.names()):
        assert problem.is_proved_by(problem.proof)


def test_a_dump_made_with_the_official_patch_has_type_definitions(hol_light, tmp_path):
    then = r"""
        new_type("thing",1);;
        new_constant("some",`:A`);;
        let FIRST_USE = REFL `some:bool`;;
        let GENERAL_USE = REFL `some:(B)thing`;;
        try ignore(INST [`T`,`x:A`] TRUTH) with Failure _ -> ();;  (* This skips an id. *)
        let inhabited = EQ_MP (SYM(BETA_CONV `(\f:B->A. T) g`)) TRUTH;;
        let bijections = new_basic_type_definition "map" ("mk_map","dest_map") inhabited;;
        let ODD = new_axiom (mk_var("caf\195\169 \"(\\",`:bool`));;
        let ROUND_TRIP = new_axiom (concl (INST_TYPE [`:bool`,`:A`] (fst bijections)));;
    """
    library = open_library(official_dump(hol_light, tmp_path, "bool.ml", then))
    assert library.theory.types["map"].arity == 2
    assert statements(library)["ROUND_TRIP"] == "|- mk_map (dest_map a) = a"
    assert library.labelled()["ODD"].statement[1].name == 'café "(\\'


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_gzipped_files_and_windows_line_ends_give_the_same(chain, tmp_path, encoding, newline):
    windows = shutil.copytree(chain, tmp_path / "windows")
    for path in windows.iterdir():
        path.write_text(path.read_text() + "\n", encoding, newline=newline)
    plain = open_library(chain / "prooftrace.proofs")
    pack(chain)
    assert open_library(chain).theorems == open_library(windows).theorems == plain.theorems


def test_a_mismatch_exits_1_and_names_the_step(chain, processes):
    edit(chain, "theorems", lambda lines: [line.replace("x6", "y", 1) for line in lines])
    said = processes.run("prooftrace_check", chain, code=1).stdout
    assert "step 6: it derives |- x6 <=> x6, which is not the stated theorem |- y <=> x6" in said


def test_a_stated_hypothesis_that_was_not_derived_is_a_mismatch(chain):
    extra = f'"hy": ["{variable("p")}"]'
    edit(chain, "theorems", lambda lines: [*lines[:9], lines[9].replace('"hy": []', extra)])
    with pytest.raises(RejectedProofError, match="step 9"):
        open_library(chain)


def test_a_constant_cannot_be_defined_after_its_use_or_by_itself(tmp_path):
    constant, truth = f"c(k)({BOOL})", f"c(T)({BOOL})"
    used = ["REFL", constant], equation(constant, constant)
    for name, value, before in (("late", truth, [used]), ("circular", constant, [])):
        definition = equation(constant, value)
        dump = write_dump(tmp_path / name, [*before, (["DEFINITION", definition, "k"], definition)])
        with pytest.raises(RejectedProofError, match="k is in use"):
            open_library(dump)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("parts", "change", "cause"),
    [
        *(([part], lambda _: [], f"prooftrace.{part}.*it is empty|cut short") for part in PARTS),
        (["proofs"], lambda lines: lines[:5], "prooftrace.proofs.*cut short"),
        (["theorems"], lambda lines: lines[:5], "prooftrace.theorems.*cut short"),
        (["theorems"], lambda lines: [*lines[:9], lines[9][:50]], "cut short|not a whole JSON"),
        (PARTS[:2], lambda lines: lines[:5], "step 9, which is named LAST"),
        (["theorems"], lambda lines: [lines[1], lines[0], *lines[2:]], "step 1 where 0 belongs"),
        (PARTS[:2], lambda lines: [lines[0], *lines], "line 2: it is out of order"),
        (["proofs"], lambda lines: [t.replace('", 3,', '", 7,') for t in lines], "5: .* step 7,"),
        (["proofs"], lambda lines: [t.replace("INST", "MAGIC") for t in lines], "2: .*not a rule"),
        (["proofs"], lambda lines: [t.replace("v(x3)", "w(x3)") for t in lines], "4: a term"),
        (["names"], lambda _: ["[" * 100_000], "line 1: it is not a whole JSON"),
    ],
)
def test_a_damaged_dump_is_refused_with_its_place(chain, packed, parts, change, cause):
    for part in parts:
        edit(chain, part, change)
    if packed:
        pack(chain)
    with pytest.raises(DamagedFileError, match=cause):
        open_library(chain)


def test_a_missing_file_and_half_a_gzipped_one_are_refused(chain):
    pack(chain)
    packed = chain / "prooftrace.theorems.gz"
    packed.write_bytes(packed.read_bytes()[:-20])
    with pytest.raises(DamagedFileError, match="cut short"):
        open_library(chain)
    packed.unlink()
    with pytest.raises(InputError, match=r"prooftrace\.theorems: no such file"):
        open_library(chain)


def test_random_changes_crash_nothing_and_prove_nothing_else(chain):
    rng, refused, proved = random.Random(0), 0, open_library(chain).named[0].statement
    for _ in range(200):
        path = chain / f"prooftrace.{rng.choice(PARTS[:2])}"
        text = path.read_text()
        at = rng.randrange(len(text))
        path.write_text(text[:at] + rng.choice('()[]{}",CAvc1-\\') + text[at + 1 :])
        try:
            assert open_library(chain).named[0].statement == proved
        except InputError:
            refused += 1
        path.write_text(text)
    assert refused > 180


def test_forgetting_spellings_changes_nothing(tmp_path, monkeypatch):
    dump = write_dump(tmp_path / "dump", renamings(20, depth=5))
    remembering = open_library(dump)
    monkeypatch.setattr(dump_terms, "_MEMORY", 1000)
    assert open_library(dump).theorems == remembering.theorems


def test_past_a_limit_the_answer_is_a_refusal_and_no_verdict(chain, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="nested more than 100,000 deep") as deep:
        open_library(write_dump(tmp_path / "deep", renamings(1, depth=100_001)))
    assert not isinstance(deep.value, RejectedProofError)
    pack(chain)
    monkeypatch.setattr(dump_files, "MAX_LINE", 100)
    with pytest.raises(DamagedFileError, match="line 1: it is longer than"):
        open_library(chain)


@pytest.mark.slow
def test_a_term_10000_deep_is_checked_kept_cut_and_shown(tmp_path, processes):
    dump = write_dump(tmp_path / "deep", renamings(2, depth=10_000))
    processes.run("prooftrace_check", dump, "--out", "deep.corpus")
    assert "f (f (f" in processes.run("prooftrace_show", "deep.corpus", "LAST/1").stdout


def test_a_dump_goes_wherever_a_corpus_goes(chain, processes):
    assert "1 named theorems, 10 steps" in processes.run("prooftrace_show", chain).stdout
    evaluate = ("prooftrace_eval", "configs/dev.json", "--corpus", chain, "--policy=random")
    assert processes.run(*evaluate, "--split=all", "--json").json["problems"] == 1
    assert "no prooftrace.proofs" in processes.refuses("prooftrace_extract", processes.folder)
    assert "one source" in processes.refuses("prooftrace_check", chain, chain, "--out", "x")
