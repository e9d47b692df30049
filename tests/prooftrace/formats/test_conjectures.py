import pytest

from prooftrace.formats.conjectures import conjecture_of
from prooftrace.formats.holstep import formulas_of, token_line
from prooftrace.formats.statements import core_statements


def test_the_tokens_of_the_cores_theorems_are_read_back():
    core = core_statements()
    sequents = [theorem.sequent for theorem in core.theorems.values()][::10]
    formulas = formulas_of(sequents, max_tokens=10_000)
    for row, sequent in enumerate(sequents):
        term = conjecture_of(formulas[row], core.parser).term
        assert formulas_of([((), term)], 10_000)[0] == formulas[row], token_line(sequent)


def test_a_hypothesis_becomes_an_antecedent():
    parser = core_statements().parser
    found = conjecture_of(["|-/2", "cEVEN/1", "f0/0", "!/1", "c<=/2", "b0/0", "f0/0"], parser)
    assert found.term is parser.term("EVEN x0 ==> !y0. y0 <= x0")


def test_type_variables_have_names_that_hol_light_can_read():
    parser = core_statements().parser
    found = conjecture_of(["cFINITE/1", "f0/0"], parser)
    assert found.term is parser.term("FINITE (x0:A1->bool)")


@pytest.mark.parametrize(
    "tokens",
    [
        "cSUC/1 f0/0",  # a number
        "c=/2 c+/2 f0/0 f0/0 creal_neg/1 f0/0",  # `+` is the constant on numbers, and no overload
        "f0/1 f0/0",  # an infinite type
        "cNOT_A_CONSTANT/0",
        "c=/2 cT/0",
        "b0/0",
    ],
)
def test_what_is_no_statement_is_none(tokens):
    assert conjecture_of(tokens.split(), core_statements().parser) is None
