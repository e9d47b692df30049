"""Features of a candidate's lineage: the premises, hints and steps that its own proof uses.

A recorded proof uses every premise and every hint, most of them once. A search that has gone wrong
keeps combining the same few. The two look alike step by step, and differ in their lineages.

The premises and hints together are the *given* items. A step is *idle* if it uses no given item
that one of its parents had not used already. The 20 bits are:

    0-2    the candidate ends a run of more than 0, 1 and 3 idle steps
    3-4    the lineages of its two inputs share anything; share more than two members
    5-6    the first lineage lies within the second; the second within the first
    7      they share a step
    8      an earlier step has used exactly the same given items
    9-12   the lineage has more than 0, 2, 7 and 20 steps
    13-16  it has at least 1, 1.5, 2 and 3 steps for each given item that it uses
    17-19  it uses over half of the given items; all but at most three; all
"""

import functools

from prooftrace.hol.steps import NONE, Step
from prooftrace.problems.forking import forked


class Lineages:
    """Keeps the lineage of each theorem in one proof attempt.

    A lineage is a bit mask, with a bit for each premise, then each hint, then each step.
    """

    def __init__(self, premise_count: int, hint_count: int) -> None:
        self._premise_count = premise_count
        self._given_count = premise_count + hint_count
        self._given_mask = (1 << self._given_count) - 1
        self._lineages: list[int] = []
        self._idle_runs: list[int] = []  # steps since the lineage last gained a given item
        self._seen_given: set[int] = set()

    def fork(self) -> "Lineages":
        return forked(self, "_lineages", "_idle_runs", "_seen_given")

    def add(self, step: Step | None) -> None:
        """Records the next theorem, which `step` derived. For a premise, `step` is None."""
        own = 1 << len(self._lineages)
        if step is None:
            self._lineages.append(own)
            self._idle_runs.append(0)
            return
        _, _, joined, idle = self._joined(step)
        hint_count = self._given_count - self._premise_count
        self._lineages.append(joined | (own << hint_count))
        self._idle_runs.append(idle)
        self._seen_given.add(joined & self._given_mask)

    def describe(self, step: Step) -> int:
        """Returns the 20 bits of the candidate that takes this step."""
        left, right, joined, idle = self._joined(step)
        given = joined & self._given_mask
        shared = left & right
        word = _size_bits(given.bit_count(), joined.bit_count(), self._given_count)
        if idle:
            word |= 1 | (idle > 1) << 1 | (idle > 3) << 2
        if shared or not left:
            word |= (
                (shared > 0) << 3
                | (shared.bit_count() > 2) << 4
                | (shared == left) << 5
                | (shared == right) << 6
                | (shared > self._given_mask) << 7
            )
        if given in self._seen_given:
            word |= 1 << 8
        return word

    def _joined(self, step: Step) -> tuple[int, int, int, int]:
        """Returns the lineages of a step's two inputs, their union, and the result's idle run."""
        _, first, second, hint = step
        left = 0 if first == NONE else self._lineages[first]
        right = 1 << (self._premise_count + hint) if second == NONE else self._lineages[second]
        joined = left | right
        given = joined & self._given_mask
        idle = 0
        if given & left == given:
            idle = self._idle_runs[first] + 1
        if second != NONE and given & right == given and self._idle_runs[second] >= idle:
            idle = self._idle_runs[second] + 1
        return left, right, joined, idle


@functools.lru_cache(maxsize=2**16)
def _size_bits(used: int, size: int, given: int) -> int:
    """Returns bits 9 to 19, for a lineage of `size` members with `used` of the `given` items."""
    steps = size - used
    return (
        (steps > 0) << 9
        | (steps > 2) << 10
        | (steps > 7) << 11
        | (steps > 20) << 12
        | (steps >= used) << 13
        | (2 * steps >= 3 * used) << 14
        | (steps >= 2 * used) << 15
        | (steps >= 3 * used) << 16
        | (2 * used > given) << 17
        | (used + 3 >= given) << 18
        | (used == given) << 19
    )
