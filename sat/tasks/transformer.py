"""Trains the transformer to tell whether a formula is satisfiable."""

from collections.abc import Sequence

import torch
from torch import nn

from sat.formula import Formula
from sat.models.clause_transformer import ClauseTransformer
from sat.models.looped_transformer import LoopedTransformer
from sat.settings import TransformerSettings
from sat.tasks.base import Batch, SatTask, compacted
from sat.tasks.graph import assignment_loss
from utils.train.task import Loss

_MEAN_COEFF = 0.2


class TransformerTask(SatTask[TransformerSettings]):
    """A model that only classifies formulas, and gives no assignment."""

    name = "sat_transformer"
    settings_class = TransformerSettings

    def build(self) -> dict[str, nn.Module]:
        settings = self.settings
        if settings.transformer_design == "looped":
            return {"transformer": LoopedTransformer(settings.hidden_size)}
        return {"transformer": ClauseTransformer(settings.hidden_size, settings.transformer_layers)}

    def groups(self) -> dict[str, list[nn.Parameter]]:
        return {"classifier": list(self.modules.parameters())}

    def fits(self, formula: Formula) -> bool:
        return len(formula.widths) <= self.settings.transformer_max_clauses

    def loss_terms(self, batch: Batch) -> dict[str, Loss]:
        labels = [example.label for example in batch]
        formulas = compacted(batch)
        if self.settings.transformer_design != "looped":
            return {"classifier": self.classifier_loss(self.satisfiable_logits(formulas), labels)}
        logits, losses = self.modules["transformer"](formulas, self.settings.transformer_rounds)
        satisfiable = losses[torch.tensor(labels, dtype=torch.bool)]
        return {
            "assignment": Loss(assignment_loss(satisfiable, _MEAN_COEFF).sum(), len(batch)),
            "classifier": self.classifier_loss(logits, labels),
        }

    def satisfiable_logits(self, formulas: Sequence[Formula]) -> torch.Tensor:
        network = self.modules["transformer"]
        logits: torch.Tensor = (
            network(formulas, self.settings.transformer_rounds)[0]
            if self.settings.transformer_design == "looped"
            else network(formulas)
        )
        return logits
