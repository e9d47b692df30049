"""The model's shape."""

from typing import Literal

from utils.config import Settings, fixed


class ModelSettings(Settings):
    prefix = "prooftrace_"

    embedder: Literal["features"] = fixed("features", "What turns a candidate into a vector.")
    torso: Literal["mlp"] = fixed("mlp", "What lies between the embedder and the heads.")
    embedding_size: int = fixed(128, "The embedder's width.", ge=1, le=8192)
    hidden_size: int = fixed(64, "The torso's width.", ge=1, le=8192)
