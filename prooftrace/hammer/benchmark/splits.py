"""Says which of HOL Light's files are for testing, for validation and for training.

Files are named relative to HOL Light's folder. A test or validation file may be loaded for its
lemmas, but gives no training example.
"""

import functools
import json

import xxhash

from prooftrace.formats.corpus import BUNDLED
from prooftrace.hammer.shapes import generalized
from prooftrace.hol.terms import Abs, Comb, Const, Term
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

HELD_OUT_DIGESTS = BUNDLED.with_name("library.digests")
"""The `statement_digest` of each listed theorem. No theorem with such a statement is trained on."""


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


def statement_digest(statement: Term) -> str:
    """Hashes a statement without its outer quantifiers, with all its variables alike."""
    words = []
    waiting = [generalized(statement)[1]]
    while waiting:
        term = waiting.pop()
        if type(term) is Comb:
            waiting += (term.argument, term.function)
            words.append("@")
        elif type(term) is Abs:
            waiting.append(term.body)
            words.append("\\")
        else:
            words.append(term.constant.name if type(term) is Const else "")
    return xxhash.xxh64_hexdigest(" ".join(words).encode(errors="replace"))


@functools.cache
def held_out_digests() -> frozenset[str]:
    return frozenset(HELD_OUT_DIGESTS.read_text().split())
