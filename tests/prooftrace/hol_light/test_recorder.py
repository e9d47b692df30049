from pathlib import Path

import pytest

from prooftrace.formats.library import load_library
from prooftrace.hol.printer import Printer
from prooftrace.hol_light import sizes
from prooftrace.hol_light.recorder import record
from prooftrace.problems.settings import DataSettings


def test_a_users_file_is_recorded_after_the_core(hol_light, processes):
    file = processes.folder / 'it\'s "mine" é.ml'
    file.write_text(
        """
        parse_as_infix("xor",(6,"right"));;
        let XOR = new_definition `p xor q <=> ~(p <=> q)`;;
        let XOR_SELF = prove(`!p. ~(p xor p)`, REWRITE_TAC[XOR]);;
        let FIRST,SECOND = CONJ_PAIR(ASSUME `a /\\ b`);;
        let FIRST = SYM(SPEC_ALL XOR);;
        let ONE_BIJ = new_type_definition "unit" ("mk_unit","dest_unit")
          (prove(`?b:bool. b`, EXISTS_TAC `T` THEN REWRITE_TAC[]));;
        let CHEATED = prove(`F`, CHEAT_TAC);;
        (* Two proofs of one statement are equal theorems, as in plain HOL Light. *)
        if TRANS (REFL `T`) (REFL `T`) <> REFL `T` then failwith "the proofs show" else ();;
        """
    )
    made = processes.run("prooftrace_record", file, "--through=class.ml", "--out", "a/b", "--json")
    library = load_library(processes.folder / "a/b")
    assert made.json == {"steps": len(library.steps), "theorems": len(library.named)}
    show = Printer(library.notation).sequent
    mine = {label: named for label, named in library.labelled().items() if named.file == file.name}
    assert {label: show(named.statement, named.binder_names) for label, named in mine.items()} == {
        "XOR": "|- !p q. p xor q <=> ~(p <=> q)",
        "XOR_SELF": "|- !p. ~(p xor p)",
        "FIRST~1": r"a /\ b |- a",
        "SECOND": r"a /\ b |- b",
        "FIRST": "|- ~(p <=> q) <=> p xor q",
        "ONE_BIJ": r"|- (!a. mk_unit (dest_unit a) = a) /\ (!r. r <=> dest_unit (mk_unit r) <=> r)",
        "CHEATED": "|- F",
    }
    assert show(library.theory.axioms[-1]) == "|- F"


def test_files_find_their_neighbours_and_the_rest_of_the_core(hol_light, processes):
    for name, term in (("one", "T"), ("two", "F")):
        folder = processes.folder / name
        folder.mkdir()
        (folder / "helper.ml").write_text(f"let A = REFL `{term}`;;")
        text = f'needs "helper.ml";;\r\nneeds "trivia.ml";;\r\nlet {name} = o_THM'
        (folder / f"{name}.ml").write_text(text, encoding="utf-8-sig")
    (processes.folder / "last.ml").write_text(
        """
        let A = REFL `T`;;
        let MANY = end_itlist CONJ (map ASSUME [`a:bool`; `b:bool`; `c:bool`; `d:bool`]);;
        let ODD = INST_TYPE [`:bool`,`:A`; `:bool`,`:A->A`] (REFL `x:A`);;
        """
    )
    files = ("one/one.ml", "two/two.ml", "last.ml", "--through=class.ml")
    for run in [processes.start("prooftrace_record", *files, "--out", out) for out in "ab"]:
        run.wait()
    assert (processes.folder / "a").read_bytes() == (processes.folder / "b").read_bytes()
    theorems = load_library(processes.folder / "a").labelled()
    places = [theorems[label].file for label in ("A~1", "A~2", "A", "two", "o_THM")]
    assert places == ["one/helper.ml", "two/helper.ml", "last.ml", "two/two.ml", "trivia.ml"]
    background = {named.file for named in theorems.values() if named.background}
    assert background.intersection(places) == {"trivia.ml"}


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        ("let BAD = TRANS TRUTH TRUTH;;", 'Failure "TRANS"'),
        ("let BAD = NO_SUCH_RULE;;", "Unbound value NO_SUCH_RULE"),
        ('needs "inner.ml";;', "deep inside"),
        ('#use "inner.ml";;', "deep inside"),
        ("let BAD = = 3;;", "Parse error"),
        ("exit 0;;", "stopped early"),
        ('needs "hol.ml";;', "loads hol.ml again"),
    ],
)
def test_a_file_that_fails_to_load_is_an_error_and_no_corpus(hol_light, processes, text, quoted):
    (processes.folder / "inner.ml").write_text('failwith "deep inside";;')
    (processes.folder / "bad.ml").write_text(text)
    command = processes.run("prooftrace_record", "bad.ml", "--through=bool.ml", "--out=x", code=2)
    assert quoted in command.stderr.splitlines()[-1]
    assert not (processes.folder / "x").exists()


