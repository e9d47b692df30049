import gzip
import io
from random import Random

import numpy as np
import psutil
import pytest
from hypothesis import given, settings

from sat import solving
from sat.cadical import Decision, decide
from sat.commands import sat_solve
from sat.dimacs import dimacs_text, read_dimacs
from sat.examples import read_labelled
from sat.formula import Formula, NetworkAttempt
from sat.generators import ksat
from sat.settings import RecipeSettings
from sat.solving import SATISFIABLE, UNKNOWN, UNSATISFIABLE, solve
from tests.support.formulas import (
    CASES,
    EXPECTED,
    VARIABLES,
    brute_force,
    clause_lists,
    holds,
    pigeonhole,
)
from tests.support.processes import eventually, is_running
from utils.errors import InputError

HARD, _ = ksat(Random(0), RecipeSettings(min_variables=60, max_variables=60))


def liar(formula, _):
    """A network that claims to have solved everything."""
    return NetworkAttempt(np.arange(formula.variables) % 2 == 0, True, 1)


def literals_in(output):
    *literals, end = (int(w) for line in output if line[0] == "v" for w in line.split()[1:])
    assert end == 0
    return literals


@pytest.fixture
def answer(capsys, tmp_path):
    """The exit code and the lines of `sat_solve`, run in this process."""

    def run(source, *flags):
        if isinstance(source, Formula):
            (tmp_path / "f.cnf").write_text(dimacs_text(source, True))
            source = tmp_path / "f.cnf"
        code = sat_solve.__wrapped__([str(source), *flags])
        return code, capsys.readouterr().out.splitlines()

    return run


@pytest.mark.parametrize("flag", ["--rounds=20", "--solver-only"])
@pytest.mark.parametrize("name", [name for name in EXPECTED if EXPECTED[name] != "error"])
def test_awkward_files_get_their_right_answers(answer, name, flag):
    code, lines = answer(CASES / name, flag)
    (status,) = (line for line in lines if not line.startswith(("c ", "v ")))
    if EXPECTED[name] == "UNSAT":
        assert (code, lines[-1]) == (20, "s UNSATISFIABLE")
        assert lines[-2].startswith("c answered by CaDiCaL")
    else:
        formula, literals = read_dimacs(CASES / name).formula, literals_in(lines)
        assert (code, status) == (10, "s SATISFIABLE")
        assert list(map(abs, literals)) == list(range(1, formula.variables + 1))
        assert holds(formula.clauses(), literals)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(clause_lists)
def test_a_lying_network_causes_no_wrong_answer(clauses):
    formula = Formula.of(VARIABLES, clauses)
    whole, alone = solve(formula, 200, liar), solve(formula, 200, liar, neural_only=True)
    assert whole.status == (SATISFIABLE if brute_force(VARIABLES, clauses) else UNSATISFIABLE)
    assert alone.status != UNSATISFIABLE
    for status, _, literals in whole, alone:
        assert status != SATISFIABLE or holds(clauses, literals.tolist())


def test_the_solvers_assignment_is_checked_too(monkeypatch):
    monkeypatch.setattr(solving, "decide_within", lambda *_: Decision(np.array([False]), 0))
    assert solve(Formula.of(1, [[1]]), 1, None).status == UNKNOWN


def test_a_network_that_fails_costs_cadical_no_conflicts():
    assert solve(HARD, 200, liar).remarks[-1:] == solve(HARD, 200, None).remarks


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_a_dash_is_standard_input(answer, monkeypatch, packed):
    content = packed(dimacs_text(HARD, True).encode())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert answer("-", "--solver-only") == answer(HARD, "--solver-only")
    with pytest.raises(InputError, match="standard input: line 1: the file ends with no header"):
        answer("-")


def test_the_shipped_network_answers_from_an_empty_folder(processes):
    (processes.folder / "f.cnf").write_text(dimacs_text(HARD, True))
    lines = processes.run("sat_solve", "f.cnf", code=10).stdout.splitlines()
    assert lines[1].startswith("c answered by the network")
    assert holds(HARD.clauses(), literals_in(lines))


def test_the_network_alone_never_says_unsatisfiable(answer):
    code, lines = answer(pigeonhole(2), "--neural-only", "--rounds=30")
    assert (code, lines[1:]) == (0, ["c the network found no assignment by round 30", "s UNKNOWN"])


def test_a_large_formula_goes_straight_to_the_solver(answer):
    code, lines = answer(HARD, "--max-size=100")
    assert code == 10
    assert lines[0].startswith("c too large for the network")
    assert lines[1].startswith("c answered by CaDiCaL;")
    assert answer(HARD, "--max-size=100", "--neural-only")[1][1:] == ["s UNKNOWN"]


def test_both_keep_to_the_time_limit(answer):
    code, lines = answer(pigeonhole(14), "--seconds=0.3", "--rounds=100000000")
    assert (code, lines[-2:]) == (0, ["c CaDiCaL reached the time limit", "s UNKNOWN"])


def test_a_billion_unused_variables_are_left_out(answer):
    code, lines = answer(Formula.of(10**9, [[10**9], [-7]]))
    assert (code, literals_in(lines)) == (10, [-7, 10**9])


def test_sigterm_ends_the_solver_too(processes):
    (processes.folder / "f.cnf").write_text(dimacs_text(pigeonhole(14), False))
    command = processes.start("sat_solve", "f.cnf", "--solver-only", "--seconds=100")
    (child,) = eventually(command.children, "CaDiCaL")
    eventually(lambda: psutil.Process(child.pid).cpu_times().user, "CaDiCaL to start")
    command.process.terminate()
    assert command.wait(130).stdout == ""
    assert not is_running(child)


def test_bad_input_exits_with_one_line(processes):
    assert "junk.cnf: line 3" in processes.refuses("sat_solve", CASES / "junk.cnf")


def test_satlib_is_read_as_it_was_published(shared_data):
    examples = read_labelled(shared_data / "satlib.tar.xz")
    assert len(examples) == 289
    for path, formula, label in examples:
        if path.parent.name != "hole":  # They take long.
            assert (decide(formula).assignment is not None) == label, path
