"""Runs CaDiCaL. A time limit needs a child process, since python-sat cannot interrupt it."""

import multiprocessing
import signal
from multiprocessing.connection import Connection
from typing import NamedTuple

import numpy as np
from pysat.solvers import Cadical195

from sat.formula import Array, Formula
from utils.signals import STOP_SIGNALS

_MIN_ALARM = 1e-6  # seconds; 0 would turn the alarm off
_MAX_ALARM = 1e8  # An alarm cannot be set for much longer.


class Decision(NamedTuple):
    """CaDiCaL's answer, and how many conflicts it took."""

    assignment: Array | None  # None if the formula is unsatisfiable
    conflicts: int


class UndecidedError(Exception):
    """CaDiCaL ended without an answer. The message says why."""


def decide(formula: Formula) -> Decision:
    """Runs CaDiCaL in this process, however long it takes."""
    with Cadical195() as solver:
        for clause in formula.clauses():
            solver.add_clause(clause)
        assignment = None
        if solver.solve():
            model = np.array(solver.get_model(), int)
            assignment = np.ones(formula.variables, bool)
            assignment[-model[model < 0] - 1] = False
        return Decision(assignment, solver.accum_stats()["conflicts"])


def decide_within(seconds: float, formula: Formula) -> Decision:
    """Runs CaDiCaL in a child process, and raises UndecidedError if it gives no answer in time.

    The child sets its own alarm, so it keeps to the limit even if this process is killed.
    """

    def run(pipe: Connection) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, min(max(seconds, _MIN_ALARM), _MAX_ALARM))
        pipe.send(decide(formula))

    reader, writer = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=run, args=[writer])
    child.start()
    try:
        writer.close()
        decision: Decision = reader.recv()
    except (EOFError, OSError):
        child.join()
        if child.exitcode == -signal.SIGALRM:
            raise UndecidedError("CaDiCaL reached the time limit") from None
        raise UndecidedError(f"CaDiCaL ended with code {child.exitcode}; out of memory?") from None
    finally:
        child.kill()
        child.join()
        reader.close()
    return decision
