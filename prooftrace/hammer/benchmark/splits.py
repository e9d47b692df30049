"""Says which of HOL Light's files are for testing, for validation and for training.

Files are named relative to HOL Light's folder. A test or validation file may be loaded for its
lemmas, but gives no training example.
"""

import json

from prooftrace.formats.corpus import BUNDLED
from prooftrace.hol_light.installation import Installation

TEST_FILES = (
    "Library/prime.ml",
    "Library/card.ml",
    "Library/permutations.ml",
    "Library/floor.ml",
    "Library/products.ml",
    "Library/words.ml",
)
VALIDATION_FILES = (
    "Library/binomial.ml",
    "Library/rstc.ml",
    "Library/wo.ml",
    "Library/pocklington.ml",
    "Library/integer.ml",
)
LISTED_SPLITS = ("validation", "test")


def training_files(hol_light: Installation) -> list[str]:
    """Returns the core's files in the order of loading, then the rest of `Library/` by name."""
    library = sorted(f"Library/{path.name}" for path in hol_light.folder.glob("Library/*.ml"))
    held_out = TEST_FILES + VALIDATION_FILES
    return hol_light.core_files() + [file for file in library if file not in held_out]


def listed_theorems(split: str) -> dict[str, list[str]]:
    """Returns the names of a split's theorems by file. Their order in a file's list is random."""
    path = BUNDLED.with_name(f"library-{split}.jsonl")
    theorems: dict[str, list[str]] = {}
    for entry in map(json.loads, path.read_text().splitlines()):
        theorems.setdefault(entry["file"], []).append(entry["name"])
    return theorems
