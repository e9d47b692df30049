"""Runs the benchmark on one file, from where an earlier run has stopped."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from prooftrace.hammer.benchmark.attempts import AttemptPool, Contender, problem_name
from prooftrace.hammer.benchmark.journal import Journal, journal_name
from prooftrace.hammer.benchmark.walk import FileWalk, walk_through
from prooftrace.search.report import Outcome
from utils.files import read_bytes, user_cache


class BenchmarkFile:
    """A file of theorems, which results call `label`.

    `setting` has all else that an outcome depends on. Outcomes of another setting are never read.
    """

    def __init__(self, path: Path, label: str, setting: Mapping[str, object]) -> None:
        self.label = label
        self.text = read_bytes(path)
        self._path = path
        name = journal_name(setting, path, label, self.text)
        self._journal_path = user_cache() / "benchmark" / name
        self._journal = Journal.read(self._journal_path)

    def forget(self) -> None:
        self._journal_path.unlink(missing_ok=True)
        self._journal = Journal()

    def theorems(self) -> list[str]:
        """Returns the names of all that can be attempted. It loads the file if they are unknown."""
        if self._journal.theorems is None:
            names = []
            with walk_through(self._path, self.text) as walk:
                for stop in walk.stops(None):
                    stop.ending.close()
                    names += [theorem.name for theorem in stop.theorems if not theorem.obstacle]
                self._journal.theorems = names
                self._save(walk)
        return self._journal.theorems

    def outcomes(self, names: Sequence[str] | None) -> list[Outcome]:
        """Returns the outcomes that there are of these theorems, or of any."""
        known = self._journal.outcomes
        return [known[each] for each in self._problems(names, known) if each in known]

    def missing(self, names: Sequence[str] | None) -> dict[str, str]:
        """Returns the reason for each of these theorems that cannot be attempted, by problem."""
        known = self._journal.missing
        return {each: known[each] for each in self._problems(names, {}) if each in known}

    def attempt(
        self,
        names: Sequence[str] | None,
        contender: Contender,
        jobs: int,
        on_outcome: Callable[[Outcome], None],
    ) -> None:
        """Attempts those of these theorems, or of all, that are still to do.

        If there is none, the file is not loaded.
        """
        names = self._journal.theorems if names is None else names
        left = None if names is None else set(filter(self._is_left, names))
        if left is not None and not left:
            return
        with walk_through(self._path, self.text) as walk:

            def keep(outcome: Outcome) -> None:
                self._journal.outcomes[outcome.problem] = outcome
                self._save(walk)
                on_outcome(outcome)

            with contextlib.closing(AttemptPool(contender, jobs, keep)) as pool:
                met = self._go_through(walk, left, pool)
            if left is None:
                self._journal.theorems = met
            for name in filter(self._is_left, left or ()):
                self._note_missing(name, "the file binds no such theorem at its top level")
            self._save(walk)

    def _go_through(self, walk: FileWalk, names: set[str] | None, pool: AttemptPool) -> list[str]:
        """Returns the names of the theorems that it has met and that can be attempted."""
        met = []
        for stop in walk.stops(names):
            for theorem in stop.theorems:
                if theorem.obstacle:
                    self._note_missing(theorem.name, theorem.obstacle)
                else:
                    met.append(theorem.name)
            pool.run(self.label, stop, [each for each in stop.theorems if self._is_left(each.name)])
        pool.wait_until(0)
        return met

    def _problems(self, names: Sequence[str] | None, default: Mapping[str, object]) -> list[str]:
        names = self._journal.theorems if names is None else names
        return list(default) if names is None else [problem_name(self.label, n) for n in names]

    def _is_left(self, name: str) -> bool:
        problem = problem_name(self.label, name)
        return problem not in self._journal.outcomes and problem not in self._journal.missing

    def _note_missing(self, name: str, reason: str) -> None:
        self._journal.missing[problem_name(self.label, name)] = reason

    def _save(self, walk: FileWalk) -> None:
        for path, digest in walk.sources().items():
            if not (path.exists() and path.samefile(self._path)):
                self._journal.sources[str(path)] = digest
        self._journal.write(self._journal_path)
