"""What each theorem's own proof is made of.

A recorded proof uses every premise and every hint, most of them once. A search that has strayed
keeps combining the same few. The two look alike step by step, and differ in their lineages.
"""

import functools

from prooftrace.hol.steps import NONE, Step
from prooftrace.problems.forking import forked


class Lineages:
    """A lineage is a set of bits: one for each premise, then each hint, then each step."""

    def __init__(self, premise_count: int, hint_count: int) -> None:
        self._premise_count, self._given = premise_count, premise_count + hint_count
        self._given_bits = (1 << self._given) - 1
        self._sets: list[int] = []
        self._idle: list[int] = []  # steps since the lineage last took in a premise or a hint
        self._seen: set[int] = set()

    def fork(self) -> "Lineages":
        return forked(self, "_sets", "_idle", "_seen")

    def add(self, step: Step | None) -> None:
        """The next theorem. A premise has no step."""
        own = 1 << len(self._sets)
        if step is None:
            self._sets.append(own)
            self._idle.append(0)
            return
        _, _, joined, idle = self._joined(step)
        self._sets.append(joined | own << self._given - self._premise_count)
        self._idle.append(idle)
        self._seen.add(joined & self._given_bits)

    def describe(self, step: Step) -> int:
        """20 bits."""
        left, right, joined, idle = self._joined(step)
        given, shared = joined & self._given_bits, left & right
        word = _of_counts(given.bit_count(), joined.bit_count(), self._given)
        if idle:
            word |= 1 | (idle > 1) << 1 | (idle > 3) << 2
        if shared or not left:
            word |= (
                (shared > 0) << 3
                | (shared.bit_count() > 2) << 4
                | (shared == left) << 5
                | (shared == right) << 6
                | (shared > self._given_bits) << 7
            )
        return word | 1 << 8 if given in self._seen else word

    def _joined(self, step: Step) -> tuple[int, int, int, int]:
        """The lineages of a step's two inputs, their union, and the result's idle count."""
        _, first, second, hint = step
        left = 0 if first == NONE else self._sets[first]
        right = 1 << self._premise_count + hint if second == NONE else self._sets[second]
        joined = left | right
        given, idle = joined & self._given_bits, 0
        if given & left == given:
            idle = self._idle[first] + 1
        if second != NONE and given & right == given and self._idle[second] >= idle:
            idle = self._idle[second] + 1
        return left, right, joined, idle


@functools.lru_cache(maxsize=2**16)
def _of_counts(used: int, size: int, given: int) -> int:
    """Bits 9 to 19, for a lineage of `size` members that has `used` of the premises and hints."""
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
