import random
from dataclasses import replace

import numpy as np
import pytest

from prooftrace.formats import nodes
from prooftrace.formats.corpus import BUNDLED, FORMAT, Corpus, Declaration
from prooftrace.formats.library import Library, RejectedProofError, load_library, replay, to_corpus
from prooftrace.hol.limits import LogicError
from prooftrace.hol.notation import Notation
from prooftrace.hol.parser import Parser
from prooftrace.hol.printer import Printer
from prooftrace.hol.steps import Rule
from prooftrace.hol.types import mk_vartype
from utils.errors import DamagedFileError, InputError


@pytest.fixture
def corpus(small_corpus):
    return Corpus.read(small_corpus)


def with_node(corpus, row, **columns):
    arrays = {name: column.copy() for name, column in corpus.nodes.arrays.items()}
    for name, value in columns.items():
        arrays[f"node_{name}"][row] = value
    return replace(corpus, nodes=nodes.NodeTable(corpus.nodes.strings, arrays))


def rows_of(corpus, kind):
    return np.flatnonzero(corpus.nodes.arrays["node_kind"] == kind)


def test_the_bundled_corpus_is_large_enough_small_enough_and_rests_on_three_axioms(library):
    assert len({named.name for named in library.named}) >= 1200
    assert BUNDLED.stat().st_size <= 8e6
    names = {named.statement: named.name for named in library.named}
    assert [names[axiom] for axiom in library.theory.axioms] == [
        "ETA_AX",
        "SELECT_AX",
        "INFINITY_AX",
    ]


def test_a_corpus_survives_being_written_again(small_corpus, tmp_path):
    def statements(library):
        show = Printer(library.notation).sequent
        return [(n.name, n.file, show(n.statement, n.binder_names)) for n in library.named]

    first = load_library(small_corpus)
    to_corpus(first).write(tmp_path / "again")
    second = load_library(tmp_path / "again")
    assert statements(second) == statements(first)
    assert [step[:3] for step in second.steps] == [step[:3] for step in first.steps]


def test_a_statement_that_the_steps_do_not_derive_is_rejected(corpus, tmp_path):
    corpus.theorems[20] = corpus.theorems[20]._replace(statement=corpus.theorems[21].statement)
    corpus.write(tmp_path / "wrong")
    with pytest.raises(RejectedProofError, match=f"theorem {corpus.theorems[20].name}: step"):
        load_library(tmp_path / "wrong")


@pytest.mark.parametrize(("column", "value"), [(1, 10**6), (1, -5), (0, 77), (3, 0)])
def test_a_malformed_step_is_rejected_by_its_number(corpus, column, value):
    step = np.flatnonzero(corpus.steps[:, 0] == Rule.EQ_MP)[50]
    corpus.steps[step, column] = value
    with pytest.raises(LogicError, match=f"step {step}:"):
        replay(corpus)


def test_an_ill_typed_term_in_a_file_is_rejected(corpus):
    row = rows_of(corpus, nodes.COMB)[30]
    with pytest.raises(LogicError, match="ill-typed"):
        replay(with_node(corpus, row, second=corpus.nodes.arrays["node_first"][row]))


def test_a_constant_at_a_foreign_type_in_a_file_is_rejected(corpus):
    row, plain_type = rows_of(corpus, nodes.CONST)[0], rows_of(corpus, nodes.TYPE)[0]
    with pytest.raises(LogicError, match="no instance of its own"):
        replay(with_node(corpus, row, second=plain_type))


def test_a_substitution_that_lacks_a_value_is_not_taken_for_a_shorter_one(corpus):
    row = rows_of(corpus, nodes.SUBSTITUTION)[0]
    with pytest.raises(LogicError, match="one value for each variable"):
        replay(with_node(corpus, row, second=-1))


def test_a_term_that_contains_itself_is_refused(corpus):
    row = rows_of(corpus, nodes.COMB)[5]
    with pytest.raises(ValueError, match="comes later"):
        with_node(corpus, row, first=row)


