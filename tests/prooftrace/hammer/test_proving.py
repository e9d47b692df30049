"""prooftrace_prove and the Task `hammer`, with a real HOL Light."""

import json
import os
from pathlib import Path

import pytest

from prooftrace.commands.prove import TACTIC
from prooftrace.hammer import batch
from prooftrace.hammer.learning.networks import read_policy, shipped_policy
from prooftrace.hammer.prover import GoalError
from prooftrace.hammer.smt.selection import PremiseSelector, UnsatCore
from prooftrace.hammer.workers import HammerBudget
from prooftrace.hol_light.session import Limit, Reply

CARD = "!s t. FINITE s ==> CARD(s INTER t) <= CARD s"
FERMAT = "!a b. a EXP 3 + b EXP 3 = cube EXP 3 ==> a * b = 0"  # true, and out of reach
AMPLE = "--seconds=100"
DRAFT = """let double = new_definition `double n = n + n`;;
let tree_INDUCT,tree_RECURSION = define_type "tree = Leaf | Node tree tree";;
let leaves = define `leaves Leaf = 1 /\\ leaves (Node l r) = leaves l + leaves r`;;
let DOUBLE_EVEN = prove(`!n. EVEN(double n)`, I have yet to write this
"""
HOLES = """let twice = define `twice n = n + n`;;
let bit_INDUCT,bit_RECURSION = define_type "bit = Off | On";;
let shift = define `shift 0 = 1 /\\ shift (SUC n) = shift n`;;
let WRONG = prove(`!n. twice n = n`, CHEAT_TAC);;
let REMOTE = prove(`!n. twice (twice n) = n`, REWRITE_TAC[WRONG]);;
let NEVER = new_specification ["never"] (mk_thm([], `?n. n < 0`));;
let EVEN_TWICE = prove(`!n. EVEN (twice n)`, REWRITE_TAC[twice; EVEN_ADD]);;
extend_basic_rewrites [mk_thm([], `shift 7 = 0`)];;
extend_basic_convs ("cheat", (`shift 8`, K (mk_thm([], `shift 8 = 0`))));;
let REWRITTEN = prove(`shift 7 <= 0`, REWRITE_TAC[LE_REFL]);;
"""
OWN_LIBRARY = "let step = new_definition `step n = n + 1`;;\n" + "".join(
    f"let STEP_{n} = prove(`!n. n < step (n + {n})`, REWRITE_TAC[step] THEN ARITH_TAC);;\n"
    for n in range(16)
)
FALSE = ["twice 1 = 1", "twice (twice 1) = 1", "never < 0", "shift 7 = 0", "shift 8 = 0"]

pytestmark = pytest.mark.usefixtures("prover")


def test_scripts_load_in_an_unmodified_hol_light_whatever_it_prefers(processes, toplevel):
    goals = {
        "MY_CARD": CARD,
        "MY_SQUARE": "!n. n <= n * n",
        "MY_FACT": "!n. 1 <= FACT n + n",
        "ADD_SYM": "!x y. &0 < x ==> y / x * x = y",
        '*) "odd': '"`" = "`"',
    }
    lines = [json.dumps({"name": name, "goal": goal}) for name, goal in goals.items()]
    (processes.folder / "goals.jsonl").write_text("\n".join(lines))
    printed = processes.run("prooftrace_prove", "--file=goals.jsonl", AMPLE).stdout
    assert "let ADD_SYM" not in printed
    loaded = "\n".join(toplevel.loadt(f"prioritize_int();;\n{printed}\nlength(axioms());;"))
    assert loaded.count(": thm =") == len(goals)
    assert loaded.endswith(": int = 3")
    assert "inventing" not in loaded


def test_one_goal_gets_a_short_script(processes):
    command = processes.run("prooftrace_prove", f"`{CARD}`", AMPLE, "--jobs=2", "--json")
    [result] = command.json["results"]
    assert command.json["goals"] == command.json["proved"] == 1
    assert command.stdout.startswith(f"{result['script']};;\n")
    assert "(s:A->bool)" in result["script"]
    assert result["script"].count(";") <= 3


def test_no_lemma_of_a_script_can_be_left_out(prover):
    stated = prover.parse(CARD)
    result = prover.prove(stated, HammerBudget(effort=20))
    names = [lemma.name for part in result.proof.parts() for lemma in part.tactic.lemmas]
    assert names
    with prover.connect() as session:
        for name in names:
            without = result.script.replace(name, "TRUTH")
            assert not session.attempt(
                "replay", Limit.of(0.3), stated.goal.packed, without
            ).is_closed


