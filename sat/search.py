"""Searches for assignments with the network alone, by rounds and restarts."""

import math
import time
from collections.abc import Sequence

import numpy as np
import torch

from sat.formula import Formula, NetworkAttempt
from sat.models.graph import FormulaGraph
from sat.models.message_passing import QuerySat
from sat.settings import GraphSearchSettings


@torch.inference_mode()
def search(
    solver: QuerySat,
    formulas: Sequence[Formula],
    budget: GraphSearchSettings,
    deadline: float = math.inf,
) -> list[NetworkAttempt]:
    """Tries one assignment a round for each formula, which leaves the batch once it is solved.

    The network's own memory is as short as its training. So, as in local search with clause
    weighting, a clause weighs more for the failures that it has had in recent rounds.
    """
    if not formulas:
        return []
    best = [np.zeros(formula.variables, bool) for formula in formulas]
    fewest = np.full(len(formulas), np.inf)  # the clauses that the best leaves unsatisfied
    rounds = np.zeros(len(formulas), int)
    graph = FormulaGraph(formulas, solver.rates.device)
    unsolved = np.arange(len(formulas))  # those that are still in the graph
    for number in range(budget.graph_search_rounds):
        if time.monotonic() > deadline:
            break
        if number % budget.graph_restart_rounds == 0:
            state = solver.start(graph)
            failures = state.clauses.new_zeros(graph.clauses)
        state, logits, failing = solver(graph, state, 1 + budget.graph_failure_weight * failures)
        failures = (1 - budget.graph_failure_decay) * failures + failing
        rounds[unsolved] += 1
        unsatisfied = graph.unsatisfied(logits).cpu().numpy()
        for row in np.flatnonzero(unsatisfied < fewest[unsolved]):
            fewest[unsolved[row]] = unsatisfied[row]
            best[unsolved[row]] = (logits[graph.variable_owners == row] > 0).cpu().numpy()
        if not unsatisfied.any():
            break
        if not unsatisfied.all():
            unsolved = unsolved[unsatisfied > 0]
            is_kept = torch.from_numpy(unsatisfied > 0).to(graph.device)
            state = state.of_formulas(graph, is_kept)
            failures = failures[is_kept[graph.clause_owners]]
            graph = FormulaGraph([formulas[index] for index in unsolved.tolist()], graph.device)
    return [
        NetworkAttempt(assignment, formula.is_satisfied_by(assignment), int(count))
        for formula, assignment, count in zip(formulas, best, rounds, strict=True)
    ]
