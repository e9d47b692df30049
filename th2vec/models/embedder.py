"""The encoding half of the variational autoencoder, which the premiser reuses."""

import torch
from torch import nn

from th2vec.features import Bags
from th2vec.formulas import Formulas
from th2vec.models.encoders import make_encoder
from th2vec.ragged import Ragged
from th2vec.settings import EncoderSettings
from th2vec.vocabulary import Vocabulary

_INITIAL_LOG_VARIANCE = -4.0  # Under more noise the decoder learns to do without the code.


class Embedder(nn.Module):
    """Maps each formula to a normal distribution of codes: its means and log variances."""

    def __init__(self, shape: EncoderSettings, vocabulary: Vocabulary) -> None:
        super().__init__()
        size = shape.hidden_size
        self.encoder = make_encoder(shape, vocabulary)
        self.code = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, 2 * size))

    def forward(self, inputs: Bags | Ragged) -> tuple[torch.Tensor, torch.Tensor]:
        means, log_variances = self.code(self.encoder(inputs)).float().chunk(2, dim=1)
        return means, log_variances + _INITIAL_LOG_VARIANCE

    def means(self, formulas: Formulas) -> torch.Tensor:
        return self.forward(self.encoder.inputs(formulas))[0]
