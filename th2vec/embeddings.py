"""Stores theorems' vectors with their names and statements, in a file or for TensorBoard."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from th2vec.ragged import Array
from utils.files import write_atomically
from utils.log import printable
from utils.storage.envelope import Format

FORMAT = Format("file of embeddings", 1, compression=3)
SUFFIX = ".embeddings"


@dataclass(frozen=True)
class Embeddings:
    """What `th2vec_embed` writes. Every field but `weights` has one entry for each theorem."""

    names: list[str]
    statements: list[str]
    files: list[str]  # where each was proved; empty if that is not known
    uses: list[list[str]]
    constants: list[list[str]]
    vectors: Array  # of unit length
    weights: str  # a path, or `shipped`

    def write(self, path: Path) -> None:
        header = {name: value for name, value in vars(self).items() if name != "vectors"}
        FORMAT.write(path, header, {"vectors": np.ascontiguousarray(self.vectors, np.float32)})

    @classmethod
    def read(cls, path: Path) -> "Embeddings":
        header, arrays = FORMAT.read(path)
        del header["checksum"]
        return cls(**header, **arrays)

    def write_for_projector(self, folder: Path) -> None:
        """Writes the files that `tensorboard --logdir FOLDER` shows under Projector."""
        folder.mkdir(parents=True, exist_ok=True)
        labels = [("name", "statement", "file")]
        labels += zip(self.names, self.statements, self.files, strict=True)
        tables = {
            "metadata": ("\t".join(map(_cell, row)) for row in labels),
            "tensor": ("\t".join(f"{x:.5g}" for x in row) for row in self.vectors.tolist()),
        }
        for name, lines in tables.items():
            write_atomically(folder / f"{name}.tsv", *(f"{line}\n".encode() for line in lines))
        paths = " ".join(f'{name}_path: "{name}.tsv"' for name in tables)
        config = f'embeddings {{ tensor_name: "theorems" {paths} }}\n'
        write_atomically(folder / "projector_config.pbtxt", config.encode())


def _cell(text: str) -> str:
    """Escapes tabs and line breaks, and what a spreadsheet would take for a formula or a quote."""
    text = printable(text)
    if text.startswith(("=", "+", "-", "@", '"')):
        return f" {text}"
    return text or "?"
