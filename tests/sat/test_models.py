from random import Random

import numpy as np
import pytest
import torch

from sat.formula import Formula
from sat.generators import sr
from sat.models.clause_transformer import ClauseTransformer
from sat.models.graph import FormulaGraph
from sat.models.looped_transformer import LoopedTransformer
from sat.models.message_passing import QuerySat, SatClassifier
from sat.search import search
from sat.settings import GraphSearchSettings, RecipeSettings
from sat.tasks.graph import assignment_loss
from tests.support.formulas import pigeonhole
from utils.train.seeds import seeded

CPU = torch.device("cpu")
FIRST, SECOND = (sr(Random(seed), RecipeSettings(max_variables=20))[0] for seed in range(2))
NAMES = np.random.default_rng(0).permutation(FIRST.variables) + 1


@pytest.fixture(autouse=True)
def _seeded():
    with seeded(0, CPU):
        yield


def disguised(formula, signs=1):
    """Its variables get `NAMES`, and its clauses and their literals another order."""
    new, random = signs * NAMES, Random(0)
    clauses = [[np.sign(x) * new[abs(x) - 1] for x in clause] for clause in formula.clauses()]
    for part in clauses, *clauses:
        random.shuffle(part)
    return Formula.of(formula.variables, clauses)


def test_the_sparse_products_and_their_gradients_are_those_of_the_dense_matrix():
    graph = FormulaGraph([Formula.of(2, [[1, -2, 1], []]), Formula.of(1, [[1, -1], [-1]])], CPU)
    dense = torch.tensor([[1.0, 0, 0, 0, 1, 0], [0] * 6, [0, 0, 1, 0, 0, 1], [0, 0, 0, 0, 0, 1]])
    for product, matrix in (graph.to_clauses, dense), (graph.to_literals, dense.T):
        rows = torch.randn(matrix.shape[1], 3, dtype=torch.double, requires_grad=True)
        torch.testing.assert_close(product(rows), matrix.double() @ rows)
        assert torch.autograd.gradcheck(product, rows)
    assert graph.unsatisfied(torch.tensor([-1.0, 1, -1])).tolist() == [2, 0]


def test_the_graph_network_ignores_order_names_signs_and_the_rest_of_the_batch():
    solver = QuerySat(16, noise=0)
    classifier = SatClassifier(solver)

    def outputs(*formulas):
        graph = FormulaGraph(formulas, CPU)
        state, losses = solver.unroll(graph, 6)
        logits = solver(graph, state).logits[graph.variable_owners == len(formulas) - 1]
        return logits, losses[-1], classifier(graph, state, losses)[-1]

    signs = np.random.default_rng(1).choice([-1, 1], len(NAMES))
    own, (logits, *rest) = outputs(FIRST), outputs(SECOND, disguised(FIRST, signs))
    assert own[0].std() > 0.01
    named_back = logits[NAMES - 1] * torch.tensor(signs)
    torch.testing.assert_close((named_back, *rest), own, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("training", [True, False])
def test_the_clause_transformer_ignores_order_names_and_padding_but_not_a_sign(training):
    model = ClauseTransformer(16, 2).train(training)
    flipped = Formula(FIRST.variables, abs(FIRST.literals), FIRST.widths)
    with torch.set_grad_enabled(training):
        own, others = model([FIRST])[0], model([disguised(FIRST), flipped, pigeonhole(7)])
    torch.testing.assert_close(others[0], own)
    assert abs(others[1] - own) > 1e-3
    with torch.enable_grad():
        torch.testing.assert_close(model.train()([FIRST])[0], own)


def test_the_looped_transformer_ignores_order_names_signs_and_padding():
    model = LoopedTransformer(16)
    signs = np.random.default_rng(1).choice([-1, 1], len(NAMES))
    others = [
        disguised(FIRST, signs),
        SECOND,
        pigeonhole(7),
        Formula.of(0, []),
        Formula.of(0, [[]]),
    ]
    own, batched = model([FIRST], rounds=4), model(others, rounds=4)
    torch.testing.assert_close([part[:1] for part in batched], list(own), atol=1e-4, rtol=1e-4)
    assert abs(batched.losses[1] - own.losses[0]).min() > 1e-3
    assert batched.losses[3].max() == 0 < batched.losses[4].min() < torch.inf


def test_the_loss_does_not_mind_a_worse_round_after_a_better_one():
    stays, leaves, late = assignment_loss(torch.tensor([[1.0, 1], [1, 9], [9, 1]]), mean_coeff=0)
    assert stays == leaves < late


def test_a_search_keeps_to_its_rounds_over_all_restarts_and_a_solved_formula_leaves():
    solver, batches = QuerySat(16), []
    solver.register_forward_pre_hook(
        lambda _, inputs: batches.append((len(inputs[0]), bool(inputs[1].literals.any())))
    )
    budget = GraphSearchSettings(graph_search_rounds=5, graph_restart_rounds=2)
    easy, impossible = search(solver, [Formula.of(1, [[-1]]), pigeonhole(2)], budget)
    assert (easy[1:], impossible[1:]) == ((True, 1), (False, 5))
    assert batches == [(2, False), (1, True), (1, False), (1, True), (1, False)]
    assert search(solver, [pigeonhole(2)], budget, deadline=0)[0].rounds == 0


def test_a_clause_weighs_more_for_its_recent_failures_until_the_search_restarts():
    solver, rounds = QuerySat(16), []
    solver.register_forward_hook(lambda _, inputs, out: rounds.append((inputs[2], out.failing)))
    budget = GraphSearchSettings(
        graph_search_rounds=4,
        graph_restart_rounds=3,
        graph_failure_weight=2,
        graph_failure_decay=0.25,
    )
    search(solver, [Formula.of(1, [[-1]]), pigeonhole(2)], budget)
    weights, failing = zip(*rounds, strict=True)
    assert (weights[0] == 1).all()
    assert (weights[3] == 1).all()
    # The first formula's one clause has left by the second round.
    torch.testing.assert_close(weights[2], 1 + 2 * (0.75 * failing[0][1:] + failing[1]))


def test_a_clause_of_more_weight_moves_its_own_literals_and_no_others():
    solver = QuerySat(16, noise=0)
    graph = FormulaGraph([Formula.of(4, [[1, 2], [3, 4]])], torch.device("cpu"))
    plain, weighted = (
        solver(graph, solver.start(graph), weights).state.literals[:4]
        for weights in (None, torch.tensor([1.0, 5.0]))
    )
    assert (plain != weighted).any(dim=1).tolist() == [False, False, True, True]
