"""Trains the message-passing network to satisfy formulas. It is never shown a solution."""

from collections.abc import Sequence

import torch
from torch import nn

from sat.formula import Formula, NetworkAttempt
from sat.models.graph import FormulaGraph
from sat.models.message_passing import QuerySat, SatClassifier
from sat.search import search
from sat.settings import GraphSettings
from sat.tasks.base import Batch, SatTask, compacted
from utils.train.task import Loss

_ROOT_OFFSET = 0.01  # keeps the gradient of the square root finite at a loss of 0


class GraphTask(SatTask[GraphSettings]):
    """Trains a solver network without supervision, and a classifier on top of it."""

    name = "sat_graph"
    settings_class = GraphSettings

    def build(self) -> dict[str, nn.Module]:
        self.solver = QuerySat(self.settings.hidden_size)
        self.classifier = SatClassifier(self.solver)
        return {"solver": self.solver, "classifier": self.classifier}

    def groups(self) -> dict[str, list[nn.Parameter]]:
        return {name: list(module.parameters()) for name, module in self.modules.items()}

    def fits(self, formula: Formula) -> bool:
        return formula.size <= self.settings.search.graph_max_size

    def loss_terms(self, batch: Batch) -> dict[str, Loss]:
        """The solver learns from the satisfiable formulas alone, and the classifier from all."""
        terms = {}
        logits = []
        labels: list[bool] = []
        for label in True, False:
            formulas = compacted([example for example in batch if example.label == label])
            if not formulas:
                continue
            graph = FormulaGraph(formulas, self.device)
            with torch.set_grad_enabled(label and torch.is_grad_enabled()):
                state, losses = self.solver.unroll(graph, self.settings.graph_rounds)
            logits.append(self.classifier(graph, state, losses))
            labels += [label] * len(graph)
            if label:
                total = assignment_loss(losses, self.settings.graph_mean_coeff).sum()
                terms["assignment"] = Loss(total, len(graph), groups=["solver"])
        return terms | {"classifier": self.classifier_loss(torch.cat(logits), labels)}

    def satisfiable_logits(self, formulas: Sequence[Formula]) -> torch.Tensor:
        graph = FormulaGraph(formulas, self.device)
        state, losses = self.solver.unroll(graph, self.settings.graph_rounds)
        logits: torch.Tensor = self.classifier(graph, state, losses)
        return logits

    def attempts(self, formulas: Sequence[Formula]) -> list[NetworkAttempt]:
        return search(self.solver, formulas, self.settings.search)


def assignment_loss(losses: torch.Tensor, mean_coeff: float) -> torch.Tensor:
    """Reduces the losses of all rounds, [formulas, rounds], to one for each formula.

    Judged by each round's own loss, a network settles where one clause fails. Judged by the best
    round so far, it loses nothing by moving on. The root makes the last clause count the most.
    """
    roots = (losses + _ROOT_OFFSET).sqrt()
    return (roots.cummin(dim=1).values + mean_coeff * roots).mean(dim=1)
