"""A policy that knows the recorded proof."""

import numpy as np

from prooftrace.problems.teacher import Teacher


def oracle(state):
    teacher = Teacher(state.problem, state.problem.proof)
    return lambda: (
        50 * np.isin(state.open(), teacher.right_candidates(state, teacher.missing(state)))
    )
