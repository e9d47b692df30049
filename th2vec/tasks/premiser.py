"""Probes an autoencoder's frozen embedding, by training a head for usefulness on it."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from th2vec.formulas import Formulas
from th2vec.models.embedder import Embedder, OrderShape
from th2vec.models.heads import UsefulnessHead
from th2vec.settings import PremiserSettings
from th2vec.tasks.autoencoder import Autoencoder
from th2vec.tasks.usefulness import StepBatch, UsefulnessTask
from utils.errors import InputError
from utils.log import log
from utils.train.checkpoint import Checkpoint, find_checkpoint
from utils.train.weights import under

_HEADS = "", "untrained_"  # the prefixes of each head's modules and metrics


class Premiser(UsefulnessTask[PremiserSettings]):
    """A head on a frozen embedder. As a baseline, its copy learns on an untrained embedder."""

    name = "th2vec_premiser"
    settings_class = PremiserSettings
    _is_restored = False

    def assets(self) -> dict[str, Any]:
        return super().assets() | {"order": self._order._asdict()}

    def restore_assets(self, assets: Mapping[str, Any]) -> None:
        super().restore_assets(assets)
        self._order = OrderShape(**assets.get("order", {}))
        self._is_restored = True

    def build(self) -> dict[str, nn.Module]:
        source = None if self._is_restored else self._autoencoder()
        if source:
            super().restore_assets(source.assets)
            size = source.config.get("th2vec_autoencoder_order_size", 0)
            self._order = OrderShape(size, source.config["th2vec_decoder_tokens"])
        shape = self.settings.shape
        self.embedder = Embedder(shape, self.vocabulary, self._order)
        untrained = Embedder(shape, self.vocabulary, self._order)
        if source:
            self.embedder.load_state_dict(under("embedder.", source.weights))
        head = UsefulnessHead(sum(self.embedder.sizes))
        baseline = {"untrained_embedder": untrained, "untrained_head": copy.deepcopy(head)}
        return {"embedder": self.embedder, "head": head, **baseline}

    def groups(self) -> dict[str, list[nn.Parameter]]:
        return {f"{name}head": list(self.modules[f"{name}head"].parameters()) for name in _HEADS}

    def groups_of(self, head: str) -> list[str]:
        return [f"{head}head"]

    def logits(self, batch: StepBatch) -> dict[str, torch.Tensor]:
        inputs = [self.embedder.inputs(each) for each in (batch.steps, batch.conjectures)]
        logits = {}
        for name in _HEADS:
            steps, conjectures = (self.modules[f"{name}embedder"](each)[0] for each in inputs)
            conjectures = conjectures[self.tensor(batch.conjecture_of)]
            logits[name] = self.modules[f"{name}head"](steps, conjectures)
        return logits

    def vectors(self, formulas: Formulas) -> torch.Tensor:
        return self.embedder.contents(formulas)

    def _autoencoder(self) -> Checkpoint:
        """Finds the autoencoder's checkpoint, and checks that its encoder has our shape."""
        settings = self.settings
        load_dir = settings.premiser_embedder_load_dir or settings.run.run_dir / Autoencoder.name
        try:
            path, checkpoint = find_checkpoint(load_dir)
        except InputError as error:
            advice = "train an autoencoder first, or set th2vec_premiser_embedder_load_dir"
            raise InputError(f"{error}; {advice}") from None
        if checkpoint.identity.task != Autoencoder.name:
            raise InputError(f"{path}: of the Task {checkpoint.identity.task}, not an autoencoder")
        for key in "encoder", "hidden_size", "layers":
            theirs = checkpoint.config[f"th2vec_{key}"]
            ours = getattr(settings.shape, key)
            if theirs != ours:
                raise InputError(f"{path}: th2vec_{key} is {theirs} there and {ours} here")
        log.info(f"the autoencoder of step {checkpoint.steps} is in {path}")
        return checkpoint