def test_a_constant_cannot_be_used_undeclared_or_defined_twice(corpus):
    first, *rest = corpus.declarations
    with pytest.raises(LogicError, match="in use"):
        replay(replace(corpus, declarations=[first, first, *rest]))
    without_choice = [made for made in corpus.declarations if made.names != ["@"]]
    with pytest.raises(LogicError, match="@ is used before it is declared"):
        replay(replace(corpus, declarations=without_choice))


def test_an_axiom_that_is_slipped_in_is_reported(corpus, processes, tmp_path):
    falsity = next(d.argument for d in corpus.declarations if d.names == ["F"])
    corpus.declarations.append(Declaration(len(corpus.steps), "axiom", [], falsity))
    corpus.write(tmp_path / "cheat")
    checked = processes.run("prooftrace_check", "cheat", "--json", code=1)
    assert len(checked.json["axioms"]) == 3
    assert checked.json["added_axioms"] == checked.json["axioms"][-1:]
    processes.run("prooftrace_check", "cheat", "--allow_axioms")
    assert f"axiom: {checked.json['axioms'][-1]}" in checked.stdout


@pytest.mark.parametrize(("name", "count"), [("T", 2), ("==>", 1), ("@", 1), ("~", 0)])
def test_an_axiom_is_not_hol_lights_if_a_symbol_in_it_means_something_else(library, name, count):
    changed = Library("changed")
    axioms = 0
    for _, kind, names, argument in library.declarations:
        if axioms == 2:
            break
        if not isinstance(argument, int):
            [argument] = nodes.moved([argument], changed.theory)
        if names == [name] and kind == "definition":
            kind, argument = "constant", argument.type
        elif names == [name]:
            changed.declare("constant", ["any"], mk_vartype("A"))
            kind, argument = (
                "definition",
                Parser(changed.theory, Notation()).term(r"\P:A->bool. any:A"),
            )
        changed.declare(kind, names, argument)
        axioms += kind == "axiom"
    assert len(changed.added_axioms) == count


def test_random_changes_to_the_tables_are_rejected_and_crash_nothing(corpus):
    rng, rejected = random.Random(0), 0
    corpus.theorems = corpus.theorems[:12]
    corpus.steps = corpus.steps[: max(theorem.step for theorem in corpus.theorems) + 1]
    corpus.declarations = [d for d in corpus.declarations if d.position < len(corpus.steps)]
    replay(corpus)
    for _ in range(150):
        changed = replace(corpus, steps=corpus.steps.copy())
        if rng.random() < 0.5:
            changed.steps[rng.randrange(len(changed.steps)), rng.randrange(4)] = rng.randint(-2, 60)
        else:
            column = rng.choice(["kind", "first", "second"])
            try:
                changed = with_node(changed, rng.randrange(200), **{column: rng.randint(-2, 12)})
            except ValueError:  # The table's own check comes before the kernel's.
                rejected += 1
                continue
        try:
            replay(changed)
        except LogicError:
            rejected += 1
    assert rejected > 100


def test_a_file_with_missing_parts_is_refused(small_corpus, tmp_path):
    header, arrays = FORMAT.read(small_corpus)
    FORMAT.write(tmp_path / "a", {**header, "theorems": [["T"]]}, arrays)
    FORMAT.write(tmp_path / "b", header, {k: v for k, v in arrays.items() if k != "step_left"})
    FORMAT.write(tmp_path / "c", header, {**arrays, "step_left": arrays["step_left"][:5]})
    for name in "abc":
        with pytest.raises(DamagedFileError, match="not a readable corpus"):
            Corpus.read(tmp_path / name)


def test_a_newer_format_is_refused(small_corpus, tmp_path):
    replace(FORMAT, version=3).write(tmp_path / "new", *FORMAT.read(small_corpus))
    with pytest.raises(InputError, match="format 3 is newer"):
        Corpus.read(tmp_path / "new")
