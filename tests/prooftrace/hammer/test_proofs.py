"""Printing, pruning and polishing a script, partial proofs, and goals that are known theorems."""

import pytest

from prooftrace.hammer.scripts.editing import improved
from prooftrace.hammer.scripts.finishing import finished
from prooftrace.hammer.scripts.known import known_theorem
from prooftrace.hammer.scripts.layout import laid_out
from prooftrace.hammer.scripts.pruning import PRUNING
from prooftrace.hammer.scripts.quoting import plain_quotation
from prooftrace.hammer.scripts.script import ScriptStep, branched, parsed
from prooftrace.hammer.scripts.source import lemma_lists
from prooftrace.hammer.workers import HammerBudget
from prooftrace.hol_light.session import Limit


def on_one_line(script):
    return " ".join(laid_out(script).split())


def test_pruning_leaves_the_tactics_and_lemmas_that_are_needed():
    lemmas = "; ".join("abcdefghijk")
    script = parsed(f"idle THEN split THENL [MESON_TAC[{lemmas}]; idle THEN other]")

    def works(script):
        match [part for part in script if part != ScriptStep("idle")]:
            case [ScriptStep("split"), branches] if not isinstance(branches, ScriptStep):
                left, right = map(laid_out, branches.scripts)
                return "c" in left and "j" in left and "other" in right
        return False

    assert laid_out(improved(script, PRUNING, works)) == "split THENL\n [MESON_TAC[c; j]; other]"


def test_branches_are_merged_only_where_that_means_the_same():
    fork = parsed("B THENL [C; D]")
    assert on_one_line(parsed("A THENL [C; C]")) == "A THEN C"
    assert on_one_line(parsed("A") + branched([fork, fork])) == "A THEN (B THENL [C; D])"
    assert on_one_line(parsed("A") + parsed("B THEN C ORELSE D")) == "A THEN (B THEN C ORELSE D)"


def test_quotations_and_strings_are_not_read_as_code():
    text = 'A `x THEN [1; 2] = ")"` THEN B[cases "THEN; ]"; C]'
    first, second = parsed(text)
    assert not list(lemma_lists(first.text))
    assert [found.groups for found in lemma_lists(second.text)] == [['cases "THEN; ]"', "C"]]


def test_a_long_tactic_is_wrapped_between_its_lemmas_and_not_within_a_quotation():
    quoted = "`[" + "; ".join("x" * 30) + "]`"
    text = f"A {quoted} THEN B[{'; '.join(['LEMMA'] * 20)}]"
    first, *others = laid_out(parsed(text)).splitlines()
    assert first == f"A {quoted} THEN"
    assert max(map(len, others)) <= 79
    assert on_one_line(parsed(text)) == text


def test_a_long_tactic_is_wrapped_within_its_brackets():
    lemmas = "; ".join(["LEMMA"] * 12)
    text = f"REPEAT(A[{lemmas}] THEN B[prove(`p, q`, C[{lemmas}] THENL [D; E])])"
    lines = laid_out(parsed(text)).splitlines()
    assert max(map(len, lines)) <= 79
    assert "".join("".join(lines).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "text",
    [
        "n:num",
        "!n:num. n <= n * n",
        "!n. 1 <= FACT n + n",
        "!l:A list. REVERSE l = l",
        "!x y (f:A->B). f x = f y",
        "!R (x:A) y. R x y ==> R y x",
        "!f (g:B->C) (h:A->D). g o f = g o f /\\ h = h /\\ (!x. h x = h x /\\ f x = f x)",
        "{(x:A) | x IN s} = {}",
        "&0:real",
    ],
)
def test_a_quotation_has_only_the_types_that_fix_its_meaning(core, text):
    parser = core.statements.parser
    assert plain_quotation(parser, *parser.parse(text)) == f"`{text}`"


def test_plain_quotations_of_the_cores_theorems_read_back(core):
    parser = core.statements.parser
    for lemma in core.lemmas[::10]:
        assert parser.term(plain_quotation(parser, lemma.statement)) is lemma.statement


@pytest.mark.parametrize(
    ("goal", "name"),
    [
        ("!a b:num. a + b = b + a", "ADD_SYM"),
        ("!b. (a:num) + b = b + a", "ADD_SYM"),
        ("!q p:B list. LENGTH(APPEND p q) = LENGTH p + LENGTH q", "LENGTH_APPEND"),
        ("REVERSE(REVERSE l) = l:real list", "REVERSE_REVERSE"),
        ("!m. m * 1 = m", "MULT_CLAUSES"),
        ("!a:num. a + a = a + a", None),
        ("!a b c d:num. a + b = c + d", None),
    ],
)
def test_a_goal_is_known_up_to_names_quantifiers_and_types(core, goal, name):
    known = known_theorem(core.statements.parser.term(goal), core)
    assert (known and known.name) == name


def test_a_hidden_theorem_is_not_known(core):
    assert not known_theorem(core["LENGTH_APPEND"].statement, core.before("LENGTH_APPEND"))


@pytest.mark.parametrize(
    ("goal", "name", "tactic"),
    [
        ("!b a:num. a + b = b + a", "ADD_SYM", "MATCH_ACCEPT_TAC ADD_SYM"),
        ("k * 1 = k", "MULT_CLAUSES", "REWRITE_TAC[MULT_CLAUSES]"),
    ],
)
def test_a_known_goal_is_cited_with_no_search(prover, goal, name, tactic):
    result = prover.prove(prover.parse(goal), HammerBudget(effort=1))
    assert result.known_as == name
    assert result.script.endswith(f"\n  {tactic})")
    assert not result.search.edges


