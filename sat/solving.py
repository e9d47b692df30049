"""Solves one formula: by the network if it finds an assignment, and otherwise by CaDiCaL."""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from sat.cadical import UndecidedError, decide_within
from sat.formula import Array, Formula, NetworkAttempt, signed

SATISFIABLE = "SATISFIABLE"
UNSATISFIABLE = "UNSATISFIABLE"
UNKNOWN = "UNKNOWN"
EXIT_CODES = {SATISFIABLE: 10, UNSATISFIABLE: 20, UNKNOWN: 0}
MAX_UNUSED = 10**6

_LITERALS_PER_LINE = 10

Network = Callable[[Formula, float], NetworkAttempt]
"""Tries a formula that has no unused variable, until a time of `time.monotonic`."""


class SatAnswer(NamedTuple):
    """A formula's status, comments on how it was found, and a checked assignment if it has one."""

    status: str
    remarks: list[str]
    literals: Array | None = None  # those that are true, of the variables that occur


def solve(
    formula: Formula, seconds: float, network: Network | None, neural_only: bool = False
) -> SatAnswer:
    """Gives the network half of the time, or all if it is alone. Every assignment is checked."""
    started = time.monotonic()
    remarks = []
    compact, names = formula.compact()
    if network:
        guess, _, rounds = network(compact, started + (seconds if neural_only else seconds / 2))
        if compact.is_satisfied_by(guess):
            remarks.append(f"answered by the network, in round {rounds}")
            return SatAnswer(SATISFIABLE, remarks, signed(names, guess))
        remarks.append(f"the network found no assignment by round {rounds}")
    if neural_only:
        return SatAnswer(UNKNOWN, remarks)
    try:
        assignment, conflicts = decide_within(started + seconds - time.monotonic(), compact)
    except UndecidedError as error:
        return SatAnswer(UNKNOWN, [*remarks, str(error)])
    if assignment is not None and not compact.is_satisfied_by(assignment):
        return SatAnswer(UNKNOWN, [*remarks, "CaDiCaL's assignment failed the check"])
    remarks.append(f"answered by CaDiCaL; conflicts: {conflicts}")
    if assignment is None:
        return SatAnswer(UNSATISFIABLE, remarks)
    return SatAnswer(SATISFIABLE, remarks, signed(names, assignment))


def competition_lines(answer: SatAnswer, variables: int) -> Iterator[str]:
    """Yields the answer in the SAT competition's format.

    Unused variables are false. If there are too many they are left out, as the competition allows.
    """
    yield from (f"c {remark}" for remark in answer.remarks)
    if answer.literals is None:
        yield f"s {answer.status}"
        return
    literals = answer.literals.tolist()
    unused = variables - len(literals)
    if unused > MAX_UNUSED:
        yield f"c {unused} variables are in no clause, may have either value, and are left out"
    else:
        true = set(literals)
        literals = [name if name in true else -name for name in range(1, variables + 1)]
    yield f"s {answer.status}"
    words = map(str, [*literals, 0])
    while line := " ".join(itertools.islice(words, _LITERALS_PER_LINE)):
        yield f"v {line}"
