"""Trains a variational autoencoder of formulas."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from th2vec.formulas import Formulas
from th2vec.models.decoder import Decoder, Likelihood
from th2vec.models.embedder import Embedder, OrderShape
from th2vec.ragged import Array
from th2vec.settings import AutoencoderSettings
from th2vec.tasks.generative import GenerativeTask
from utils.metrics import Metric
from utils.train.task import Loss

SHORT = 32
"""The most tokens in a formula that counts for the metrics with the suffix `_short`."""
_UNCODED_SHARE = 0.1  # of the training formulas, so that the decoder works without a code too


class Autoencoder(GenerativeTask[AutoencoderSettings]):
    """A variational autoencoder. It is trained on sampled codes, and evaluated on their means."""

    name = "th2vec_autoencoder"
    settings_class = AutoencoderSettings
    score_name = "accuracy"

    def build(self) -> dict[str, nn.Module]:
        settings = self.settings
        order = OrderShape(settings.autoencoder_order_size, settings.decoder.decoder_tokens)
        self.embedder = Embedder(settings.shape, self.vocabulary, order)
        self.decoder = Decoder(self.vocabulary, settings.decoder, settings.shape.hidden_size)
        return {"embedder": self.embedder, "decoder": self.decoder}

    def vocabularies(self) -> dict[str, Sequence[str]]:
        own = {"embedder.order.tokens": self.vocabulary.tokens} if self.embedder.order else {}
        return super().vocabularies() | own

    def loss(self, batch: Formulas) -> dict[str, Loss]:
        """The decoder also has a loss without the order, or the content would learn little."""
        codes, log_variances = self.embedder(self.embedder.inputs(batch))
        divergences = (codes.square() + log_variances.exp() - log_variances - 1).sum(dim=1) / 2
        excess = (divergences - self.settings.autoencoder_free_nats).relu()
        if self.modules.training:
            codes = codes + torch.randn_like(codes) * (log_variances / 2).exp()
        contents, orders = codes.split(self.embedder.sizes, dim=1)
        if self.modules.training:
            contents = contents * (torch.rand_like(contents[:, :1]) >= _UNCODED_SHARE)
        rows = self.vocabulary.numbered(batch)
        count = len(batch)
        tokens = len(rows.values)
        terms = {
            "divergence": Loss(divergences.sum(), count, groups=()),
            "excess": Loss(excess.sum(), count, self.settings.autoencoder_kl_coeff),
        }

        def add(prefix: str, logits: Tensor, groups: Sequence[str] | None = None) -> None:
            nll, mistakes = Likelihood.of(logits, rows)
            terms[f"{prefix}entropy"] = Loss(nll.sum(), count, groups=groups)
            terms[f"{prefix}accuracy"] = Loss(tokens - mistakes.sum(), tokens, groups=())

        logits = self.decoder(batch, contents)
        if self.embedder.order:
            add("content_", logits)
            logits = logits + self.embedder.order.evidence(orders, rows)
        add("", logits)
        if not self.modules.training:
            add("uncoded_", self.decoder(batch, torch.zeros_like(contents)), groups=())
        return terms

    def measure(self, batch: Formulas) -> dict[str, Metric]:
        is_exact = self.decoded(self.embedder.means(batch)).digests() == batch.digests()
        is_unseen = self.is_new(batch)
        groups = {
            "exact": is_exact,
            "exact_unseen": is_exact[is_unseen],
            "exact_unseen_short": is_exact[is_unseen & (batch.rows.lengths <= SHORT)],
        }
        shares = {name: Metric(int(own.sum()), len(own)) for name, own in groups.items()}
        return super().measure(batch) | shares

    def decoded(self, codes: Tensor) -> Formulas:
        """Decodes greedily, from the codes alone."""
        contents, orders = codes.split(self.embedder.sizes, dim=1)
        order = self.embedder.order

        def evidence(active: Array, written: Tensor) -> Tensor:
            assert order
            return order.next_evidence(orders[active], written)

        limit = self.settings.decoder.decoder_tokens
        return self.decoder.write(len(codes), limit, 0, contents, evidence if order else None)

    def samples(self, count: int) -> Formulas:
        """Draws a content from the prior, and leaves the order to the decoder."""
        contents = torch.randn(count, self.settings.shape.hidden_size, device=self.device)
        shape = self.settings.decoder
        return self.decoder.write(count, shape.decoder_tokens, shape.decoder_temperature, contents)

    def vectors(self, formulas: Formulas) -> Tensor:
        return self.embedder.contents(formulas)

    def predict(self, batch: Formulas) -> Tensor:
        return self.embedder.means(batch)
