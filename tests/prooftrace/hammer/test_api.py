"""The Python API of tactics, and a user's own proposer, with a real HOL Light."""

import json
import re
import runpy
import time
from dataclasses import replace
from pathlib import Path

import pytest

from prooftrace.hammer.api.hol_light import HolLight, TacticError
from prooftrace.hammer.api.proposer import Proposer, ProposerError, Proposers
from prooftrace.hammer.workers import HammerBudget
from utils.errors import InputError

ROOT = Path(__file__).parents[3]
SQUARE = "!n. n <= n * n"
ECHO = """from prooftrace.hammer.api.proposer import Proposer
class Echo(Proposer):
    def propose(self, goal, lemmas):
        return {"%s": 1}
"""


class Fixed(Proposer):
    def __init__(self, answer):
        self.answer = answer

    def propose(self, goal, lemmas):
        return self.answer(goal) if callable(self.answer) else self.answer


@pytest.fixture(scope="module")
def hol(prover):
    return HolLight()


def test_subgoals_have_hol_lights_names_and_can_be_taken_up_in_any_order(hol):
    goal = hol.goal("g `!first second. first < second ==> !k. k + first < k + second`;;")
    [opened] = hol.apply(goal, "GEN_TAC THEN (* [ *)\n GEN_TAC THEN DISCH_TAC;;")
    assert opened.conclusion == "!k. k + first < k + second"
    assert opened.assumptions == ("first < second",)
    assert opened.variables == {"first": "num", "second": "num"}
    assert hol.apply(opened, "ASM_ARITH_TAC") == []
    assert {*hol.apply(goal, "ALL_TAC"), goal, opened} == {goal, opened}


@pytest.mark.parametrize(
    ("tactic", "reason"),
    [
        ("CONJ_TAC", "CONJ_TAC"),
        ("NO_SUCH_TAC", "Unbound value NO_SUCH_TAC"),
        ("GEN_TAC THEN", "cannot parse"),
        ("GEN_TAC THEN ALL_TAC ∀", "∀"),
        ("REWRITE_TAC[", "brackets"),
        ("GEN_TAC;; ALL_TAC", "several phrases"),
        ("(* nothing *)", "empty"),
        ("CHEAT_TAC", "axiom"),
        ("let rec loop goal = loop goal in loop", "ran out of time"),
    ],
)
def test_a_failed_tactic_gives_its_reason(hol, tactic, reason):
    runs_out = "loop" in tactic
    with pytest.raises(TacticError, match=reason) as raised:
        hol.apply(hol.goal(SQUARE), tactic, seconds=0.1 if runs_out else 10)
    assert raised.value.timed_out == runs_out


def test_a_script_is_accepted_only_if_it_proves_the_goal_with_no_axiom(hol):
    goal = hol.goal(SQUARE)
    script = f"prove\n (`{SQUARE}`, REWRITE_TAC[LE_SQUARE_REFL])"
    for form in [f"(* known *)\nlet MINE = {script};;", f"let th = {script} in ACCEPT_TAC th"]:
        assert hol.check(goal, form) == f"|- {SQUARE}"
    refused = {
        "INDUCT_TAC": "leaves 2 subgoals",
        "prove(`1 = 1`, REFL_TAC)": "something else",
        f"prove(`{SQUARE}`, CHEAT_TAC)": "axiom",
    }
    for script, reason in refused.items():
        with pytest.raises(TacticError, match=reason):
            hol.check(goal, script)


def test_goals_are_shown_after_a_file_that_rebinds_ocamls_own_names(prover, tmp_path):
    path = tmp_path / "mine.ml"
    path.write_text("let map = define `twice n = n + n`;;\nlet rev,fst,snd = map,map,map;;")
    hol = HolLight([path])
    goal = hol.goal("twice k = 4 ==> k = 2")
    [subgoal] = hol.apply(goal, "REWRITE_TAC[map] THEN DISCH_TAC")
    assert str(subgoal) == "0 [k + k = 4]\n?- k = 2"
    with pytest.raises(InputError, match="write hypotheses and assumptions with ==>"):
        hol.goal("m < n |- m <= n")


