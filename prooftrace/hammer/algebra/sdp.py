"""Solves small semidefinite feasibility problems, by a primal-dual interior-point method."""

import numpy as np

from th2vec.ragged import Array

_MAX_ITERATIONS = 40
_SOLVED = 1e-9  # the residual at which it stops
_ACCEPTED = 1e-5  # the residual that will do, once no more progress is possible
_UNBOUNDED = 1e7  # A dual objective so high shows that there is no solution.
_CENTERING = 0.2
_STEP = 0.9  # of the way to the boundary of the cone


def feasible_point(constraints: Array, values: Array) -> Array | None:
    """Returns a positive semidefinite X with `<constraints[i], X> = values[i]`, or None.

    `constraints` are symmetric, [m, n, n]. The path leads to the solution of the highest rank.
    """
    count, size, _ = constraints.shape
    flat = constraints.reshape(count, -1)
    primal, slack, dual = np.eye(size), np.eye(size), np.zeros(count)
    best, least = None, _ACCEPTED
    for _ in range(_MAX_ITERATIONS):
        residual = values - flat @ primal.ravel()
        if (error := np.abs(residual).max()) < least:
            best, least = primal, error
        if error < _SOLVED or values @ dual > _UNBOUNDED:
            break
        try:
            primal, slack, dual = _newton_step(constraints, residual, primal, slack, dual)
        except np.linalg.LinAlgError:  # The iterates have reached the boundary.
            break
    return best


def _newton_step(
    constraints: Array, residual: Array, primal: Array, slack: Array, dual: Array
) -> tuple[Array, Array, Array]:
    """Takes one step in the direction of Helmberg, Kojima and Monteiro."""
    flat = constraints.reshape(len(constraints), -1)
    inverse = np.linalg.inv(slack)
    dual_residual = -slack - np.tensordot(dual, constraints, 1)
    target = _CENTERING * np.vdot(primal, slack) / len(primal) * inverse - primal
    schur = flat @ (primal @ constraints @ inverse).reshape(flat.shape).T
    wanted = residual - flat @ (target - primal @ dual_residual @ inverse).ravel()
    dual_change = np.linalg.solve(schur, wanted)
    slack_change = dual_residual - np.tensordot(dual_change, constraints, 1)
    primal_change = target - primal @ slack_change @ inverse
    primal_change = (primal_change + primal_change.T) / 2
    dual_step = _step_length(slack, slack_change)
    return (
        primal + _step_length(primal, primal_change) * primal_change,
        slack + dual_step * slack_change,
        dual + dual_step * dual_change,
    )


def _step_length(point: Array, change: Array) -> float:
    """Returns a step of at most 1 that keeps a matrix positive definite."""
    root = np.linalg.inv(np.linalg.cholesky(point))
    lowest = float(np.linalg.eigvalsh(root @ change @ root.T)[0])
    return 1.0 if lowest > -_STEP else -_STEP / lowest
