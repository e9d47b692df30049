"""Proves the goals in a file. Each outcome is stored as it comes, so that a run can resume."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import xxhash

from prooftrace.hammer.batch.chain import LemmaChain
from prooftrace.hammer.prover import AxiomUse, GoalError, Hammer, HammerResult
from prooftrace.hammer.refuter import Counterexample
from prooftrace.hammer.scripts.partial import PartialProof
from prooftrace.hammer.workers import HammerBudget
from prooftrace.hol_light.branch import branch_of
from prooftrace.hol_light.session import MEMORY_MB, Limit
from utils.config.json_input import json_lines
from utils.errors import DamagedFileError, InputError
from utils.files import read_bytes
from utils.forks import map_in_forks
from utils.log import log
from utils.storage.envelope import Format

# Version 1 has only an outcome's first four fields. The defaults of the others are right for it.
FORMAT = Format("outcome of a goal", 2, upgrades=[lambda stored: stored])
MAX_BYTES = 64 * 2**20


class NamedGoal(NamedTuple):
    """One line of a file of goals."""

    name: str
    goal: str


class GoalOutcome(NamedTuple):
    """What is stored of the search for one goal, in this order."""

    seconds: float  # that the search took
    budget: float  # the seconds that it was allowed
    script: str | None = None
    error: str | None = None  # if the goal could not be read
    lemmas: str = ""  # a hash of the earlier goals that the search had as lemmas
    values: dict[str, str] | None = None  # of a counterexample
    known_as: str | None = None  # the theorem that states the goal already
    partial_tactic: str | None = None  # the best step towards a proof, if there is no script
    subgoals: Sequence[str] = ()  # that this tactic leaves

    @classmethod
    def of(cls, result: HammerResult, budget: float) -> "GoalOutcome":
        outcome = cls(result.seconds, budget, result.script, known_as=result.known_as)
        if result.counterexample is not None:
            outcome = outcome._replace(values=result.counterexample.values)
        if result.partial is not None:
            tactic, subgoals = result.partial
            outcome = outcome._replace(partial_tactic=tactic, subgoals=subgoals)
        return outcome

    @property
    def counterexample(self) -> Counterexample | None:
        return None if self.values is None else Counterexample(self.values)

    @property
    def partial(self) -> PartialProof | None:
        if self.partial_tactic is None:
            return None
        return PartialProof(self.partial_tactic, list(self.subgoals))


class GoalResult(NamedTuple):
    """A goal's outcome in this run. Its script, if it has one, has been replayed."""

    entry: NamedGoal
    outcome: GoalOutcome
    axiom_use: AxiomUse = AxiomUse()
    is_bound: bool = False  # whether the script is to be bound to the goal's name
    is_new: bool = False  # whether this run has searched for it


