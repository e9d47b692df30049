"""Families of random formulas. Each makes a pair: a satisfiable one and an unsatisfiable one."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from random import Random

from pysat.card import CardEnc
from pysat.formula import CNFPlus
from pysat.solvers import Minisat22

from sat.formula import Formula
from sat.settings import RecipeSettings

Clauses = list[list[int]]
Pair = tuple[Formula, Formula]

_THRESHOLDS = {3: 4.258, 4: 9.931, 5: 21.117, 6: 43.37, 7: 87.79}
"""Clauses for each variable at which half of the large formulas of a width are satisfiable."""

_SR_GEOMETRIC = 0.4  # the parameter of the geometric part of a clause's width
_SR_NARROW = 0.3  # the probability that the other part is 1, and not 2
_CONFLICTS_PER_CALL = 20_000


def sr(random: Random, recipe: RecipeSettings) -> Pair:
    """Makes a pair of NeuroSAT's SR(n). The two differ in the sign of one literal."""
    variables = random.randint(recipe.min_variables, recipe.max_variables)
    steps = ([_clause(random, variables, sr_width(random))] for _ in itertools.count())
    clauses, [[first, *rest]] = _until_unsatisfiable([], steps)
    # Every solution of the other clauses makes each literal of the last one false.
    return (
        Formula.of(variables, [*clauses, [-first, *rest]]),
        Formula.of(variables, [*clauses, [first, *rest]]),
    )


def sr_width(random: Random) -> int:
    geometric = 1 + int(math.log(1 - random.random(), 1 - _SR_GEOMETRIC))
    return (1 if random.random() < _SR_NARROW else 2) + geometric


def ksat(random: Random, recipe: RecipeSettings) -> Pair:
    """Draws k-SAT formulas of one size at the threshold, and keeps the first with each answer."""
    variables = random.randint(recipe.min_variables, recipe.max_variables)
    found: dict[bool, Formula] = {}
    while len(found) < 2:
        clauses = threshold_clauses(random, variables, recipe.clause_width)
        with Minisat22(bootstrap_with=clauses) as solver:
            found.setdefault(_is_satisfiable(solver), Formula.of(variables, clauses))
    return found[True], found[False]


def threshold_clauses(random: Random, variables: int, width: int) -> Clauses:
    """Draws so many clauses that they are satisfiable about half the time."""
    count = _THRESHOLDS[width] * variables
    if width == 3:  # Crawford and Auton's correction for small formulas.
        count += 58.26 * variables ** (-2 / 3)
    return [_clause(random, variables, width) for _ in range(round(count))]


def colouring(random: Random, recipe: RecipeSettings) -> Pair:
    """Adds edges until the colours are too few. There is a variable for each vertex and colour."""
    vertices, edges = _graph(random, recipe)
    colours = recipe.colours
    variables_of = {v: list(range((v - 1) * colours + 1, v * colours + 1)) for v in vertices}
    at_most_one = [
        [-a, -b] for v in vertices for a, b in itertools.combinations(variables_of[v], 2)
    ]
    steps = (
        [[-a, -b] for a, b in zip(variables_of[u], variables_of[v], strict=True)] for u, v in edges
    )
    return _one_step_apart([*variables_of.values(), *at_most_one], steps)


def clique(random: Random, recipe: RecipeSettings) -> Pair:
    """Removes edges from the complete graph until no clique of the recipe's size is left."""
    vertices, edges = _graph(random, recipe)
    enough = _cardinality_clauses(CardEnc.atleast, vertices, recipe.clique_size)
    return _one_step_apart(enough, ([[-u, -v]] for u, v in edges))


def cover(random: Random, recipe: RecipeSettings) -> Pair:
    """Adds edges until no half of the vertices covers them all."""
    vertices, edges = _graph(random, recipe)
    few = _cardinality_clauses(CardEnc.atmost, vertices, len(vertices) // 2)
    return _one_step_apart(few, ([[u, v]] for u, v in edges))


FAMILIES: dict[str, Callable[[Random, RecipeSettings], Pair]] = {
    family.__name__: family for family in (sr, ksat, colouring, clique, cover)
}


def _clause(random: Random, variables: int, width: int) -> list[int]:
    chosen = random.sample(range(1, variables + 1), min(width, variables))
    return [variable if random.getrandbits(1) else -variable for variable in chosen]


def _graph(random: Random, recipe: RecipeSettings) -> tuple[list[int], list[tuple[int, int]]]:
    """Returns the vertices, and every possible edge in a random order."""
    vertices = list(range(1, random.randint(recipe.min_vertices, recipe.max_vertices) + 1))
    edges = list(itertools.combinations(vertices, 2))
    random.shuffle(edges)
    return vertices, edges


def _cardinality_clauses(
    constraint: Callable[[list[int], int], CNFPlus], literals: list[int], bound: int
) -> Clauses:
    """Encodes a bound on how many literals are true.

    It runs in a thread: in the main one, python-sat would turn Ctrl-C into an error of its own.
    """
    with ThreadPoolExecutor(1) as thread:
        return list(thread.submit(constraint, literals, bound).result().clauses)


def _one_step_apart(start: Clauses, steps: Iterator[Clauses]) -> Pair:
    """Returns the formula before the step that makes it unsatisfiable, and the one after it."""
    clauses, last = _until_unsatisfiable(start, steps)
    variables = max(abs(literal) for clause in clauses + last for literal in clause)
    return Formula.of(variables, clauses), Formula.of(variables, clauses + last)


def _until_unsatisfiable(start: Clauses, steps: Iterable[Clauses]) -> tuple[Clauses, Clauses]:
    """Returns the clauses that can be satisfied together, and the first step that cannot join."""
    clauses = list(start)
    solution: set[int] = set()
    with Minisat22(bootstrap_with=start) as solver:
        for step in steps:
            solver.append_formula(step)
            if any(solution.isdisjoint(clause) for clause in step):
                if not _is_satisfiable(solver):
                    return clauses, step
                solution = set(solver.get_model())
            clauses += step
    raise ValueError("all the steps together are satisfiable")


def _is_satisfiable(solver: Minisat22) -> bool:
    """Solves in a way that Ctrl-C can interrupt. A plain `solve` turns it into its own error.

    With `expect_interrupt` it leaves the signal to Python. python-sat's manual does not promise
    that, so a test checks it.
    """
    answer = None
    while answer is None:  # Python sees a signal only between two calls.
        solver.conf_budget(_CONFLICTS_PER_CALL)
        answer = solver.solve_limited(expect_interrupt=True)
    return bool(answer)
