"""The settings of the prover's network."""

from typing import Literal, Self

from pydantic import model_validator

from utils.config import Settings, fixed


class ModelSettings(Settings):
    """The network's architecture and sizes. None can change once a run has begun."""

    prefix = "prooftrace_"

    embedder: Literal["features", "evidence", "treelstm"] = fixed(
        "evidence", "What the model sees. Each has all of the one before: see docs/prover.md."
    )
    torso: Literal["mlp", "transformer", "universal", "lstm"] = fixed(
        "mlp", "What reads the proof so far. `mlp` has no memory."
    )
    embedding_size: int = fixed(128, "The width of a candidate's first layer.", ge=1, le=8192)
    hidden_size: int = fixed(64, "The width of its second layer.", ge=1, le=8192)
    torso_size: int = fixed(64, "The width of the TreeLSTM and of the torso.", ge=1, le=8192)
    torso_layers: int = fixed(2, "The torso's layers, or `universal`'s passes.", ge=1, le=64)
    torso_heads: int = fixed(4, "Attention heads; they must divide the width.", ge=1, le=256)

    @property
    def reads_proof(self) -> bool:
        """Whether the model has a Reader and pointer heads, or scores each candidate alone."""
        return self.embedder == "treelstm" or self.torso != "mlp"

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        if self.torso in ("transformer", "universal") and self.torso_size % self.torso_heads:
            raise ValueError("prooftrace_torso_heads should divide prooftrace_torso_size")
        return self