def read_goals(path: Path) -> list[NamedGoal]:
    """Reads JSON Lines, each with a `goal`. One with no `name` is named by its line's number."""
    content = read_bytes(path, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: larger than the {MAX_BYTES // 2**20} MiB that goals may take")
    entries = []
    for number, value in json_lines(content, path):
        try:
            entries.append(_entry(value, f"line {number}"))
        except ValueError as error:
            raise InputError(f"{path}: line {number}: {error}") from None
    if not entries:
        raise InputError(f"{path}: no goals")
    return entries


def _entry(value: object, default_name: str) -> NamedGoal:
    if not isinstance(value, dict) or not isinstance(value.get("goal"), str):
        raise ValueError('should be an object such as {"name": "MY_LEMMA", "goal": "!n. n <= n"}')
    name = value.get("name", default_name)
    if not isinstance(name, str):
        raise ValueError("its name should be a string")
    return NamedGoal(name, value["goal"])


class GoalBatch:
    """Attempts goals and stores their outcomes, each in a file that is named by the goal's hash.

    One `folder` serves one state of HOL Light and one policy. If `chained`, each proved goal that
    is bound to its name is a lemma for the later ones; otherwise each goal is by itself.
    """

    def __init__(
        self,
        hammer: Hammer,
        budget: HammerBudget,
        folder: Path,
        chained: bool = False,
        memory: int = MEMORY_MB,
    ) -> None:
        self._hammer = hammer
        self._budget = budget
        self._folder = folder
        self._chained = chained
        self._memory = memory
        folder.mkdir(parents=True, exist_ok=True)

    def outcome(self, entry: NamedGoal, chain: LemmaChain | None = None) -> GoalOutcome | None:
        """Returns the stored outcome, or None if the goal is still to try.

        A goal that was left is to try again with more seconds, or with other lemmas.
        """
        try:
            outcome = GoalOutcome(*FORMAT.read(self._path(entry, chain)).header["outcome"])
        except (FileNotFoundError, DamagedFileError):
            return None
        if outcome.script or outcome.values is not None:
            return outcome
        has_same_lemmas = outcome.lemmas == (chain.digest if chain else "")
        return outcome if has_same_lemmas and outcome.budget >= self._budget.seconds else None

    def count_stored(self, entries: Sequence[NamedGoal]) -> int:
        return sum(self._path(entry).exists() for entry in entries)

    def forget(self, entries: Sequence[NamedGoal]) -> None:
        for entry in entries:
            for path in self._folder.glob(f"{self._path(entry).name}*"):
                path.unlink(missing_ok=True)

    def run(self, entries: Sequence[NamedGoal], jobs: int) -> Iterator[GoalResult]:
        """Yields each goal's result, in order. The results do not depend on `jobs`."""
        with branch_of(self._hammer.connect(), self._memory) as branch:
            chain = LemmaChain(self._hammer, branch)
            done = 0
            while done < len(entries):
                for result in self._until_a_lemma(chain, entries[done:], jobs):
                    done += 1
                    yield result

    def _until_a_lemma(
        self, chain: LemmaChain, entries: Sequence[NamedGoal], jobs: int
    ) -> Iterator[GoalResult]:
        """Yields the results of the first goals, up to one that becomes a lemma.

        Other cores work ahead meanwhile. What they found without that lemma is dropped.
        """
        if self.outcome(entries[0], chain):
            entries = entries[:1]  # A replay is too quick to be worth the forks.
        else:
            chain.for_search()  # The forks share its index.
        with map_in_forks(lambda entry: self._result(chain, entry), entries, jobs) as results:
            for entry in entries:
                if not self.outcome(entry, chain):
                    self._warn_of_typos(entry)
                result = next(results)
                script = result.outcome.script
                if result.is_new:
                    FORMAT.write(self._path(entry, chain), {"outcome": result.outcome}, {})
                    _log(result)
                is_bound = bool(script) and chain.take_name(entry.name)
                yield result._replace(is_bound=is_bound)
                if script and is_bound and self._chained:
                    chain.add(entry.name, entry.goal, script)
                    return

    def _warn_of_typos(self, entry: NamedGoal) -> None:
        """This is not left to the search, which may be one that is dropped."""
        with contextlib.suppress(GoalError):
            self._hammer.parse(entry.goal, f"{entry.name}: ")

    def _result(self, chain: LemmaChain, entry: NamedGoal) -> GoalResult:
        """Returns the stored outcome if it still holds, and otherwise searches."""
        stored = self.outcome(entry, chain)
        if stored and not stored.script:
            return GoalResult(entry, stored)
        if stored and stored.script:
            hammer = chain.for_replay()
            with contextlib.suppress(GoalError):
                stated = hammer.parse(entry.goal, label=None)
                axiom_use = hammer.replay(stated, stored.script, Limit.only())
                if axiom_use is not None:
                    return GoalResult(entry, stored, axiom_use)
        return self._searched(chain, entry)

    def _searched(self, chain: LemmaChain, entry: NamedGoal) -> GoalResult:
        hammer = chain.for_search()
        seconds = self._budget.seconds
        try:
            stated = hammer.parse(entry.goal, label=None)
        except GoalError as error:
            outcome = GoalOutcome(0.0, seconds, error=str(error), lemmas=chain.digest)
            return GoalResult(entry, outcome, is_new=True)
        result = hammer.prove(stated, self._budget)
        outcome = GoalOutcome.of(result, seconds)._replace(lemmas=chain.digest)
        return GoalResult(entry, outcome, result.axiom_use, is_new=True)

    def _path(self, entry: NamedGoal, chain: LemmaChain | None = None) -> Path:
        """A goal that repeats a lemma has a file of its own, since its script cites that lemma."""
        name = xxhash.xxh3_128_hexdigest(entry.goal.encode(errors="replace"))
        repeats = chain.goals[entry.goal] if chain else 0
        return self._folder / (f"{name}-{repeats}" if repeats else name)


def _log(result: GoalResult) -> None:
    name, outcome = result.entry.name, result.outcome
    if outcome.script:
        log.info(f"{name}: proved in {outcome.seconds:.1f} s")
    elif not outcome.error:
        log.info(f"{name}: {'not proved' if outcome.values is None else 'false'}")
