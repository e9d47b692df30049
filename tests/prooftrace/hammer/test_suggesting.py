import json
import subprocess
import sys

import numpy as np
import pytest

from prooftrace.commands.suggest import main
from prooftrace.formats.statements import Statement, Statements, core_statements
from prooftrace.hammer.embedding import TheoremEmbedder
from prooftrace.hammer.suggesting import Suggester
from prooftrace.hol.terms import mk_eq
from prooftrace.hol.types import BOOL
from th2vec.settings import SHIPPED
from utils.errors import InputError

GOAL = "!s t. FINITE s ==> CARD(s INTER t) <= CARD s"


@pytest.fixture(scope="module")
def suggester():
    return Suggester(core_statements().theorems)


def term(text):
    return core_statements().parser.term(text, BOOL)


def names(suggestions):
    return [name for name, _ in suggestions]


def test_the_command_names_the_lemma_without_torch_or_hol_light(tmp_path):
    code = "from prooftrace.commands.suggest import *; main(); import sys; print(*sys.modules)"
    command = [sys.executable, "-c", code, GOAL, "--json"]
    printed = subprocess.check_output(command, cwd=tmp_path, env={}, text=True)
    *lines, result, modules = printed.splitlines()
    assert [line.split()[0] for line in lines] == json.loads(result)["names"]
    assert any(line.startswith("CARD_SUBSET ") and "CARD a <= CARD b" in line for line in lines)
    assert "torch" not in modules.split()


def test_the_names_of_variables_make_no_difference(suggester):
    renamed = "!u v. FINITE u ==> CARD(u INTER v) <= CARD u"
    assert suggester.suggest(term(renamed)) == suggester.suggest(term(GOAL))


def test_a_theorem_sees_only_those_before_it(suggester):
    theorems = core_statements().theorems
    order, goal = list(theorems), theorems["ADD_SYM"].conclusion
    everything = suggester.suggest(goal, len(order), before="ADD_SYM")
    assert sorted(names(everything)) == sorted(order[: order.index("ADD_SYM")])
    assert sum(score for _, score in everything) == pytest.approx(1, abs=1e-4)
    assert "ADD_CLAUSES" in names(everything)[:10]
    assert suggester.suggest(goal, before=order[0]) == []
    with pytest.raises(InputError, match="no theorem is named ADD_SIM"):
        suggester.suggest(goal, before="ADD_SIM")


def test_a_goal_that_is_huge_as_a_tree_is_cut_short(suggester):
    goal = term("p:bool")
    for _ in range(100):
        goal = mk_eq(goal, goal)
    assert len(suggester.suggest(goal)) == 10


def test_a_corpus_adds_theorems_about_constants_that_the_weights_never_saw(tmp_path, capsys, said):
    core_statements().write(path := tmp_path / "own.statements")
    own = Statements.read(path)
    own.theory.new_constant("wobbly", own.parser.type("num->bool"))
    stated = frozenset(), own.parser.term("!m n. wobbly m ==> wobbly (m * n)")
    own.theorems = {"WOBBLY_MUL": Statement("WOBBLY_MUL", "own.ml", stated, [], ())}
    own.write(path)
    goal = "`wobbly a ==> wobbly (b * a)`"
    main.__wrapped__([goal, "--corpus", str(path), "--json"])
    found = json.loads(capsys.readouterr().out.splitlines()[-1])["names"]
    assert set(found) - core_statements().theorems.keys() == {"WOBBLY_MUL"}
    assert not said
    main.__wrapped__([goal])
    assert said == ["read as variables, since no constant has that name: wobbly"]


def test_a_corpus_that_is_part_of_the_core_takes_nothing_away(small_corpus, capsys):
    main.__wrapped__([GOAL, "--corpus", str(small_corpus)])
    assert "CARD_SUBSET" in capsys.readouterr().out


@pytest.mark.parametrize("goal", ["", "x +", "1 + 1"])
def test_what_is_no_goal_is_refused(goal):
    with pytest.raises(InputError, match=r"^the goal: "):
        main.__wrapped__([goal])


def test_a_typed_goal_lands_on_its_theorem_with_or_without_torch():
    shipped = TheoremEmbedder.shipped()
    embeddings, goal = shipped.theorems(core_statements()), term("a + b:num = b + a")
    assert embeddings.names[np.argmax(embeddings.vectors @ shipped.goal(goal))] == "ADD_SYM"
    np.testing.assert_allclose(
        TheoremEmbedder.load(SHIPPED).goal(goal), shipped.goal(goal), atol=1e-5
    )
