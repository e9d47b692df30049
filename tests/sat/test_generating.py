import itertools
import json
import signal
import statistics
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
from pysat.card import MainThread

from sat.cadical import decide
from sat.commands import sat_generate
from sat.examples import read_labelled
from sat.generating import provide
from sat.generators import FAMILIES, ksat, sr, sr_width
from sat.settings import FormulaSettings, RecipeSettings
from tests.support.formulas import FEW_PAIRS
from tests.support.processes import eventually, is_running
from utils.errors import InputError
from utils.splits import SPLITS

DATA = Path("runs/sat_data")


def files(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.glob("*/*.cnf")}


def test_sr_clauses_have_the_published_widths():
    random = Random(0)
    widths = [sr_width(random) for _ in range(20_000)]
    assert statistics.mean(widths) == pytest.approx(4.2, abs=0.05)
    assert min(widths) == 2
    assert widths.count(2) / len(widths) == pytest.approx(0.3 * 0.4, abs=0.01)


def test_an_sr_pair_differs_in_one_sign():
    for seed in range(10):
        yes, no = sr(Random(seed), RecipeSettings())
        assert (abs(yes.literals) == abs(no.literals)).all()
        assert (yes.literals != no.literals).sum() == 1


@pytest.mark.parametrize(("width", "variables", "clauses"), [(3, 50, 217), (4, 20, 199)])
def test_ksat_is_at_the_threshold(width, variables, clauses):
    recipe = RecipeSettings(clause_width=width, min_variables=variables, max_variables=variables)
    for formula in ksat(Random(0), recipe):
        assert [len(set(map(abs, clause))) for clause in formula.clauses()] == [width] * clauses


@pytest.mark.parametrize("family", ["colouring", "clique", "cover"])
def test_a_graph_formula_means_what_its_family_says(family):
    vertices = range(1, 7)

    def has_it(clauses):
        pairs = [c for c in clauses if len(c) == 2]
        if family == "colouring":
            edges = {tuple((abs(literal) - 1) // 3 for literal in pair) for pair in pairs}
            ways = itertools.product(range(3), repeat=6)
            return any(all(u == v or way[u] != way[v] for u, v in edges) for way in ways)
        listed = [set(map(abs, pair)) for pair in pairs if max(map(abs, pair)) <= 6]
        if family == "clique":  # Its clauses list the pairs that have no edge.
            groups = map(set, itertools.combinations(vertices, 4))
            return any(not any(pair <= group for pair in listed) for group in groups)
        groups = map(set, itertools.combinations(vertices, 3))
        return any(all(pair & group for pair in listed) for group in groups)

    for seed in range(5):
        pair = FAMILIES[family](Random(seed), RecipeSettings(min_vertices=6, max_vertices=6))
        assert [has_it(list(formula.clauses())) for formula in pair] == [True, False]


@pytest.mark.parametrize("sizes", [{}, {"sat_min_variables": 3, "sat_max_variables": 4}])
def test_every_split_is_balanced_and_another_solver_agrees_with_its_labels(call, sizes):
    results = call(sat_generate, "--jobs=1", **FEW_PAIRS, **sizes, sat_families=list(FAMILIES))
    for split in SPLITS:
        examples = read_labelled(DATA / split)
        assert [example.label for example in examples] == [True, False] * (results[split] // 2)
        for _, formula, label in examples:
            assert (decide(formula).assignment is not None) == label
    assert len(set(files(DATA).values())) == results["made"] == 22


def test_a_set_depends_on_its_seed_and_not_on_jobs_or_interruptions(call, processes):
    call(sat_generate, "--jobs=1", **FEW_PAIRS | {"sat_train_pairs": 4})
    (DATA / "train/0000001-ksat-unsat.cnf").unlink()
    assert call(sat_generate, "--jobs=1", **FEW_PAIRS)["made"] == 6
    processes.run("sat_generate", "config.json", "--jobs=3", "--set=sat_dataset_dir=other")
    assert files(DATA) == files(Path("other"))
    call(sat_generate, "--jobs=1", **FEW_PAIRS, seed=1, sat_dataset_dir="reseeded")
    assert set(files(DATA).values()).isdisjoint(files(Path("reseeded")).values())


def test_two_recipes_are_never_mixed(call):
    call(sat_generate, "--jobs=1", "--split=test", **FEW_PAIRS)
    for key, value in ("seed", 1), ("sat_max_variables", 20), ("sat_test_pairs", 2):
        keys = FEW_PAIRS | {key: value}
        with pytest.raises(InputError, match=f"made with {key} .*, not {value}"):
            call(sat_generate, **keys, sat_dataset_dir=str(DATA))
        assert call(sat_generate, "--jobs=1", "--split=test", **keys)["path"].startswith(f"{DATA}-")
    with pytest.raises(InputError, match="made with sat_colours 3, not 4"):
        provide(FormulaSettings(dataset_dir=DATA, recipe=RecipeSettings(colours=4)), ["test"])
    provide(FormulaSettings(dataset_dir=DATA), ["test"])
    assert len(files(DATA)) == 6
    (DATA / "recipe.json").write_text(json.dumps({"version": 2}))
    with pytest.raises(InputError, match="newer than this program"):
        provide(FormulaSettings(), ["test"])


def test_a_folder_of_other_files_is_left_alone(call):
    DATA.mkdir(parents=True)
    (DATA / "notes.txt").touch()
    with pytest.raises(InputError, match="holds other files"):
        call(sat_generate)
    provide(FormulaSettings(), SPLITS)
    assert [path.name for path in DATA.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    "keys",
    [
        {"sat_families": []},
        {"sat_min_variables": 41},
        {"sat_clause_width": 5, "sat_min_variables": 4},
        {"sat_families": ["colouring"], "sat_colours": 8},
        {"sat_families": ["clique"], "sat_clique_size": 9},
    ],
)
def test_a_recipe_that_could_not_give_both_answers_is_refused(call, keys):
    with pytest.raises(InputError, match=r"sat_\w+ should"):
        call(sat_generate, **keys)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_formula_that_is_too_hard_can_be_given_up(processes, stop):
    keys = {"sat_families": ["ksat"], "sat_min_variables": 900, "sat_max_variables": 900}
    (processes.folder / "config.json").write_text(json.dumps(keys))
    command = processes.start("sat_generate", "config.json", "--jobs=2")
    forks = eventually(command.children, "the second job to start")
    eventually(lambda: forks[0].cpu_times().user > 0.5, "it to be at work")
    command.process.send_signal(stop)
    command.wait(130)
    assert not any(map(is_running, forks))


@pytest.mark.parametrize("family", ["clique", "cover"])
def test_the_encoder_of_a_bound_is_not_allowed_to_take_ctrl_c_over(monkeypatch, family):
    """python-sat sets a handler of its own whenever this check says yes."""
    answers, check = [], MainThread.check

    def recorded():
        answers.append(check())
        return answers[-1]

    monkeypatch.setattr("pysat.card.MainThread", SimpleNamespace(check=recorded))
    FAMILIES[family](Random(0), RecipeSettings())
    assert answers == [False]
