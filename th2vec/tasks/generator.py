"""Trains a generator of formulas and a discriminator, each with its own optimizer."""

import math

import torch
from torch import nn
from torch.nn import functional

from th2vec.formulas import Formulas
from th2vec.models.decoder import Decoder, Likelihood
from th2vec.models.encoders import make_encoder
from th2vec.ragged import Ragged
from th2vec.settings import GeneratorSettings
from th2vec.tasks.generative import GenerativeTask
from utils.nn.layers import perceptron
from utils.train.task import Loss


class Generator(GenerativeTask[GeneratorSettings]):
    """A language model of formulas, with a discriminator that learns to tell them from the data.

    The generator learns by maximum likelihood. It can also learn to fool the discriminator, by
    REINFORCE. That is off by default: one reward for a whole formula is mostly noise.
    """

    name = "th2vec_generator"
    settings_class = GeneratorSettings
    score_name = "imitation"
    higher_is_better = False

    def build(self) -> dict[str, nn.Module]:
        size = self.settings.shape.hidden_size
        self.decoder = Decoder(self.vocabulary, self.settings.decoder)
        self.encoder = make_encoder(self.settings.shape, self.vocabulary)
        self.judge = perceptron(size, size, 1)
        return {"decoder": self.decoder, "encoder": self.encoder, "judge": self.judge}

    def groups(self) -> dict[str, list[nn.Parameter]]:
        return {
            "generator": [*self.decoder.parameters()],
            "discriminator": [*self.encoder.parameters(), *self.judge.parameters()],
        }

    def loss(self, batch: Formulas) -> dict[str, Loss]:
        data = self.vocabulary.numbered(batch)
        imitation = Likelihood.of(self.decoder(batch), data).nll.sum()
        terms = {"imitation": Loss(imitation, len(batch), groups=["generator"])}
        return terms | self._game(data) if self.settings.generator_sample_share else terms

    def _game(self, data: Ragged) -> dict[str, Loss]:
        """Returns the adversarial terms, on new samples and as many formulas of the data."""
        count = math.ceil(self.settings.generator_sample_share * len(data))
        limit = self.settings.decoder.decoder_tokens
        samples = self.decoder.write(count, limit, temperature=1)
        # Real formulas use the generator's alphabet too, or a rare token would give them away.
        both = Ragged.joined([data.take(torch.randperm(len(data))[:count].numpy()), samples.rows])
        real, fake = self.judge(self.vectors(Formulas(self.vocabulary.alphabet, both))).view(2, -1)
        rewards = fake.detach().sigmoid()
        reinforce = ((rewards - rewards.mean()) * self.decoder.nll_of_samples(samples, limit)).sum()
        discrimination = functional.softplus(-real).sum() + functional.softplus(fake).sum()
        weight = self.settings.generator_adversarial_coeff
        return {
            "fooling": Loss(reinforce, count, weight, groups=["generator"], unit="sample"),
            "telling": Loss(discrimination, 2 * count, groups=["discriminator"]),
            "accuracy": Loss((real > 0).sum() + (fake <= 0).sum(), 2 * count, groups=()),
        }

    def samples(self, count: int) -> Formulas:
        shape = self.settings.decoder
        return self.decoder.write(count, shape.decoder_tokens, shape.decoder_temperature)

    def vectors(self, formulas: Formulas) -> torch.Tensor:
        return self.encoder.encode(formulas)

    def predict(self, batch: Formulas) -> list[str]:
        """Returns as many samples as the batch has formulas, as text."""
        samples = self.samples(len(batch))
        return [" ".join(samples[row]) for row in range(len(samples))]
