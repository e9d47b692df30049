"""The settings of the prover's network."""

from typing import Annotated, Self

from pydantic import AfterValidator, JsonValue, model_validator

from utils.config import NAMES_CODE, Settings, fixed

_EMBEDDERS = ("features", "evidence", "treelstm")
_TORSOS = ("mlp", "transformer", "universal", "lstm")


def _choices_text(names: tuple[str, ...]) -> str:
    return f"{', '.join(names)}, or your own FILE.py:CLASS"


def _among(names: tuple[str, ...]) -> AfterValidator:
    """Accepts these names, and that of any class. This does not load the class."""

    def check(name: str) -> str:
        if name not in names and ":" not in name:
            raise ValueError(f"should be {_choices_text(names)}")
        return name

    return AfterValidator(check)


class ModelSettings(Settings):
    """The network's architecture and sizes. None can change once a run has begun."""

    prefix = "prooftrace_"

    embedder: Annotated[str, _among(_EMBEDDERS), NAMES_CODE] = fixed(
        "evidence", f"What the model sees: {_choices_text(_EMBEDDERS)}."
    )
    embedder_args: dict[str, JsonValue] = fixed({}, "Keyword arguments for your own embedder.")
    torso: Annotated[str, _among(_TORSOS), NAMES_CODE] = fixed(
        "mlp", f"What reads the proof so far: {_choices_text(_TORSOS)}."
    )
    torso_args: dict[str, JsonValue] = fixed({}, "Keyword arguments for your own torso.")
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
