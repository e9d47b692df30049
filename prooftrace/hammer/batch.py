"""Proves the goals in a file. Each outcome is stored as it comes, so that a run can resume."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import xxhash

from prooftrace.hammer.prover import AxiomUse, GoalError, Hammer
from prooftrace.hammer.workers import HammerBudget
from prooftrace.hol_light.session import Limit
from utils.config.json_input import json_lines
from utils.errors import DamagedFileError, InputError
from utils.files import read_bytes
from utils.forks import share_out
from utils.log import log
from utils.storage.envelope import Format

FORMAT = Format("outcome of a goal", 1)
MAX_BYTES = 64 * 2**20


class NamedGoal(NamedTuple):
    """One line of a file of goals."""

    name: str
    goal: str


class Outcome(NamedTuple):
    """What is stored of the search for one goal, in this order."""

    seconds: float  # that the search took
    budget: float  # the seconds that it was allowed
    script: str | None = None
    error: str | None = None  # if the goal could not be read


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

    One `folder` serves one state of HOL Light and one policy.
    """

    def __init__(self, hammer: Hammer, budget: HammerBudget, folder: Path) -> None:
        self._hammer = hammer
        self._budget = budget
        self._folder = folder
        self._confirmed: dict[tuple[str, str], AxiomUse] = {}  # by goal and script
        folder.mkdir(parents=True, exist_ok=True)

    def outcome(self, entry: NamedGoal) -> Outcome | None:
        """Returns the stored outcome, or None if the goal is still to try with this budget."""
        try:
            outcome = Outcome(*FORMAT.read(self._path(entry)).header["outcome"])
        except (FileNotFoundError, DamagedFileError):
            return None
        return outcome if outcome.script or outcome.budget >= self._budget.seconds else None

    def confirm(self, entry: NamedGoal) -> AxiomUse | None:
        """Replays a stored script in this HOL Light. If it fails there, it is forgotten.

        It returns what the script rests on, or None if there is no script that works.
        """
        outcome = self.outcome(entry)
        if not outcome or not outcome.script:
            return None
        key = entry.goal, outcome.script
        if key not in self._confirmed:
            axiom_use = None
            with contextlib.suppress(GoalError):
                stated = self._hammer.parse(entry.goal, label=None)
                axiom_use = self._hammer.replay(stated, outcome.script, Limit.only())
            if axiom_use is None:
                self.forget([entry])
                return None
            self._confirmed[key] = axiom_use
        return self._confirmed[key]

    def forget(self, entries: Sequence[NamedGoal]) -> None:
        for entry in entries:
            self._path(entry).unlink(missing_ok=True)

    def run(self, entries: Sequence[NamedGoal], jobs: int) -> Iterator[float]:
        """Attempts the goals in `jobs` forked processes, and yields the share that is done."""
        yield from share_out(self._attempt, entries, jobs)

    def _attempt(self, entry: NamedGoal) -> None:
        if self.outcome(entry):
            return
        budget = self._budget
        try:
            stated = self._hammer.parse(entry.goal, f"{entry.name}: ")
        except GoalError as error:
            outcome = Outcome(seconds=0.0, budget=budget.seconds, error=str(error))
        else:
            result = self._hammer.prove(stated, budget)
            outcome = Outcome(result.seconds, budget.seconds, result.script)
            verdict = f"proved in {result.seconds:.1f} s" if result.script else "not proved"
            log.info(f"{entry.name}: {verdict}")
        FORMAT.write(self._path(entry), {"outcome": outcome}, {})

    def _path(self, entry: NamedGoal) -> Path:
        return self._folder / xxhash.xxh3_128_hexdigest(entry.goal.encode(errors="replace"))