@pytest.mark.parametrize(
    ("goal", "kind"),
    [
        ("!p. prime p /\\ 3 < p ==> ~(3 divides p)", "sift_arithmetic"),
        ("!s. FINITE s ==> CARD(IMAGE f (s DELETE a)) <= CARD s", "sift"),
        ("(?f:A->B. ONTO f) /\\ (?g:B->C. ONTO g) ==> ?h:A->C. ONTO h", "function"),
        ("!n. sum(1..n) (\\i. &2 * &i) = &n * (&n + &1)", "induct"),
    ],
)
def test_a_goal_is_proved_by_way_of_the_tactic_that_it_asks_for(prover, goal, kind):
    result = prover.prove(prover.parse(goal), HammerBudget(effort=10))
    assert result.script
    used = [edge.candidate.tactic.kind for edge in result.search.edges if edge.is_proved]
    assert any(each.startswith(kind) for each in used)


def test_z3_is_not_believed(prover, monkeypatch):
    said = Reply("done", [], 0.01, 0.01), UnsatCore((), False, ())
    finish = PremiseSelector.finish
    monkeypatch.setattr(PremiseSelector, "finish", lambda selector: finish(selector) and said)
    result = prover.prove(prover.parse("prime (HD [])"), HammerBudget(effort=0.5))
    assert any(node.origin.core for node in result.search.nodes)
    assert not result.script


def test_a_goal_that_is_left_gets_what_was_tried_and_a_partial_script(processes):
    goal = f"EVEN (2 * n) /\\ {FERMAT}"
    command = processes.run("prooftrace_prove", goal, "--seconds=2", "--jobs=1", "--json", code=1)
    assert "no constant has that name: cube" in command.stderr
    assert "Tried: " in command.stdout
    assert "The most promising lemmas:\n  " in command.stdout
    [result] = command.json["results"]
    assert result["script"] is result["counterexample"] is None
    assert f"The best partial script:\n  {result['partial']['tactic'][:10]}" in command.stdout
    assert "cube" in result["partial"]["subgoals"][0]


def test_a_false_goal_is_told_with_its_values_and_they_are_kept(processes):
    alone = processes.run("prooftrace_prove", "!n. ~(n = 1)", code=1)
    assert alone.stdout == "The goal is false for n = 1.\n"
    (processes.folder / "goals.jsonl").write_text('{"goal": "!n. ~(n = 1)"}\n{"goal": "2 < 1"}')
    command = "prooftrace_prove", "--file=goals.jsonl", "--json"
    first = processes.run(*command, code=1)
    assert [(each["counterexample"], each["values"]) for each in first.json["results"]] == [
        ("n = 1", {"n": "1"}),
        ("false as it stands", {}),
    ]
    assert first.stdout.count("\n") == 1
    assert "line 1 is false for n = 1" in first.stderr
    assert processes.run(*command, AMPLE, code=1).json == first.json


def test_a_known_theorem_is_named_and_a_goal_may_follow_the_names_to_use(processes):
    goal = "g `!m n. m + n = n + m`;;"
    command = processes.run("prooftrace_prove", "--json", "--using", "ADD1", "ARITH_TAC", goal)
    assert command.stdout.startswith("(* already known as ADD_SYM *)\nprove")
    assert command.json["results"][0]["known_as"] == "ADD_SYM"


@pytest.mark.parametrize(
    ("goal", "reason"),
    [
        ("(1 = 1", "Closing right paren.* expected|Noparse|closing"),
        ("1 = T", "typechecking error"),
        ("1 + 1", "its type is num"),
        ('T`;; exit 0;; let x = `"', "cannot read it"),
        ("~" * 30_000, "longer than"),
    ],
)
def test_a_goal_that_cannot_be_read_gets_hol_lights_reason(prover, goal, reason):
    with pytest.raises(GoalError, match=reason):
        prover.parse(goal)


def test_a_draft_gives_its_definitions_and_its_induction(processes, toplevel):
    (processes.folder / "draft.ml").write_text(DRAFT)
    flags = "--load=draft.ml", "--before=DOUBLE_EVEN", AMPLE
    goals = "!n. EVEN(double n)", "!t. 1 <= leaves t"
    scripts = [processes.run("prooftrace_prove", goal, *flags).stdout for goal in goals]
    assert "tree_INDUCT" in scripts[1]
    loaded = toplevel.loadt(DRAFT[: DRAFT.index("let DOUBLE_EVEN")] + "".join(scripts))
    assert loaded[-1] == "- : thm = |- !t. 1 <= leaves t"
    assert "no theorem is named NONE" in processes.refuses("prooftrace_prove", "T", "--before=NONE")