def test_bad_arguments_are_refused_before_hol_light_starts(hol_light, processes):
    (processes.folder / "work.ml").write_text("(* a day's work *)")
    assert "nope.ml" in processes.refuses("prooftrace_record", "nope.ml", "--out", "x")
    assert "class.ml" in processes.refuses("prooftrace_record", "--through", "nope", "--out", "x")
    assert "is no corpus" in processes.refuses("prooftrace_record", "--out", "work.ml")


def test_without_hol_light_the_error_says_how_to_get_it(processes, monkeypatch):
    monkeypatch.setenv("HOLLIGHT_DIR", str(processes.folder))
    assert "apt-get install" in processes.refuses("prooftrace_record", "--out", "x")
    size = ("--dataset_size=core", "--set=prooftrace_dataset_dir=data")
    assert "apt-get install" in processes.refuses("prooftrace_extract", *size)


def test_a_name_is_kept_only_for_the_theorem_that_it_means_in_the_end(hol_light, tmp_path):
    (tmp_path / "names.ml").write_text(
        """
        module type Sealed = sig val X : thm end;;
        module Outer = struct let B = REFL `b:A` module Inner = struct let C = REFL `c:A` end end;;
        module Seal : Sealed = struct let X = REFL `x:A` let Y = X end;;
        let A = REFL `a:A` and B = REFL `F`;;
        let A = 3;;
        open Outer;;
        type lemma = thm;;
        let [(D:lemma); E] = [REFL `d:A`; REFL `e:A`];;
        let LONG = funpow 200000 (EQ_MP (REFL `T`)) TRUTH;;
        """
    )
    theorems = record([tmp_path / "names.ml"], "bool.ml").labelled()
    assert {label for label, named in theorems.items() if not named.background} == {
        *("Outer.B", "Outer.Inner.C", "Seal.X", "A~1", "B~1", "D", "E", "LONG")
    }


def test_a_file_that_only_loads_others_stands_for_them(hol_light, tmp_path, monkeypatch):
    (tmp_path / "hol").mkdir()
    for path in hol_light.folder.iterdir():
        (tmp_path / "hol" / path.name).symlink_to(path)
    (tmp_path / "hol" / "all.ml").write_text('loads "part.ml";;')
    (tmp_path / "hol" / "part.ml").write_text("let PART = REFL `F`;;")
    monkeypatch.setenv("HOLLIGHT_DIR", str(tmp_path / "hol"))
    library = record([Path("all.ml")], "bool.ml")
    assert [named.name for named in library.named if not named.background] == ["PART"]
    assert library.files == ["all.ml"]


def test_a_named_size_is_recorded_once(hol_light, tmp_path, monkeypatch):
    monkeypatch.setitem(sizes._LAST_FILES, "medium", "bool.ml")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    path = DataSettings(dataset_size="medium").provide_corpus()
    assert path == tmp_path / "prooftrace" / "medium.corpus"
    assert {named.file for named in load_library(path).named} == {"bool.ml"}
    monkeypatch.setenv("HOLLIGHT_DIR", str(tmp_path))
    assert DataSettings(dataset_size="medium").provide_corpus() == path