def test_a_hidden_theorem_can_be_neither_suggested_nor_cited(prover):
    hol = HolLight(before="LE_SQUARE_REFL")
    goal = hol.goal(SQUARE)
    citing = "REWRITE_TAC[LE_SQUARE_REFL]"
    assert "LE_SQUARE_REFL" not in hol.lemmas(goal, count=100)
    with pytest.raises(TacticError, match="LE_SQUARE_REFL is not proved until later"):
        hol.apply(goal, citing)
    assert hol.prove(goal, proposers=[Fixed({citing: 1})], built_in=False) is None


def test_a_proposer_joins_the_built_in_ones_or_replaces_them(hol):
    goal = hol.goal("!x:num. x IN {y | y < x + 1}")
    useless = Fixed({"NO_TAC": 1.0, "((": 0.5, "CHEAT_TAC": 1.0, "SET_TAC[]": 0.0})
    assert hol.prove(goal, 100, [useless], built_in=False) is None
    assert hol.check(goal, hol.prove(goal, 100, [useless]))
    braces = "GEN_TAC THEN ACCEPT_TAC(SET_RULE `x < x + 1 ==> x IN {y | y < x + 1}`"
    braces = Fixed({f"{braces} |> C MP (ARITH_RULE `x < x + 1`)) (* THEN *)": 1e-9})
    assert "{y | y < x + 1}" in hol.prove(goal, 100, [useless, braces], built_in=False)


def test_a_proposer_is_charged_for_the_time_that_it_waits(prover):
    def slow(goal):
        time.sleep(0.3)
        return {"ARITH_TAC": 1.0}

    hammer = replace(prover, proposers=Proposers([Fixed(slow)], built_in=False))
    result = hammer.prove(hammer.parse("n < n + 2"), HammerBudget(seconds=0.25))
    assert result.script is None
    assert result.seconds >= 0.29
    assert result.proposer_seconds >= 0.3


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda goal: 1 / 0, r"on `!n. n <= n \* n`: ZeroDivisionError.*test_api.py: line \d+"),
        (["ARITH_TAC"], r"returned \['ARITH_TAC'\]; it should return a dict"),
        ({7: 0.5}, "the tactic 7"),
        ({"ARITH_TAC": -2.3}, "the probability -2.3"),
        ({"ARITH_TAC": float("nan")}, "the probability nan"),
        ({"ARITH_TAC": "high"}, "the probability 'high'"),
    ],
)
def test_a_faulty_proposer_gets_an_error_that_names_it(hol, answer, message):
    with pytest.raises(ProposerError, match=f"Fixed.propose.*{message}"):
        hol.prove(hol.goal(SQUARE), 100, [Fixed(answer)], built_in=False)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("Echo = 1", "no subclass of Proposer named Echo"),
        (ECHO.replace("def propose", "def suggest"), "abstract method '?propose"),
        ("open('absent weights')", r"FileNotFoundError.*mine.py: line 1"),
    ],
)
def test_a_proposer_that_cannot_be_made_gets_an_error(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=message):
        Proposers.load([f"{tmp_path}/mine.py:Echo"])


@pytest.mark.usefixtures("prover")
def test_an_edited_proposer_does_not_resume_from_the_old_ones_outcomes(processes):
    (processes.folder / "goals.jsonl").write_text(json.dumps({"goal": "n < n + 2"}))
    command = ["prooftrace_prove", "--file=goals.jsonl", "--proposer=mine.py:Echo", "--jobs=1"]
    (processes.folder / "mine.py").write_text(ECHO % "NO_TAC")
    processes.run(*command, "--proposer_only", code=1)
    (processes.folder / "mine.py").write_text(ECHO % "ARITH_TAC")
    assert "ARITH_TAC" in processes.run(*command, "--proposer_only").stdout


@pytest.mark.usefixtures("prover")
def test_the_example_and_the_manuals_snippet_run(capsys):
    runpy.run_path(ROOT / "examples/textbook_proposer.py", run_name="__main__")
    assert capsys.readouterr().out.endswith("|- !l. LENGTH (APPEND l l) = 2 * LENGTH l\n")
    page = (ROOT / "docs/api.md").read_text()
    snippet = re.search(r"## Tactics\n.*?```python\n(.*?)```", page, re.DOTALL)[1]
    exec(snippet)
    assert snippet.endswith(f"# {capsys.readouterr().out}")
