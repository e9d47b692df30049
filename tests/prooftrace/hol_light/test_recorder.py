import os
from pathlib import Path

import pytest

from prooftrace.formats.library import load_library
from prooftrace.hol.printer import Printer
from prooftrace.problems.cutting import labelled

HERE = Path(__file__).parent


def test_a_recording_has_the_bundled_corpus_theorems_and_checks(hol_light, processes, library):
    recorded = processes.run("prooftrace_record", "--through", "class.ml", "--out", "a/b", "--json")
    checked = processes.run("prooftrace_check", "a/b", "--json").json
    assert (checked["steps"], checked["theorems"]) == (recorded.json["steps"], 120)

    def statements(library):
        show = Printer(library.notation).sequent
        return [(n.name, n.file, show(n.statement, n.binder_names)) for n in library.named[:120]]

    assert statements(load_library(processes.folder / "a/b")) == statements(library)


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
    processes.run("prooftrace_record", file, "--through", "class.ml", "--out", "mine")
    library = load_library(processes.folder / "mine")
    show = Printer(library.notation).sequent
    mine = {label: named for label, named in labelled(library).items() if named.file == file.name}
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
    theorems = labelled(load_library(processes.folder / "a"))
    places = [theorems[label].file for label in ("A~1", "A~2", "A", "two", "o_THM")]
    assert places == ["one/helper.ml", "two/helper.ml", "last.ml", "two/two.ml", "trivia.ml"]


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        ("let BAD = prove(`F`, REWRITE_TAC[]);;", "Unsolved goals"),
        ("let BAD = NO_SUCH_RULE;;", "Unbound value NO_SUCH_RULE"),
        ('needs "inner.ml";;', "deep inside"),
        ('#use "inner.ml";;', "deep inside"),
        ("let BAD = = 3;;", "Parse error"),
        ("exit 0;;", "stopped early"),
    ],
)
def test_a_file_that_fails_to_load_is_an_error_and_no_corpus(hol_light, processes, text, quoted):
    (processes.folder / "inner.ml").write_text('failwith "deep inside";;')
    (processes.folder / "bad.ml").write_text(text)
    command = processes.run("prooftrace_record", "bad.ml", "--through=simp.ml", "--out=x", code=2)
    assert quoted in command.stderr.splitlines()[-1]
    assert not (processes.folder / "x").exists()


def test_bad_arguments_are_refused_before_hol_light_starts(hol_light, processes):
    (processes.folder / "work.ml").write_text("(* a day's work *)")
    assert "nope.ml" in processes.refuses("prooftrace_record", "nope.ml", "--out", "x")
    assert "class.ml" in processes.refuses("prooftrace_record", "--through", "nope", "--out", "x")
    assert "is no corpus" in processes.refuses("prooftrace_record", "--out", "work.ml")


def test_without_hol_light_the_error_says_how_to_get_it(processes):
    env = os.environ | {"HOLLIGHT_DIR": str(processes.folder)}
    assert "apt-get install" in processes.refuses("prooftrace_record", "--out", "x", env=env)


def test_the_printer_agrees_with_hol_lights_own(hol_light, processes):
    processes.run("prooftrace_record", HERE / "notations.ml", "--through", "pair.ml", "--out", "x")
    library = load_library(processes.folder / "x")
    theorems, show = labelled(library), Printer(library.notation).sequent
    lines = (processes.folder / "printed.txt").read_text().splitlines()
    assert len(lines) >= 20
    for name, expected in (line.split(" ", 1) for line in lines):
        assert show(theorems[name].statement, theorems[name].binder_names) == expected
