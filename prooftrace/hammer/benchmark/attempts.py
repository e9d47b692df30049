"""Attempts theorems, each in a process of its own, so that no attempt can affect another."""

import contextlib
import gc
import multiprocessing
import signal
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

from prooftrace.hammer.api.proposer import Proposers
from prooftrace.hammer.benchmark.walk import BoundTheorem, Stop
from prooftrace.hammer.learning.networks import Policy
from prooftrace.hammer.prover import Hammer, StatedGoal
from prooftrace.hammer.scripts.quoting import plain_quotation
from prooftrace.hammer.traces.saving import Authored, authored, saved_search
from prooftrace.hammer.workers import HammerBudget
from prooftrace.hol_light.described import binder_names_in, goals_in, statements_of
from prooftrace.hol_light.session import Session
from prooftrace.search.report import Outcome
from utils.errors import InputError

_FORKING = multiprocessing.get_context("fork")


class Contender(NamedTuple):
    """The prover that is measured, and its CPU seconds for each theorem."""

    policy: Policy
    proposers: Proposers
    seconds: float
    reads_proofs: bool = True
    vary: Callable[[Hammer], Hammer] = lambda hammer: hammer  # for an ablation
    searches: Path | None = None  # the folder to save them in

    def attempt(
        self,
        file: str,
        theorem: BoundTheorem,
        connect: Callable[[], Session],
        author: Authored | None = None,
    ) -> Outcome:
        """Searches in the HOL Light that `connect` reaches. A proof that comes late is none."""
        hammer = Hammer.on(connect, self.policy, reads_proofs=self.reads_proofs)
        hammer = self.vary(replace(hammer, proposers=self.proposers))
        statements = hammer.index.statements
        [goal] = goals_in(theorem.statement, statements.theory)
        binder_names = binder_names_in(theorem.statement)
        stated = StatedGoal(goal, plain_quotation(statements.parser, goal.conclusion, binder_names))
        gc.freeze()  # Or the collector would go through the index again and again.
        started = time.monotonic()
        result = hammer.prove(stated, HammerBudget(self.seconds, pruning=False))
        is_proved = result.script is not None and result.seconds <= self.seconds
        seconds = time.monotonic() - started
        if self.searches:
            saved_search(result, problem_name(file, theorem.name), author).write(self.searches)
        return Outcome(
            problem=problem_name(file, theorem.name),
            file=file,
            proved=is_proved,
            script=result.script if is_proved else None,
            steps=len(result.search.edges),
            seconds=seconds,
            cpu_seconds=result.seconds,
            proposer_seconds=result.proposer_seconds,
            timed_out=not is_proved and result.seconds >= self.seconds,
        )


def problem_name(file: str, theorem: str) -> str:
    return f"{file}:{theorem}"


def _authors_proof(stop: Stop, theorem: BoundTheorem) -> Authored | None:
    """Returns the proof that the file has just given. It is saved, and no search reads it."""
    with stop.after.connect_unlimited() as session:
        statements = statements_of(session)
        [goal] = goals_in(theorem.statement, statements.theory)
        return authored(session, statements, goal, [theorem.name.partition("~")[0]])


def _crashed(file: str, theorem: BoundTheorem, error: Exception) -> Outcome:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return Outcome(
        problem=problem_name(file, theorem.name),
        file=file,
        proved=False,
        steps=0,
        seconds=0.0,
        cpu_seconds=0.0,
        error=f"the prover raised {error!r} in {place.name}, at line {place.lineno}",
    )


class _Running(NamedTuple):
    process: BaseProcess
    problem: str
    stop: Stop


class AttemptPool:
    """Runs up to `jobs` attempts at a time, and hands each outcome to `keep` as it comes."""

    def __init__(self, contender: Contender, jobs: int, keep: Callable[[Outcome], None]) -> None:
        self._contender = contender
        self._jobs = jobs
        self._keep = keep
        self._running: dict[Connection, _Running] = {}
        self._starting: Stop | None = None

    def run(self, file: str, stop: Stop, theorems: list[BoundTheorem]) -> None:
        """Starts these attempts, and returns once a core is free. The stop ends after the last."""
        self._starting = stop
        try:
            if theorems:
                stop.before.compact()
            for theorem in theorems:
                self._start(file, stop, theorem)
                self.wait_until(self._jobs - 1)
        finally:
            self._starting = None
            self._end_if_unused(stop)

    def wait_until(self, most: int) -> None:
        """Collects outcomes until at most so many attempts are running."""
        while len(self._running) > most:
            for ready in wait(list(self._running)):
                assert isinstance(ready, Connection)
                self._collect(ready)

    def close(self) -> None:
        for connection in list(self._running):
            self._running[connection].process.kill()
            self._remove(connection)

    def _start(self, file: str, stop: Stop, theorem: BoundTheorem) -> None:
        ours, theirs = _FORKING.Pipe(duplex=False)
        author = _authors_proof(stop, theorem) if self._contender.searches else None

        def attempt() -> None:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it with no traceback.
            answer: Outcome | str
            try:
                answer = self._contender.attempt(file, theorem, stop.before.connect, author)
            except InputError as error:
                answer = str(error)
            except Exception as error:  # Otherwise one theorem would keep any run from ending.
                answer = _crashed(file, theorem, error)
            with contextlib.suppress(BrokenPipeError):
                theirs.send(answer)

        process = _FORKING.Process(target=attempt)
        with theirs:
            process.start()
        self._running[ours] = _Running(process, problem_name(file, theorem.name), stop)

    def _collect(self, connection: Connection) -> None:
        problem = self._running[connection].problem
        try:
            answer = connection.recv()
        except EOFError:
            answer = "the search's process died; the same command resumes"
        self._remove(connection)
        if isinstance(answer, str):
            raise InputError(f"{problem}: {answer}")
        self._keep(answer)

    def _remove(self, connection: Connection) -> None:
        running = self._running.pop(connection)
        connection.close()
        running.process.join()
        self._end_if_unused(running.stop)

    def _end_if_unused(self, stop: Stop) -> None:
        users = [self._starting, *(running.stop for running in self._running.values())]
        if not any(user is stop for user in users):
            stop.ending.close()
