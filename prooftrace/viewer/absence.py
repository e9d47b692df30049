"""Explains why a corpus has no problem of a given name."""

import functools
from collections.abc import Collection
from pathlib import Path

from prooftrace.formats.corpus import BUNDLED, GIVEN, Corpus, NamedTheorem
from prooftrace.formats.sources import is_corpus
from prooftrace.formats.statements import core_origins

_REPEATS = "its goal repeats that of a training problem, so it is kept out of validation and test"


def why_absent(name: str, problems: Collection[str], corpus: Path) -> str:
    """Returns a sentence or two on a name that is not among `problems`."""
    theorem, _, piece = name.rpartition("/")
    if f"{name}/1" in problems or not piece.isdecimal():
        return "A problem's name ends in the number of its piece of a proof, as ADD_SYM/1 does."
    pieces = [each for each in problems if each.rpartition("/")[0] == theorem]
    if pieces:
        last = max(int(each.rpartition("/")[2]) for each in pieces)
        if 0 < int(piece) < last:
            return f"This piece of the proof is left out: {_REPEATS}."
        return f"The last problem from that proof is {theorem}/{last}."
    if not is_corpus(corpus):
        return f"No problem was cut from a proof of {theorem} in {corpus.name}."
    return _why_no_piece(theorem, corpus)


def _why_no_piece(name: str, corpus: Path) -> str:
    theorems, given = _named_theorems(corpus)
    theorem = next((each for each in reversed(theorems) if each.name == name), None)
    if theorem is None:
        if corpus == BUNDLED and (origin := core_origins().get(name)):
            last = theorems[-1]
            return (
                f"The bundled corpus ends at {last.name} in {last.file}, before {name} in "
                f"{origin.file}. prooftrace_record makes one of the whole core, for --corpus."
            )
        return f"The corpus has no theorem named {name}."
    if theorem.step in given:
        return f"{name} is a definition or an axiom, and has no proof."
    first = next(each for each in theorems if each.step == theorem.step)
    if first.name != name:
        return f"{name} is the same theorem as {first.name}, which has the proof."
    if theorem.background:
        return f"{name} is only a premise in this corpus, and no problem is cut from its proof."
    if corpus == BUNDLED:  # Nothing in it rests on an added axiom.
        return f"The proof of {name} is left out: {_REPEATS}."
    return f"The proof of {name} is left out: it rests on an added axiom, or {_REPEATS}."


@functools.lru_cache(maxsize=1)
def _named_theorems(path: Path) -> tuple[list[NamedTheorem], set[int]]:
    """Returns a corpus's theorems, and the steps of those that are definitions or axioms."""
    corpus = Corpus.read(path)
    rules = corpus.steps[:, 0]
    return corpus.theorems, {each.step for each in corpus.theorems if rules[each.step] == GIVEN}
