"""From a corpus to its problems: done on first use, by one process, and cached."""

import contextlib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import xxhash

from prooftrace.formats.library import load_library, no_cycle_collection
from prooftrace.hol.interning import sweep
from prooftrace.problems.cutting import cut
from prooftrace.problems.problem_set import FORMAT, ProblemSet, write_problems
from prooftrace.problems.splits import assign_splits, theorem_of
from utils.errors import DamagedFileError
from utils.files import locked
from utils.log import log


def extract(corpus: Path, cache: Path, limit: int, test_filter: Sequence[str] = ()) -> ProblemSet:
    """The file's name is a hash of all that went into it, and so the data's fingerprint."""
    digest = xxhash.xxh3_64(corpus.read_bytes())
    digest.update(repr((FORMAT.version, limit, sorted(test_filter))).encode())
    path = cache / f"{limit}-{digest.hexdigest()}.problems"
    with contextlib.suppress(FileNotFoundError, DamagedFileError):
        return ProblemSet(path)
    with locked(cache / ".lock", "another process to extract the problems"):
        try:
            return ProblemSet(path)
        except DamagedFileError as error:
            log.warning(f"{error}; extracting it again")
        except FileNotFoundError:
            pass
        _write(corpus, path, limit, test_filter)
        sweep()
    return ProblemSet(path)


@no_cycle_collection()
def _write(corpus: Path, path: Path, limit: int, test_filter: Sequence[str]) -> None:
    announce = f"extracting problems of up to {limit} steps from {corpus.name} (once)"
    library = load_library(corpus, on_read=lambda: log.info(announce))
    problems = list(cut(library, limit))
    theorems = {theorem_of(problem.name) for problem in problems}
    for pattern in test_filter:
        if not any(fnmatchcase(theorem, pattern) for theorem in theorems):
            log.warning(f"prooftrace_test_filter: no problem comes from a theorem named {pattern}")
    write_problems(path, library, assign_splits(problems, test_filter))
