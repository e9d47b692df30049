"""What becomes of a recorded development that has holes."""

from dataclasses import replace

import pytest

from prooftrace.formats.library import to_corpus
from prooftrace.hol_light.recorder import record
from prooftrace.problems.dataset import problem_set
from prooftrace.problems.dataset.extraction import extract
from prooftrace.problems.dataset.splits import theorem_of
from prooftrace.problems.export import export_proofs

HOLES = r"""
let XOR = new_definition `xor p q <=> ~(p <=> q)`;;
let WRONG = prove(`!p. xor p p`, CHEAT_TAC);;
let REMOTE = prove(`xor T T /\ xor F F`, REWRITE_TAC[WRONG]);;
let EMPTY = new_type_definition "empty" ("mk_empty","dest_empty") (mk_thm([], `?p:bool. F`));;
let HOLE = prove(`!p q. xor p q <=> xor q p`, CHEAT_TAC);;
let FILLED = prove(`!p q. xor p q <=> xor q p`, REWRITE_TAC[XOR] THEN CONV_TAC TAUT);;
let HONEST = prove(`xor T F <=> xor F T`, MATCH_ACCEPT_TAC FILLED);;
"""
RESTING = ["WRONG", "REMOTE", "EMPTY", "HOLE"]


@pytest.fixture(scope="module")
def holes(hol_light, tmp_path_factory):
    folder = tmp_path_factory.mktemp("holes")
    (folder / "holes.ml").write_text(HOLES)
    to_corpus(record([folder / "holes.ml"], "class.ml")).write(folder / "holes.corpus")
    return folder / "holes.corpus"


def test_the_check_fails_and_names_what_rests_on_the_holes(holes, processes):
    checked = processes.run("prooftrace_check", holes, "--json", code=1).json
    assert (len(checked["axioms"]), len(checked["added_axioms"])) == (5, 3)
    assert checked["resting_on_axioms"] == RESTING


def test_only_honest_theorems_are_suggested_unless_axioms_are_allowed(holes, processes):
    processes.run("prooftrace_statements", holes, "--out=holes.statements")
    command = "prooftrace_suggest", "xor p p", "--corpus=holes.statements", "--count=9999", "--json"
    names = processes.run(*command).json["names"]
    assert {"FILLED", "HONEST"} <= set(names)
    assert not set(RESTING) & set(names)
    allowed = processes.run(*command, "--allow_axioms", "--before=HOLE").json
    axioms = dict(zip(allowed["names"], allowed["axioms"], strict=True))
    assert (axioms["REMOTE"], axioms["XOR"]) == (["|- !p. xor p p"], [])


def test_only_honest_theorems_give_problems_and_their_export_takes_no_hole(holes, tmp_path):
    problems = extract(holes, tmp_path, 64, jobs=1)
    assert (
        {"FILLED", "HONEST"}
        <= set(map(theorem_of, problems.names()))
        <= {"XOR", "FILLED", "HONEST"}
    )
    found = [(problems[name], problems[name].proof) for name in problems.names()]
    assert export_proofs(tmp_path / "found.ml", holes, found) == len(found)
    script = (tmp_path / "found.ml").read_text()
    assert " FILLED;;" in script
    assert not any(f" {name};;" in script for name in RESTING)


def test_problems_that_were_cut_with_no_regard_to_axioms_are_cut_again(holes, tmp_path):
    problems = extract(holes, tmp_path, 64, jobs=1)
    header, arrays = problem_set.FORMAT.read(problems.path)
    header["entries"][0][0] = "WRONG/1"
    replace(problem_set.FORMAT, version=1).write(problems.path, header, arrays)
    assert extract(holes, tmp_path, 64, jobs=1).names() == problems.names()
