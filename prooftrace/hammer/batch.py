"""Many goals from a file. Each one's outcome is kept as it comes, so that a run can resume."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import xxhash

from prooftrace.hammer.prover import Budget, GoalError, Prover, Reliance
from prooftrace.hol_light.session import Limit
from utils.config.json_input import json_lines
from utils.errors import DamagedFileError, InputError
from utils.files import read_bytes
from utils.forks import share_out
from utils.log import log
from utils.storage.envelope import Format

FORMAT = Format("outcome of a goal", 1)
MAX_BYTES = 64 * 2**20


class Entry(NamedTuple):
    name: str
    goal: str


class Outcome(NamedTuple):
    seconds: float  # that the search took
    budget: float
    script: str | None = None
    error: str | None = None  # if the goal could not be read


def read_goals(path: Path) -> list[Entry]:
    """A JSON object on each line, with `goal`, and `name` unless the line's number will do."""
    if len(content := read_bytes(path, MAX_BYTES + 1)) > MAX_BYTES:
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


def _entry(value: object, unnamed: str) -> Entry:
    if not isinstance(value, dict) or not isinstance(value.get("goal"), str):
        raise ValueError('should be an object such as {"name": "MY_LEMMA", "goal": "!n. n <= n"}')
    if not isinstance(name := value.get("name", unnamed), str):
        raise ValueError("its name should be a string")
    return Entry(name, value["goal"])


class Batch:
    """`folder` is for one state of HOL Light and one policy. A goal is known by its text."""

    def __init__(self, prover: Prover, budget: Budget, folder: Path) -> None:
        self._prover, self._budget, self._folder = prover, budget, folder
        self._confirmed: dict[tuple[str, str], Reliance] = {}
        folder.mkdir(parents=True, exist_ok=True)

    def outcome(self, entry: Entry) -> Outcome | None:
        """None if it has yet to be attempted, with as much time."""
        try:
            outcome = Outcome(*FORMAT.read(self._path(entry)).header["outcome"])
        except (FileNotFoundError, DamagedFileError):
            return None
        return outcome if outcome.script or outcome.budget >= self._budget.seconds else None

    def confirm(self, entry: Entry) -> Reliance | None:
        """Replays a kept script in this HOL Light. One that fails there is forgotten."""
        if not (outcome := self.outcome(entry)) or not outcome.script:
            return None
        key = entry.goal, outcome.script
        if key not in self._confirmed:
            reliance = None
            with contextlib.suppress(GoalError):
                stated = self._prover.parse(entry.goal, label=None)
                reliance = self._prover.replay(stated, outcome.script, Limit.only())
            if reliance is None:
                self.forget([entry])
                return None
            self._confirmed[key] = reliance
        return self._confirmed[key]

    def forget(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self._path(entry).unlink(missing_ok=True)

    def run(self, entries: Sequence[Entry], jobs: int) -> Iterator[float]:
        """Yields the share that is done."""
        yield from share_out(self._attempt, entries, jobs)

    def _attempt(self, entry: Entry) -> None:
        if self.outcome(entry):
            return
        prover, budget = self._prover, self._budget
        try:
            stated = prover.parse(entry.goal, f"{entry.name}: ")
        except GoalError as error:
            outcome = Outcome(0.0, budget.seconds, error=str(error))
        else:
            result = prover.prove(stated, budget)
            outcome = Outcome(result.seconds, budget.seconds, result.script)
            verdict = f"proved in {result.seconds:.1f} s" if result.script else "not proved"
            log.info(f"{entry.name}: {verdict}")
        FORMAT.write(self._path(entry), {"outcome": outcome}, {})

    def _path(self, entry: Entry) -> Path:
        return self._folder / xxhash.xxh3_128_hexdigest(entry.goal.encode(errors="replace"))
