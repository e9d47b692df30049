"""Trains the transformer to tell whether a formula is satisfiable."""

from collections.abc import Sequence

import torch
from torch import nn

from sat.formula import Formula
from sat.models.transformer import ClauseTransformer
from sat.settings import TransformerSettings
from sat.tasks.base import Batch, SatTask, compacted
from utils.train.task import Loss


class TransformerTask(SatTask[TransformerSettings]):
    """A baseline that only classifies formulas, and gives no assignment."""

    name = "sat_transformer"
    settings_class = TransformerSettings

    def build(self) -> dict[str, nn.Module]:
        settings = self.settings
        return {"transformer": ClauseTransformer(settings.hidden_size, settings.transformer_layers)}

    def groups(self) -> dict[str, list[nn.Parameter]]:
        return {"classifier": list(self.modules.parameters())}

    def fits(self, formula: Formula) -> bool:
        return len(formula.widths) <= self.settings.transformer_max_clauses

    def loss_terms(self, batch: Batch) -> dict[str, Loss]:
        labels = [example.label for example in batch]
        logits = self.satisfiable_logits(compacted(batch))
        return {"classifier": self.classifier_loss(logits, labels)}

    def satisfiable_logits(self, formulas: Sequence[Formula]) -> torch.Tensor:
        logits: torch.Tensor = self.modules["transformer"](formulas)
        return logits