def test_a_file_resumes_and_a_bad_goal_costs_only_itself(processes):
    goals = ["2 + 2 = 4", "1 +", FERMAT]
    (processes.folder / "goals.jsonl").write_text("\n".join(json.dumps({"goal": g}) for g in goals))
    first = processes.start("prooftrace_prove", "--file=goals.jsonl", AMPLE, "--jobs=1")
    first.says("line 1: proved")
    first.says("line 3: read as variables")
    first.process.kill()
    again = processes.run(
        "prooftrace_prove", "--file=goals.jsonl", "--seconds=0.1", "--json", code=2
    )
    assert "resuming" in again.stderr
    assert "line 1: proved" not in again.stderr
    assert "goals.jsonl: line 2: HOL Light cannot read it" in again.stderr
    assert [bool(result["script"]) for result in again.json["results"]] == [True, False, False]


def test_a_proved_goal_is_a_lemma_for_later_ones_alone_whatever_the_jobs(processes):
    def results(goals, *flags):
        lines = [json.dumps({"name": name, "goal": goal}) for name, goal in goals.items()]
        (processes.folder / "goals.jsonl").write_text("\n".join(lines))
        command = processes.run("prooftrace_prove", "--file=goals.jsonl", "--json", AMPLE, *flags)
        return [result["script"] for result in command.json["results"]], command.stderr

    goal = "!n. n <= n * n + 7"
    (first, second), _ = results({"MY_FIRST": goal, "MY_SECOND": f"|- {goal}"}, "--jobs=2")
    assert "MY_" not in first
    assert "MY_FIRST" in second
    again, log = results({"MY_FIRST": goal, "MY_SECOND": f"|- {goal}"}, "--jobs=1")
    assert again == [first, second]
    assert "proved in" not in log
    [alone], _ = results({"MY_SECOND": f"|- {goal}"})
    assert alone == first


def test_what_was_left_is_attempted_again_with_other_weights(processes, bundle):
    goal = FERMAT.replace("cube", "c")  # The tests share one store of outcomes.
    (processes.folder / "goals.jsonl").write_text(json.dumps({"goal": goal}))
    command = "prooftrace_prove", "--file=goals.jsonl", "--seconds=0.1"
    processes.run(*command, "--unlearned", code=1)
    assert "line 1: not proved" in processes.run(*command, code=1).stderr
    assert "line 1: not proved" in processes.run(*command, f"--load_dir={bundle}", code=1).stderr
    assert "resuming" in processes.run(*command, "--unlearned", code=1).stderr


def test_the_tactic_proves_the_current_goal_with_what_the_session_knows(toplevel):
    lines = toplevel.loadt(
        f'loadt "{TACTIC}";;\n'
        "let triple = new_definition `triple n = 3 * n`;;\n"
        "hammer_seconds := 100.0;;\n"
        "let TRIPLE_LE = prove(`m <= n ==> m <= triple n`, DISCH_TAC THEN HAMMER_TAC);;\n"
        "hammer_seconds := 0.1;;\n"
        "can prove (`triple 1 = HD []`, HAMMER_TAC);;\n"
        "hammer_seconds := 100.0;;\n"
        "can prove (`triple n = 0`, HAMMER_TAC);;"
    )
    proved = lines.index("val TRIPLE_LE : thm = |- m <= n ==> m <= triple n")
    assert any("_TAC[" in line and "triple" in line for line in lines[:proved])
    assert any(line.startswith("No proof in") for line in lines[proved:])
    assert "The goal is false for n = 1." in lines
    assert lines[-1] == "- : bool = false"


def test_no_false_goal_is_proved_from_a_cheat_unless_that_is_allowed_and_said(processes, toplevel):
    (processes.folder / "holes.ml").write_text(HOLES)
    goals = [*FALSE, "EVEN (twice n)"]
    (processes.folder / "goals.jsonl").write_text("\n".join(json.dumps({"goal": g}) for g in goals))
    command = "prooftrace_prove", "--load=holes.ml", "--file=goals.jsonl", "--json"
    allowed = processes.run(*command, "--allow_axioms", AMPLE)
    _, _, never, *_ = results = allowed.json["results"]
    assert all(result["axioms"] for result in results[: len(FALSE)])
    assert (never["axioms"], never["resting_on_axioms"]) == (["|- ?n. n < 0"], ["NEVER"])
    assert "(* rests on the added axiom |- ?n. n < 0 *)" in allowed.stdout
    assert processes.run(*command, "--allow_axioms").json["results"] == results
    scripts = allowed.stdout[: allowed.stdout.rindex(";;") + 2]
    assert "\n".join(toplevel.loadt(HOLES + scripts)).count("- : thm =") == len(goals)
    *false, honest = processes.run(*command, "--seconds=1.5", code=1).json["results"]
    assert [result["script"] for result in false] == [None] * len(FALSE)
    assert "twice" in honest["script"].lower().rpartition("`")[2]
    assert honest["axioms"] == []
    one = "prooftrace_prove", FALSE[2], "--load=holes.ml", "--seconds=0.2"
    assert (
        "for an added axiom: WRONG, REMOTE, NEVER, REWRITTEN" in processes.run(*one, code=1).stdout
    )


