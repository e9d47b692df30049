"""Trains a variational autoencoder of formulas."""

import torch
from torch import nn

from th2vec.formulas import Formulas
from th2vec.models.decoder import Decoder
from th2vec.models.embedder import Embedder
from th2vec.settings import AutoencoderSettings
from th2vec.tasks.generative import GenerativeTask
from utils.train.task import Loss


class Autoencoder(GenerativeTask[AutoencoderSettings]):
    """A variational autoencoder. It is trained on sampled codes, and evaluated on their means."""

    name = "th2vec_autoencoder"
    settings_class = AutoencoderSettings
    score_name = "accuracy"

    def build(self) -> dict[str, nn.Module]:
        shape = self.settings.shape
        self.embedder = Embedder(shape, self.vocabulary)
        tokens = len(self.vocabulary.tokens)
        self.decoder = Decoder(tokens, self.settings.decoder.decoder_size, shape.hidden_size)
        return {"embedder": self.embedder, "decoder": self.decoder}

    def loss(self, batch: Formulas) -> dict[str, Loss]:
        means, log_variances = self.embedder(self.embedder.encoder.inputs(batch))
        divergences = (means.square() + log_variances.exp() - log_variances - 1).sum(dim=1) / 2
        excess = (divergences - self.settings.autoencoder_free_nats).relu()
        noise = torch.randn_like(means) * (log_variances / 2).exp() if self.modules.training else 0
        nll, mistakes = self.decoder.likelihood(self.vocabulary.numbered(batch), means + noise)
        count = len(batch)
        tokens = count + len(batch.rows.values)  # Each formula has an END too.
        terms = {
            "entropy": Loss(nll.sum(), count),
            "divergence": Loss(divergences.sum(), count, groups=()),
            "excess": Loss(excess.sum(), count, self.settings.autoencoder_kl_coeff),
            "accuracy": Loss(tokens - mistakes.sum(), tokens, groups=()),
            "exact": Loss((mistakes == 0).sum(), count, groups=()),
        }
        if not self.modules.training:
            unseen = mistakes[self.tensor(self.is_new(batch))]
            terms["exact_unseen"] = Loss((unseen == 0).sum(), len(unseen), groups=())
        return terms

    def samples(self, count: int) -> Formulas:
        codes = torch.randn(count, self.settings.shape.hidden_size, device=self.device)
        rows = self.decoder.sample(count, self.settings.decoder.decoder_tokens, codes)
        return Formulas(self.vocabulary.alphabet, rows)

    def vectors(self, formulas: Formulas) -> torch.Tensor:
        return self.embedder.means(formulas)

    def predict(self, batch: Formulas) -> torch.Tensor:
        return self.vectors(batch)
