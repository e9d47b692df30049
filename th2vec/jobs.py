"""The work of `th2vec_eval` and `th2vec_embed`, once their arguments are parsed."""

import argparse
import shlex
from pathlib import Path
from typing import Any, cast

from th2vec.embeddings import FORMAT, SUFFIX, Embeddings
from th2vec.grammar import constants_in
from th2vec.holstep.cache import load_dataset
from th2vec.holstep.files import IndexEntry
from th2vec.settings import CHOICE
from th2vec.trained import AnyModel
from utils.cli import print_line
from utils.commands.chosen_model import load_chosen
from utils.files import require_writable
from utils.log import log
from utils.splits import splits_of


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    chosen = load_chosen(CHOICE, arguments)
    task = cast(AnyModel, chosen.task)
    if arguments.data:
        task.test_on(arguments.data)
    return chosen.scored(
        splits_of(arguments.split), count="examples", is_named=bool(arguments.data)
    )


def embed(arguments: argparse.Namespace) -> dict[str, Any]:
    chosen = load_chosen(CHOICE, arguments)
    task = cast(AnyModel, chosen.task)
    out: Path = arguments.out or task.folder / f"theorems{SUFFIX}"
    projector = task.settings.tensorboard_folder(task.name) / "projector"
    FORMAT.require_replaceable(out)
    require_writable(projector)
    if arguments.data:
        task.data = load_dataset(arguments.data, task.settings.cache)
    embeddings = _embeddings(task, chosen.weights)
    embeddings.write(out)
    embeddings.write_for_projector(projector)
    count, size = embeddings.vectors.shape
    print_line(f"{out}: {count:,} theorems in {size} dimensions")
    log.info(f"see them with: tensorboard --logdir {shlex.quote(str(projector))}")
    paths = {"path": str(out), "projector": str(projector)}
    return {**paths, "theorems": count, "dimensions": size, "weights": chosen.weights}


def _embeddings(task: AnyModel, weights: str) -> Embeddings:
    data = task.data
    index = {entry.name: entry for entry in data.index}
    entries = [index.get(name, IndexEntry(name, file="", statement="")) for name in data.names]
    formulas = data.formulas.take(data.statements)
    uses = {
        theorem: [data.names[used] for used in data.uses[proof]]
        for proof, theorem in enumerate(data.conjectures.tolist())
    }
    return Embeddings(
        names=data.names,
        statements=[e.statement or text for e, text in zip(entries, data.texts, strict=True)],
        files=[entry.file for entry in entries],
        uses=[uses.get(theorem, []) for theorem in range(len(entries))],
        constants=[constants_in(formulas[theorem]) for theorem in range(len(entries))],
        vectors=task.embed(formulas),
        weights=weights,
    )
