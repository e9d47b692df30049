"""Writes a generated dataset: a folder for each split, a file for each formula, and the recipe."""

import json
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

import xxhash
from pydantic import BaseModel

from sat.dimacs import dimacs_text
from sat.generators import FAMILIES
from sat.settings import FormulaSettings, RecipeSettings
from utils.cores import usable_cores
from utils.errors import InputError
from utils.files import locked, names_in, read_json, require_writable, write_atomically, write_json
from utils.forks import share_out
from utils.log import Progress, log
from utils.splits import SPLITS
from utils.storage.documents import document_of

RECIPE = "recipe.json"

_VERSION = 1


class _RecipeFile(BaseModel):
    version: int
    seed: int
    recipe: RecipeSettings


def folder_of(settings: FormulaSettings, may_grow: bool = False) -> Path:
    """Returns the folder of the formulas that the settings name. It need not exist yet.

    That is `sat_dataset_dir` if it is set, and else `RUN_DIR/sat_data`. If the latter holds the set
    of another recipe or seed, it is a folder beside it, whose name has a hash of ours.
    """
    folder = settings.folder
    wanted = _keys(settings.recipe, settings.run.seed)
    if settings.dataset_dir or not (folder / RECIPE).exists():
        return folder
    digest = xxhash.xxh32_hexdigest(json.dumps(wanted, sort_keys=True).encode())
    beside = folder.with_name(f"{folder.name}-{digest}")
    recipe, seed = _read_recipe(folder)
    if may_grow:
        recipe = _grown(recipe, settings.recipe)
    return folder if _keys(recipe, seed) == wanted and not beside.exists() else beside


def generate(folder: Path, settings: FormulaSettings, splits: Sequence[str], jobs: int) -> int:
    """Makes the pairs that the folder lacks of exactly this recipe, and returns their number."""
    recipe = settings.recipe
    seed = settings.run.seed
    if _holds_other_files(folder):
        raise InputError(f"{folder}: holds other files; set sat_dataset_dir to a new folder")
    require_writable(folder)
    with locked(folder / ".lock", "another process to make the data"):
        if (folder / RECIPE).exists():
            old, old_seed = _read_recipe(folder)
            _require_same(folder, _keys(_grown(old, recipe), old_seed), _keys(recipe, seed))
        stored = {"version": _VERSION, "seed": seed, "recipe": recipe.model_dump()}
        write_json(folder / RECIPE, stored)
        return sum(_fill_split(folder, split, recipe, seed, jobs) for split in splits)


def provide(settings: FormulaSettings, splits: Sequence[str]) -> None:
    """Makes or finishes these splits of the set that the settings name.

    A set in `sat_dataset_dir` keeps its recipe, and each key that the user has set must agree.
    """
    folder = folder_of(settings)
    if (folder / RECIPE).exists():
        recipe, seed = _read_recipe(folder)
        _require_same(folder, recipe.as_keys(), settings.recipe.as_keys(only_set=True))
        for split in splits:
            _fill_split(folder, split, recipe, seed, usable_cores())
    elif not _holds_other_files(folder):
        generate(folder, settings, splits, usable_cores())


def _keys(recipe: RecipeSettings, seed: int) -> dict[str, Any]:
    return recipe.as_keys() | {"seed": seed}


def _grown(old: RecipeSettings, new: RecipeSettings) -> RecipeSettings:
    """Returns the old recipe, with the larger of the two counts of pairs for each split."""
    return old.model_copy(update={f"{s}_pairs": max(old.pairs(s), new.pairs(s)) for s in SPLITS})


def _holds_other_files(folder: Path) -> bool:
    names = names_in(folder)
    return bool(names) and RECIPE not in names


def _read_recipe(folder: Path) -> tuple[RecipeSettings, int]:
    stored = document_of(
        _RecipeFile, read_json(folder / RECIPE), folder / RECIPE, "recipe", _VERSION
    )
    return stored.recipe, stored.seed


def _require_same(folder: Path, old: dict[str, Any], new: dict[str, Any]) -> None:
    for key, value in new.items():
        if value != old[key]:
            made = f"{folder}: made with {key} {json.dumps(old[key])}, not {json.dumps(value)}"
            if key.endswith("_pairs") and value > old[key]:
                raise InputError(f"{made}; sat_generate adds the rest")
            raise InputError(f"{made}; remove it, or set sat_dataset_dir to a new folder")


def _fill_split(folder: Path, split: str, recipe: RecipeSettings, seed: int, jobs: int) -> int:
    def family(number: int) -> str:
        return recipe.families[number % len(recipe.families)]

    def names(number: int) -> list[str]:
        return [f"{number:07}-{family(number)}-{answer}.cnf" for answer in ("sat", "unsat")]

    def make(number: int) -> None:
        paths = [folder / split / name for name in names(number)]
        if not all(map(Path.exists, paths)):
            # A pair has a seed of its own, so it is the same whoever makes it, and whenever.
            pair = FAMILIES[family(number)](Random(f"{seed} {split} {number}"), recipe)
            for path, formula, label in zip(paths, pair, (True, False), strict=True):
                write_atomically(path, dimacs_text(formula, label).encode())

    present = set(names_in(folder / split))
    missing = [n for n in range(recipe.pairs(split)) if not present.issuperset(names(n))]
    if missing:
        require_writable(folder / split)
        log.info(f"making {len(missing):,} pairs of formulas in {folder / split}")
        with Progress() as progress:
            for share in share_out(make, missing, jobs):
                progress.show(f"{split}: {share:.0%} of {len(missing):,} pairs", share)
    return len(missing)