def test_a_partial_proof_leaves_the_subgoals_that_it_shows(prover):
    stated = prover.parse("!l. LENGTH(FILTER prime l) <= ITLIST (+) l 0 DIV 2")
    partial = prover.prove(stated, HammerBudget(effort=0.3)).partial
    assert "INDUCT" in partial.tactic
    assert all("FILTER prime t" in subgoal for subgoal in partial.subgoals)
    assert partial.subgoals[0].startswith("  0 [`LENGTH")
    with prover.connect() as session:
        reply = session.attempt("apply", Limit.only(), stated.goal.packed, partial.tactic)
    assert len(reply.fields[1:]) == len(partial.subgoals)


def test_stripping_alone_is_no_partial_proof(prover):
    stated = prover.parse("!a b c. a EXP 5 + b EXP 5 = c EXP 5 ==> a * b = 0")
    result = prover.prove(stated, HammerBudget(effort=0.2))
    assert not result.script
    assert not result.partial


@pytest.mark.parametrize(
    ("goal", "found", "kept"),
    [
        (
            "!n. n < n + 1",
            "REPEAT GEN_TAC THEN SPEC_TAC(`n:num`,`n:num`) THEN INDUCT_TAC THENL "
            "[ARITH_TAC; ASM_ARITH_TAC]",
            "ARITH_TAC",
        ),
        (
            "!l:A list. LENGTH(REVERSE l) = LENGTH l",
            "REPEAT GEN_TAC THEN SPEC_TAC(`l:A list`,`l:A list`) THEN LIST_INDUCT_TAC THENL "
            "[ASM_SIMP_TAC[REVERSE; HD]; ASM_SIMP_TAC[REVERSE] THEN ASM_SIMP_TAC[LENGTH_APPEND] "
            "THEN REWRITE_TAC[el 0 (CONJUNCTS LENGTH); CONJUNCT2 LENGTH] THEN ASM_ARITH_TAC]",
            "LIST_INDUCT_TAC THEN REWRITE_TAC[REVERSE; LENGTH_APPEND; LENGTH] THEN ASM_ARITH_TAC",
        ),
        (
            "!n. 0 < FACT n + n",
            "REPEAT GEN_TAC THEN REPEAT STRIP_TAC THEN "
            "MAP_EVERY MP_TAC [ISPECL [`n:num`] FACT_LT] THEN ARITH_TAC",
            "REPEAT STRIP_TAC THEN MP_TAC(SPEC `n:num` FACT_LT) THEN ARITH_TAC",
        ),
        (
            "!a b. a * b <= a * SUC b /\\ 0 < a + 1",
            "REPEAT GEN_TAC THEN CONJ_TAC THENL [MP_TAC(ISPECL [`a:num`; `b:num`] "
            "(el 5 (CONJUNCTS MULT_CLAUSES))) THEN ARITH_TAC; ARITH_TAC]",
            "ARITH_TAC",
        ),
    ],
)
def test_a_script_is_made_plain(prover, goal, found, kept):
    assert on_one_line(polished(prover, goal, found)) == kept


@pytest.mark.parametrize(
    ("goal", "found"),
    [
        (
            "EVEN n ==> !n. ?k. FACT n < k",
            "REPEAT STRIP_TAC THEN EXISTS_TAC `FACT n' + 1` THEN ARITH_TAC",
        ),
        (
            "EVEN n /\\ (?n. FACT n = p) ==> ?k. p < FACT k + 1",
            "REPEAT STRIP_TAC THEN EXISTS_TAC `n':num` THEN ASM_ARITH_TAC",
        ),
        (
            "!l. l = [h] ==> !l. ?k. LENGTH (l:num list) < k",
            "GEN_TAC THEN DISCH_TAC THEN LIST_INDUCT_TAC THEN REWRITE_TAC[LENGTH] THENL "
            "[EXISTS_TAC `1`; EXISTS_TAC `LENGTH (t:num list) + h' + 2`] THEN ARITH_TAC",
        ),
        (
            "!t. ?k. t = SOME a \\/ t = NONE \\/ t = SOME (k - 1)",
            'GEN_TAC THEN STRUCT_CASES_TAC(ISPEC `t:num option` (cases "option")) THEN '
            "REWRITE_TAC[] THEN EXISTS_TAC `a' + 1` THEN REWRITE_TAC[ADD_SUB]",
        ),
    ],
)
def test_a_variable_whose_name_hol_light_made_up_is_named(prover, goal, found):
    kept = laid_out(polished(prover, goal, found))
    assert "X_GEN_TAC" in kept or "X_CHOOSE_THEN" in kept
    assert "'" not in kept


def polished(prover, goal, tactic):
    """Returns the plainest form of a tactic, which HOL Light has accepted as a whole."""
    stated = prover.parse(goal)
    with prover.connect() as session:
        script, *_ = finished(parsed(tactic, 0.1), stated.goal, set(), session, prover.index, 5.0)
        assert session.attempt(
            "apply", Limit.only(), stated.goal.packed, laid_out(script)
        ).is_closed
    return script
