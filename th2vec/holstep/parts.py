"""Builds a dataset from some HolStep files, in which each formula and theorem is stored once."""

from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np
import xxhash

from th2vec.dataset import Dataset
from th2vec.formulas import Alphabet, Formulas
from th2vec.holstep.files import INDEX, Block, IndexEntry, blocks_in, index_entries_in
from th2vec.holstep.lines import Tokenizer, hypotheses_in
from th2vec.ragged import Ragged
from utils.archives import Member
from utils.errors import InputError


class _TheoremRow(NamedTuple):
    number: int
    text: str
    formula: int


def dataset_of(members: Iterable[Member]) -> Dataset:
    tokenizer = Tokenizer()
    formula_indices: dict[int, int] = {}  # by the formula's key
    rows: list[list[int]] = []
    lines: list[int] = []
    theorems: dict[str, _TheoremRow] = {}

    def formula(block: Block, path: PurePath) -> int:
        """Returns the index of the block's formula, which is added if it is new."""
        line = xxhash.xxh3_64_intdigest(block.tokens.encode(errors="replace"))
        hypotheses = hypotheses_in(block.text)
        number = formula_indices.setdefault(line ^ hypotheses, len(formula_indices))
        if number == len(rows):
            try:
                rows.append(tokenizer.tokens(block.tokens, block.text, hypotheses))
            except ValueError as error:
                raise InputError(f"{path}: line {block.line}: {error}") from None
            lines.append(line)
        return number

    def theorem(block: Block, path: PurePath) -> int:
        """Returns the index of the block's theorem, which is added if its name is new."""
        new = _TheoremRow(len(theorems), block.text.removeprefix("|- "), formula(block, path))
        return theorems.setdefault(block.name, new).number

    index: list[IndexEntry] = []
    conjectures = []
    goals = []
    is_test = []
    uses = []
    steps = []
    useful = []
    for path, _, read in members:
        if path.name.lower() == INDEX:
            index += index_entries_in(read(), path)
            continue
        conjecture, *blocks = blocks_in(read(), path)
        conjectures.append(theorem(conjecture, path))
        goals.append(formula(conjecture, path))
        is_test.append(Path(path).absolute().parent.name.lower() != "train")
        uses.append(list(dict.fromkeys(theorem(b, path) for b in blocks if b.kind == "D")))
        steps.append([formula(block, path) for block in blocks if block.kind != "D"])
        useful += [block.kind == "+" for block in blocks if block.kind != "D"]
    return Dataset(
        Formulas(Alphabet(tokenizer.numbers), Ragged.of(rows)),
        lines=np.array(lines, np.uint64),
        keys=np.array(list(formula_indices), np.uint64),
        names=list(theorems),
        texts=[row.text for row in theorems.values()],
        statements=np.array([row.formula for row in theorems.values()], np.int32),
        conjectures=np.array(conjectures, np.int32),
        goals=np.array(goals, np.int32),
        is_test=np.array(is_test, bool),
        uses=Ragged.of(uses),
        steps=Ragged.of(steps),
        useful=np.array(useful, bool),
        index=index,
    )
