"""Saving the search for a whole theorem, from each command that does."""

import json
from pathlib import Path

import pytest

from prooftrace.commands import evaluate, prove, scenario
from prooftrace.hammer.traces.saved import SavedSearch
from prooftrace.viewer.theorems import TheoremsApi
from utils.errors import DamagedFileError

THEORY = """let len = define `len [] = 0 /\\ len (CONS (h:A) t) = SUC (len t)`;;
let LEN_APPEND = prove(`!l m:A list. len (APPEND l m) = len l + len m`,
  LIST_INDUCT_TAC THEN ASM_REWRITE_TAC[APPEND; len; ADD_CLAUSES]);;
"""
OWN = """let twice = new_definition `twice n = n + n`;;
let BOTH = prove(`twice 0 = 0 /\\ T`, CONJ_TAC THENL [REWRITE_TAC[twice; ADD]; ACCEPT_TAC TRUTH]);;
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.json").write_text('{"run_dir": "runs"}')
    return tmp_path


def test_a_flag_and_a_scenario_save_the_proof_that_was_found_and_the_authors(prover, folder):
    Path("theory.ml").write_text(THEORY)
    Path("own.ml").write_text('needs "theory.ml";;')
    goal = "!l m:A list. len (APPEND l m) = len l + len m"
    flags = ["--load=own.ml", "--before=LEN_APPEND", "--seconds=60", "--jobs=1"]
    assert prove.main.__wrapped__([goal, *flags, "--save_search=runs/searches"]) == 0
    Path("spec.json").write_text('{"theorem": "LEN_APPEND", "load": ["own.ml"]}')
    assert scenario.main.__wrapped__(["config.json", "spec.json"]) == 0
    searches = [SavedSearch.read(path) for path in folder.glob("runs/searches/*")]
    assert [(each.name, each.outcome) for each in searches] == [("LEN_APPEND", "proved")] * 2
    for search in searches:
        proof = [attempt for attempt in search.attempts if attempt.in_proof]
        needed = {0, *(subgoal for attempt in proof for subgoal in attempt.subgoals)}
        assert sorted(attempt.subgoal for attempt in proof) == sorted(needed)
        assert all(search.subgoals[number].proved for number in needed)
        assert not any("LEN_APPEND" in attempt.tactic for attempt in search.attempts)
        assert Path(search.author.file).name == "theory.ml"
        assert search.author.steps[0].tactic == "LIST_INDUCT_TAC"


def test_an_evaluations_outcome_leads_to_its_own_search_alone(prover, folder):
    Path("own.ml").write_text(OWN)

    def evaluated(out, *flags):
        given = ["config.json", "--load=own.ml", "--seconds=60", f"--out={out}", *flags]
        assert evaluate.main.__wrapped__(given) == 0
        return TheoremsApi(Path("runs"), [Path(out)]).search(out, "own.ml:BOTH")["search"]

    assert evaluated("plain.json") is None
    search = evaluated("saved.json", "--save_searches")
    [outcome] = json.loads(Path("saved.json").read_text())["outcomes"]
    assert (search["script"], len(search["attempts"])) == (outcome["script"], outcome["steps"])
    assert [(step["tactic"], step["parent"]) for step in search["author"]["steps"]] == [
        ("CONJ_TAC", None),
        ("REWRITE_TAC[twice; ADD]", 0),
        ("ACCEPT_TAC TRUTH", 0),
    ]
    assert TheoremsApi(Path("runs"), [Path("plain.json")]).search("plain.json", "own.ml:BOTH") == {
        "search": None,
        "script": json.loads(Path("plain.json").read_text())["outcomes"][0]["script"],
    }


def test_a_search_that_refers_to_what_it_lacks_is_refused(tmp_path):
    search = SavedSearch.read(Path(__file__).parents[2] / "fixtures/saved-search-1.search")
    search.attempts[0].subgoals.append(len(search.subgoals))
    with pytest.raises(DamagedFileError, match="that it lacks"):
        SavedSearch.read(search.write(tmp_path))
