"""The proofs and failures that the algorithm `search` has found, kept in the rollout store.

A problem has two keys there: its shortest found proofs, and its latest attempts, of which the
failures keep their steps. So the store never holds more than `2 * KEPT` files for a problem.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prooftrace.hol.steps import Step
from prooftrace.learn.curriculum import Curriculum
from prooftrace.problems.dataset.problem_set import ProblemSet
from prooftrace.problems.problem import Problem
from prooftrace.search.contract import SearchResult
from utils.train.rollouts import Record, RolloutStore

KEPT = 2


class Experience:
    """One process's view of the store. If `seeded`, the recorded proofs count as known."""

    def __init__(self, store: RolloutStore, problems: ProblemSet, seeded: bool) -> None:
        self._store = store
        self._problems = problems
        self._seeded = seeded
        lengths = {name: problems.entries[name].length for name in problems.names("train")}
        self.curriculum = Curriculum(lengths)
        self.solved: set[str] = set(lengths) if seeded else set()
        """The problems with a known proof."""
        self._seen: dict[str, list[str]] = {}

    def refresh(self) -> None:
        """Reads what any writer has stored since the last call, before a resume too."""
        for records in self._store.changes(self._seen):
            data, _, rest = records[0].key.partition(" ")
            if data != self._problems.fingerprint:  # Of other problems, or of another Task.
                continue
            kind, _, name = rest.partition(" ")
            if name not in self._problems.entries:  # Its proof rests on an added axiom.
                continue
            if kind == "proofs":
                self.solved.add(name)
            else:
                self.curriculum.set(name, [record.data is None for record in records])

    def records(self, problem: Problem, result: SearchResult) -> list[Record]:
        """Returns what to store of a search, whose proof has been pruned and replayed."""
        name = problem.name
        proof = result.proof
        self.curriculum.set(name, [result.proved, *self.curriculum.outcomes(name)][:KEPT])
        records = [Record(None if proof else result.applied, self._key("attempts", name))]
        if proof and proof not in self._stored("proofs", name):
            records.append(Record(proof, self._key("proofs", name), score=-len(proof)))
        return records

    def recall(self, name: str) -> Problem:
        """Returns the problem with its shortest known proof as `proof`, which may be empty."""
        problem = self._problems[name]
        found = list(filter(problem.is_proved_by, self._stored("proofs", name)))
        self._store.used += len(found)
        known: list[Sequence[Step]] = [*found, problem.proof] if self._seeded else [*found]
        return replace(problem, proof=min(known, key=len, default=()))

    def last_failure(self, name: str) -> list[Step] | None:
        steps = next(self._stored("attempts", name), None)
        if steps is not None:
            self._store.used += 1
        return steps

    def _stored(self, kind: str, name: str) -> Iterator[list[Step]]:
        for record in self._store.best(self._key(kind, name)):
            if record.data:
                yield [Step(*step) for step in record.data]

    def _key(self, kind: str, name: str) -> str:
        return f"{self._problems.fingerprint} {kind} {name}"
