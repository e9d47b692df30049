"""Trains an encoder and a head, end to end, to tell whether a step is useful for a conjecture."""

import torch
from torch import nn

from th2vec import overlap
from th2vec.formulas import Formulas
from th2vec.models.encoders import make_encoder
from th2vec.models.heads import UsefulnessHead
from th2vec.settings import DirectPremiserSettings
from th2vec.tasks.usefulness import StepBatch, UsefulnessTask
from utils.nn.layers import perceptron


class DirectPremiser(UsefulnessTask[DirectPremiserSettings]):
    """A classifier of steps. A second, blind head gets no conjecture, to show what that adds."""

    name = "th2vec_direct_premiser"
    settings_class = DirectPremiserSettings

    def build(self) -> dict[str, nn.Module]:
        size = self.settings.shape.hidden_size
        self.encoder = make_encoder(self.settings.shape, self.vocabulary)
        self.head = UsefulnessHead(size, overlap.SIZE)
        self.blind_head = perceptron(size, size, size // 2, 1)
        return {"encoder": self.encoder, "head": self.head, "blind_head": self.blind_head}

    def logits(self, batch: StepBatch) -> dict[str, torch.Tensor]:
        steps = self.encoder.encode(batch.steps)
        with torch.no_grad():  # This saves a second gradient for the whole table.
            conjectures = self.encoder.encode(batch.conjectures)[self.tensor(batch.conjecture_of)]
        shared = overlap.overlaps(batch.steps.forest, batch.conjectures.forest, batch.conjecture_of)
        return {
            "": self.head(steps, conjectures, self.tensor(shared)),
            "blind_": self.blind_head(steps)[:, 0],
        }

    def vectors(self, formulas: Formulas) -> torch.Tensor:
        return self.encoder.encode(formulas)