def test_a_kept_script_is_printed_only_if_this_hol_light_accepts_it(processes):
    goal = f"F \\/ {FERMAT}"
    (processes.folder / "goals.jsonl").write_text(json.dumps({"goal": goal}))
    command = "prooftrace_prove", "--file=goals.jsonl", "--seconds=0.1"
    cache = Path(os.environ["XDG_CACHE_HOME"])
    before = set(cache.glob("prooftrace/goals/*/*"))
    processes.run(*command, code=1)
    [kept] = set(cache.glob("prooftrace/goals/*/*")) - before
    outcome = batch.GoalOutcome(0.1, 0.1, f"prove(`{goal}`, ARITH_TAC)")
    batch.FORMAT.write(kept, {"outcome": outcome}, {})
    again = processes.run(*command, code=1)
    assert not again.stdout
    assert "line 1: not proved" in again.stderr


@pytest.mark.parametrize(
    ("loaded_before", "honest", "false"),
    [
        ("let twice", "EVEN (twice n)", ["twice 1 = 1", "shift 7 = 0"]),
        ("extend_basic_rewrites", "n <= twice n", ["twice 1 = 1"]),
        ("let REWRITTEN", "n <= n * n", ["shift 7 = 0", "shift 8 = 0"]),
    ],
)
def test_the_tactic_uses_no_cheat_whenever_it_was_loaded(toplevel, loaded_before, honest, false):
    cut = HOLES.index(loaded_before)
    goals = "; ".join(f"`{goal}`" for goal in false)
    lines = toplevel.loadt(
        f'{HOLES[:cut]}loadt "{TACTIC}";;\n'
        f"{'' if 'extend' in loaded_before else HOLES[cut:]}"
        "hammer_seconds := 20.0;;\n"
        f"let HONEST = prove(`{honest}`, HAMMER_TAC);;\n"
        "hammer_allow_axioms := true;;\n"
        f"can prove (`{false[0]}`, HAMMER_TAC);;\n"
        "hammer_allow_axioms := false; hammer_seconds := 0.5;;\n"
        f"exists (fun goal -> can prove (goal, HAMMER_TAC)) [{goals}];;"
    )
    assert any(line.startswith("val HONEST : thm") for line in lines)
    assert any(line.startswith("(* rests on the added axiom |- ") for line in lines)
    assert [line for line in lines if line.startswith("- : bool")] == [
        "- : bool = true",
        "- : bool = false",
    ]


def tiny_run(processes, name, *flags):
    (processes.folder / "own.ml").write_text(OWN_LIBRARY)
    keys = {"load": ["own.ml"], "effort": 0.1, "test_effort": 0.05, "test_theorems": 3}
    config = {f"prooftrace_hammer_{key}": value for key, value in keys.items()}
    config |= {"run_dir": name, "prooftrace_lm_batch_size": 8, "prooftrace_dataset_size": "small"}
    (processes.folder / "config.json").write_text(json.dumps(config))
    return processes.run(
        "prooftrace_hammer_run", "config.json", "--steps=16", "--json", *flags
    ).json


def test_the_four_roles_tune_the_shipped_weights_on_a_users_library(processes):
    assert tiny_run(processes, "runs")["updates_applied"] >= 16
    command = processes.run("prooftrace_prove", "2 + 2 = 4", "--load_dir=runs/hammer", AMPLE)
    weights = command.stderr.partition("using the weights from ")[2].splitlines()[0]
    tuned, shipped = read_policy(processes.folder / weights), shipped_policy()
    for network in ("lemmas", "tactics"):
        change = tuned.weights[network]["first"] - shipped.weights[network]["first"]
        assert 0 < abs(change).max() < 0.1


def test_a_serial_run_repeats(processes):
    first, second = (tiny_run(processes, name, "--serial") for name in ("first", "second"))
    assert first["weights_sha256"] == second["weights_sha256"]
