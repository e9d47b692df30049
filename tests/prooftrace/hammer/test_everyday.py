"""The everyday goals of a development, with a real HOL Light: each kind of step proves one."""

import pytest

from prooftrace.hammer.evaluation.primitives import PRIMITIVES
from prooftrace.hammer.policy import HammerPolicy
from prooftrace.hammer.prover import Hammer
from prooftrace.hammer.workers import HammerBudget
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.sources import sources_of
from utils.errors import InputError

DEVELOPMENT = r"""
let form_INDUCT,form_RECURSION = define_type "form = Atom num | Neg form | And form form";;
let holds = define `(holds v (Atom i) <=> v i) /\ (holds v (Neg p) <=> ~holds v p) /\
  (holds v (And p q) <=> holds v p /\ holds v q)`;;
let onto = define `onto a ([]:A list) = a /\ onto a (CONS h t) = onto (CONS h a) t`;;
let luc = define `luc 0 = 2 /\ luc 1 = 1 /\ luc (n + 2) = luc (n + 1) + luc n`;;
let bits = define `bits n = if n = 0 then 0 else n MOD 2 + bits (n DIV 2)`;;
let path_RULES,path_INDUCT,path_CASES = new_inductive_definition
 `(!x:A. path E x 0 x) /\ (!x y z n. E x y /\ path E y n z ==> path E x (n + 1) z)`;;
let reach_RULES,reach_INDUCT,reach_CASES = new_inductive_definition
 `reach (0,0) /\ (!a b. reach (a,b) /\ a < 10 ==> reach (a + 1,b + 2))`;;
let has_RULES,has_INDUCT,has_CASES = new_inductive_definition
 `(!i. has (Atom i) 0) /\ (!p. has p 0 ==> has (Neg p) 1)`;;
let gen_RULES,gen_INDUCT,gen_CASES = new_inductive_set
 `0 IN gen /\ (!n. n IN gen ==> n + 3 IN gen)`;;
let nest_INDUCT,nest_RECURSION = define_type "nest = Nest (nest list)";;
let iter = define `iter 0 f (x:A) = x /\ iter (SUC n) f x = f (iter n f x)`;;
let hidden = new_specification ["hidden"] (MESON[] `?n. n = 7`);;
let SECRET_TAC = let th = hidden in fun goal -> REWRITE_TAC[th] goal;;
let SECRET_CONV = REWR_CONV hidden;;
let UNLISTED_TAC = SECRET_TAC;;
let hidden = ();;
let hammer_conversions = ["SECRET_CONV"];;
"""
AMPLE = HammerBudget(effort=6, pruning=False)


@pytest.fixture(scope="module")
def hammer(prover, tmp_path_factory):
    path = tmp_path_factory.mktemp("development") / "development.ml"
    path.write_text(DEVELOPMENT)
    return Hammer.on(Resident(sources_of([path])).connect, HammerPolicy())


def kinds_that_prove(hammer, goal):
    result = hammer.prove(hammer.parse(goal), AMPLE)
    assert result.script
    return {part.tactic.kind for part in result.proof.parts()}


@pytest.mark.parametrize(
    ("goal", "kind"),
    [
        (r"!E (x:A) y z m n. path E x m y /\ path E y n z ==> path E x (m + n) z", "rule_induct"),
        ("!a b. reach(a,b) ==> b = 2 * a", "rule_induct"),
        ("!n. n IN gen ==> n MOD 3 = 0", "rule_induct"),
        ("!i n. ~has (Neg (Neg (Atom i))) n", "invert"),
        ("reach(2,4)", "evaluate"),
        ("!a l:A list. onto a l = APPEND (REVERSE l) a", "induct"),
        ("!n. 1 <= luc n", "recursion"),
        ("!n. bits n <= n", "recursion"),
        ("!n. luc(SUC n + 1) = luc(SUC n) + luc n", "successors"),
        ("luc 20 = 15127 /\\ bits 255 = 8", "evaluate"),
        ("prime 7", "evaluate"),
        ("lcm(12,18) = 36 /\\ coprime(35,64)", "evaluate"),
        ("prime 7919 /\\ ~prime 7917", "evaluate"),
        ("(3 EXP 1000 + 4 EXP 1000) MOD 5 = 2", "evaluate"),
        ("nsum {d | d divides 28} (\\d. d) = 56", "listing"),
        ("?n. n * n = 169", "computed_witness"),
        ("!a b. a * b = 7 ==> a + b = 8", "enumerate"),
        ("!n. 6 divides n * (n + 1) * (n + 2)", "enumerate"),
        ("!x:int. x pow 2 rem &3 = &0 \\/ x pow 2 rem &3 = &1", "enumerate"),
        ("!m n:num. 2 * m * n <= m * m + n * n", "transfer"),
        ("!x:real. x pow 2 = &9 /\\ &0 < x ==> x = &3", "certificate"),
        ("!a b. &0 <= a /\\ &0 <= b ==> sqrt(a * b) <= (a + b) / &2", "roots"),
        ("!x. &0 < x ==> &2 <= x + inv x", "certificate"),
        ("!u. u 0 = 1 /\\ (!n. u(n + 1) = 3 * u n + 1) ==> u 4 = 121", "instantiate"),
        ("hidden = 7", "registered"),
    ],
)
def test_a_goal_is_proved_by_the_step_that_it_asks_for(hammer, goal, kind):
    assert kind in kinds_that_prove(hammer, goal)


