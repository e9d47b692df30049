"""What `th2vec_eval` and `th2vec_embed` do, and what they print."""

import argparse
import shlex
from pathlib import Path
from typing import Any, cast

from th2vec.embeddings import FORMAT, SUFFIX, Embeddings
from th2vec.grammar import constants_in
from th2vec.holstep.cache import load_dataset
from th2vec.holstep.files import Listed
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
    task, weights = cast(AnyModel, chosen.task), chosen.weights
    out: Path = arguments.out or task.folder / f"theorems{SUFFIX}"
    projector = task.settings.tensorboard_folder(task.name) / "projector"
    FORMAT.require_replaceable(out)
    require_writable(projector)
    if arguments.data:
        task.data = load_dataset(arguments.data, task.settings.cache)
    embeddings = _embeddings(task, weights)
    embeddings.write(out)
    embeddings.write_for_projector(projector)
    count, size = embeddings.vectors.shape
    print_line(f"{out}: {count:,} theorems in {size} dimensions")
    log.info(f"see them with: tensorboard --logdir {shlex.quote(str(projector))}")
    places = {"path": str(out), "projector": str(projector)}
    return {**places, "theorems": count, "dimensions": size, "weights": weights}


def _embeddings(task: AnyModel, weights: str) -> Embeddings:
    data, index = task.data, {listed.name: listed for listed in task.data.index}
    listed = [index.get(name, Listed(name, "", "")) for name in data.names]
    formulas, proofs = data.formulas.take(data.statements), {}
    for proof, theorem in enumerate(data.conjectures.tolist()):
        proofs[theorem] = [data.names[used] for used in data.uses[proof]]
    return Embeddings(
        data.names,
        [entry.statement or text for entry, text in zip(listed, data.texts, strict=True)],
        [entry.file for entry in listed],
        [proofs.get(theorem, []) for theorem in range(len(listed))],
        [constants_in(formulas[theorem]) for theorem in range(len(listed))],
        task.embed(formulas),
        weights,
    )
