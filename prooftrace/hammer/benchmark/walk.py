"""Loads a file once, and gives each theorem with HOL Light as it was before that theorem's phrase.

The state before is a fork that was made before the phrase was read. So nothing at or after the
theorem can reach it, except for the theorem's statement.
"""

import contextlib
import tempfile
from collections import Counter
from collections.abc import Iterator, Set
from pathlib import Path
from typing import NamedTuple

from prooftrace.hammer.filling.holes import end_of_header
from prooftrace.hammer.filling.loader import PartLoader
from prooftrace.hol_light.branch import UNLIMITED_MB, HolBranch, branch_of
from prooftrace.hol_light.phrases import Phrase, phrases_of
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.session import Limit, Reply
from prooftrace.hol_light.sources import Source
from utils.errors import InputError

_OCAML = Path(__file__).with_suffix(".ml")
_OBSTACLES = {
    "definition": "its own phrase defines a constant or a type of its statement",
    "hypotheses": "it has hypotheses",
}
"""Why a theorem of each of these kinds cannot be attempted."""


class BoundTheorem(NamedTuple):
    """A theorem that a phrase binds at the top level."""

    name: str  # The second binding of NAME in a file is NAME~2, and so on.
    statement: Reply  # as a goal
    obstacle: str | None  # to attempting it


class Stop(NamedTuple):
    """A phrase's theorems, and HOL Light as it was before that phrase."""

    theorems: list[BoundTheorem]
    before: HolBranch
    ending: contextlib.ExitStack  # Closing this ends `before`.
    after: HolBranch  # It has just loaded the phrase, until the walk goes on.


class FileWalk:
    """Goes through the text of a file, in a branch of HOL Light that has loaded its header."""

    def __init__(self, text: bytes, header: int, loader: PartLoader) -> None:
        self._text = text
        self._loaded = header
        self._loader = loader
        self._bindings = Counter[str]()

    def sources(self) -> dict[Path, str]:
        """Returns the MD5 of each file that has been loaded by now, on top of the core."""
        with self._loader.branch.connect() as session:
            return session.sources

    def stops(self, names: Set[str] | None) -> Iterator[Stop]:
        """Yields a stop for each phrase that binds any of these theorems, or any at all.

        It loads no further than it has to. The caller ends each stop.
        """
        left = None if names is None else set(names)
        unnumbered = {name.partition("~")[0] for name in names or ()}
        for phrase in phrases_of(self._text):
            if left is not None and not left:
                return
            words = _pattern_words(phrase)
            if left is not None:
                words &= unnumbered
            if not words:
                continue
            with contextlib.ExitStack() as ending:
                self._load_until(phrase.start)
                self._loader.branch.request(["mark"])
                before = ending.enter_context(self._loader.branch.fork())
                self._load_until(phrase.end)
                theorems = [
                    each for each in self._bound(words) if left is None or each.name in left
                ]
                if theorems:
                    yield Stop(theorems, before, ending.pop_all(), self._loader.branch)
            if left is not None:
                left -= {theorem.name for theorem in theorems}

    def _load_until(self, end: int) -> None:
        if end > self._loaded:
            line = self._text.count(b"\n", 0, self._loaded) + 1
            self._loader.load(self._text[self._loaded : end], line)
            self._loaded = end

    def _bound(self, names: Set[str]) -> list[BoundTheorem]:
        """Returns the theorems that these names have been bound to since the mark."""
        theorems = []
        with self._loader.branch.connect_unlimited() as session:
            reply = session.attempt("bound", Limit.only(), *names)
            if reply.verdict != "done":
                raise InputError(f"HOL Light could not list its theorems: {reply.reason}")
            fields = [field.decode(errors="replace") for field in reply.fields]
            for name, kind in zip(fields[::2], fields[1::2], strict=True):
                statement = session.attempt("statement", Limit.only(), name)
                self._bindings[name] += 1
                count = self._bindings[name]
                numbered = f"{name}~{count}" if count > 1 else name
                theorems.append(BoundTheorem(numbered, statement, _OBSTACLES.get(kind)))
        return theorems


def _pattern_words(phrase: Phrase) -> set[str]:
    """Returns the words between a `let` or an `and` and the next `=`, which it may bind."""
    words = set()
    is_in_pattern = False
    for token in phrase.tokens:
        if token.text in (b"let", b"and", b"="):
            is_in_pattern = token.text != b"="
        elif is_in_pattern:
            words.add(token.text.decode(errors="replace"))
    return words


@contextlib.contextmanager
def walk_through(path: Path, text: bytes) -> Iterator[FileWalk]:
    """Gives a walk through a file. What its first lines load stays resident for the next time."""
    header = end_of_header(list(phrases_of(text)))
    session = Resident([Source(path, header)], UNLIMITED_MB).connect()
    with branch_of(session) as branch, tempfile.TemporaryDirectory() as scratch:
        loader = PartLoader(branch, path, Path(scratch))
        loader.start()
        branch.run(_OCAML.read_text())
        yield FileWalk(text, header, loader)