@pytest.mark.parametrize(
    ("goal", "cited"),
    [
        ("!p q. Neg p = Neg q ==> p = q", 'injectivity "form"'),
        ("!p. ~(Neg p = Atom 0)", 'distinctness "form"'),
        ("!E (x:A) y. path E x 0 y ==> x = y", "path_CASES"),
    ],
)
def test_what_a_definition_gives_is_a_lemma(hammer, goal, cited):
    assert cited in hammer.prove(hammer.parse(goal), AMPLE).script


@pytest.mark.parametrize(
    ("goal", "values"),
    [
        ("!m n. (m - n) + n = m", "m = 0, n = 1"),
        ("!x:real. x <= x * x", "x = &1 / &2"),
        ("!n. n < 1000 ==> ~(n * 7 = 4319)", "n = 617"),
        ("!l:A list. onto [] l = l", "l = [0; 1]"),
        ("!p. holds (\\i. T) p", "p = Neg (Atom 0)"),
        ("!n. bits n <= 3", "n = 15"),
        ("!a b. reach(a,b) ==> a = b", "a = 1, b = 2"),
        ("!x. x = Nest []", "x = Nest [Nest []]"),
        ("iter 3 (\\x. 2 * x) 1 = 9", ""),
        ("luc 5 = 12", ""),
    ],
)
def test_a_false_goal_gets_the_smallest_counterexample(hammer, goal, values):
    result = hammer.prove(hammer.parse(goal), AMPLE)
    assert (str(result.counterexample), result.script) == (values, None)


def test_values_that_hol_light_does_not_confirm_are_no_counterexample(hammer, monkeypatch):
    monkeypatch.setitem(PRIMITIVES, "FACT", lambda number: 0)
    result = hammer.prove(hammer.parse("!n. n < FACT n + n"), HammerBudget(effort=1, pruning=False))
    assert result.counterexample is None


def test_a_tactic_that_leaves_a_false_subgoal_is_dropped(hammer):
    goal = "!x:real. &1 / x * x <= &1"
    search = hammer.prove(hammer.parse(goal), AMPLE).search
    subgoals = [node.goal for edge in search.edges for node in edge.subgoals or ()]
    assert subgoals
    assert not any(search.tester.is_false(each, fuel=40) for each in subgoals)


def test_a_name_that_steers_the_search_must_be_usable(hammer):
    steering = hammer.using(["luc", "UNLISTED_TAC"]).index.steering
    assert steering == (("luc",), ("UNLISTED_TAC",), ("SECRET_CONV",))
    with pytest.raises(InputError, match="no theorem, tactic or conversion is named LUC"):
        hammer.using(["LUC"])


def test_a_registered_tactic_that_does_not_exist_is_named(prover, tmp_path):
    (tmp_path / "typo.ml").write_text('let hammer_tactics = ["ARITH_TAC"; "AIRTH_TAC"];;')
    with pytest.raises(InputError, match="hammer_tactics lists AIRTH_TAC, which is not defined"):
        Hammer.on(Resident(sources_of([tmp_path / "typo.ml"])).connect, HammerPolicy())
