"""Extracts a corpus's problems on first use, on all cores, and caches them.

The proofs are cut in parts, each with a file of its own until all are joined. So an extraction
that was stopped replays the corpus again, and then cuts only the parts that are missing.
"""

import contextlib
import functools
import hashlib
import shutil
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import xxhash

from prooftrace.formats.corpus import BUNDLED
from prooftrace.formats.library import Library
from prooftrace.formats.sources import files_of, is_article, open_library
from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.interning import sweep
from prooftrace.problems.dataset.cutting import OwnSteps, cut_proof, step_names, usable_proofs
from prooftrace.problems.dataset.problem_set import Part, ProblemSet, write_problems
from prooftrace.problems.dataset.splits import split_of, theorem_of, without_repeats
from utils.cores import usable_cores
from utils.errors import DamagedFileError
from utils.files import locked
from utils.forks import share_out
from utils.log import Progress, log

_EDITION = 1
"""Changes when the same corpus and settings come to give other problems."""

_PART_STEPS = 25_000
"""A part is closed once its proofs have this many steps."""


def cached_path(corpus: Path, cache: Path, limit: int, test_filter: Sequence[str]) -> Path:
    """Returns the cache file. Its name hashes all inputs, so it is the data's fingerprint too."""
    digest = xxhash.xxh3_64()
    for source in files_of(corpus):
        with source.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    if is_article(corpus):  # Its theorems are named, and so split, after the file.
        digest.update(ascii(corpus.name).encode())
    digest.update(repr((_EDITION, limit, sorted(test_filter))).encode())
    return cache / f"{limit}-{digest.hexdigest()}.problems"


def extract(
    corpus: Path, cache: Path, limit: int, test_filter: Sequence[str] = (), jobs: int | None = None
) -> ProblemSet:
    """Returns the corpus's problems of at most `limit` steps, from `cache` if they are there."""
    path = cached_path(corpus, cache, limit, test_filter)
    with contextlib.suppress(FileNotFoundError, DamagedFileError):
        if problems := _read_if_screened(path, corpus):
            return problems
    with locked(cache / ".lock", "another process to extract the problems"):
        try:
            if problems := _read_if_screened(path, corpus):
                return problems
        except DamagedFileError as error:
            log.warning(f"{error}; extracting it again")
        except FileNotFoundError:
            pass
        _write(corpus, path, limit, test_filter, jobs or usable_cores())
        sweep()
    return ProblemSet(path)


def _read_if_screened(path: Path, corpus: Path) -> ProblemSet | None:
    """Returns the cached problems, or None if one of them may rest on an added axiom."""
    problems = ProblemSet(path)
    return problems if problems.is_screened or corpus == BUNDLED else None


@no_cycle_collection()
def _write(corpus: Path, path: Path, limit: int, test_filter: Sequence[str], jobs: int) -> None:
    @functools.cache
    def announce() -> None:  # Not before the corpus has been found readable.
        log.info(f"extracting problems of up to {limit} steps from {corpus.name} (once)")

    with Progress(f"replaying {corpus.name}") as progress:

        def show(share: float, doing: str = f"replaying {corpus.name}") -> None:
            announce()
            progress.show(f"{doing}: {share:.0%}", share)

        library = open_library(corpus, show)
        proofs = list(usable_proofs(library))
        names = step_names(library)
        folder = path.with_suffix(".parts")
        if left_out := sum(bool(library.axioms_behind(step)) for step in names):
            log.warning(f"{left_out} theorems rest on an added axiom, and give no problems")
            shutil.rmtree(folder, ignore_errors=True)  # A part does not say if it was screened.
        folder.mkdir(exist_ok=True)
        groups = {folder / str(number): group for number, group in enumerate(_grouped(proofs))}
        if done := sum(map(_keep_if_readable, groups)):
            log.info(f"resuming: {done} of {len(groups)} parts were cut before")

        def cut_part(file: Path) -> None:
            if not file.exists():
                cuts = (cut_proof(library, own, limit, names) for own in groups[file])
                Part.of([problem for problems in cuts for problem in problems]).write(file)

        for share in share_out(cut_part, list(groups), jobs):
            show(share, "cutting the proofs")
    parts = [Part.read(file) for file in groups]
    outlines = {name: outline for part in parts for name, outline in part.outlines.items()}
    forced = _forced_into_test(library, proofs, test_filter)
    splits = {name: "test" if theorem_of(name) in forced else split_of(name) for name in outlines}
    write_problems(path, library, parts, without_repeats(splits, outlines))
    shutil.rmtree(folder, ignore_errors=True)


def _grouped(proofs: Sequence[OwnSteps]) -> Iterator[list[OwnSteps]]:
    group, steps = [], 0
    for own in proofs:
        group.append(own)
        steps += len(own.steps)
        if steps >= _PART_STEPS:
            yield group
            group, steps = [], 0
    if group:
        yield group


def _keep_if_readable(part: Path) -> bool:
    """Returns whether the part can be read, and removes its file if not."""
    try:
        Part.read(part)
    except (FileNotFoundError, DamagedFileError):
        part.unlink(missing_ok=True)
        return False
    return True


def _forced_into_test(
    library: Library, proofs: Sequence[OwnSteps], test_filter: Sequence[str]
) -> set[str]:
    """Returns the theorems that the filter puts in the test split, each by its first name.

    Problems go by that name, but the filter may match any of a theorem's names.
    """
    first_names = {own.steps[-1]: theorem_of(f"{own.label}/1") for own in proofs}
    forced = set()
    for pattern in test_filter:
        matching = {named.step for named in library.named if fnmatchcase(named.name, pattern)}
        if not matching & first_names.keys():
            log.warning(f"prooftrace_test_filter: no problem comes from a theorem named {pattern}")
        forced |= {first_names[step] for step in matching & first_names.keys()}
    return forced
