"""Assigns problems to the train, validation and test splits."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

import xxhash

from prooftrace.hol.kernel import Sequent
from prooftrace.hol.limits import any_depth
from prooftrace.hol.terms import Abs, Bound, Comb, Const, Term


def theorem_of(problem_name: str) -> str:
    """Returns a problem's theorem: `ADD_SYM` for `ADD_SYM/2`, and for `ADD_SYM~1/2`."""
    return problem_name.rpartition("/")[0].partition("~")[0]


def split_of(problem_name: str, test_filter: Sequence[str] = ()) -> str:
    """Splits 80/10/10 by a hash of the theorem's name, so one proof's pieces stay together."""
    theorem = theorem_of(problem_name)
    if any(fnmatchcase(theorem, pattern) for pattern in test_filter):
        return "test"
    bucket = xxhash.xxh64_intdigest(theorem.encode()) % 10
    return {8: "validation", 9: "test"}.get(bucket, "train")


def without_repeats(splits: Mapping[str, str], outlines: Mapping[str, str]) -> dict[str, str]:
    """Leaves out of validation and test each problem whose goal has a training goal's outline."""
    trained = {outlines[name] for name, split in splits.items() if split == "train"}
    return {
        name: split
        for name, split in splits.items()
        if split == "train" or outlines[name] not in trained
    }


class Outlines:
    """Computes a sequent's outline: a hash that ignores types and which free variable is which.

    Sequents that are equal up to renaming have one outline. So do a few others, which errs on
    the side of a clean test split.
    """

    def __init__(self) -> None:
        self._known: dict[Term, bytes] = {}

    @any_depth
    def of(self, sequent: Sequent) -> str:
        hypotheses = sorted([self._term(term) for term in sequent[0]])
        return xxhash.xxh64_hexdigest(b"".join([self._term(sequent[1]), *hypotheses]))

    def _term(self, term: Term) -> bytes:
        if term not in self._known:
            match term:
                case Comb():
                    text = b"(" + self._term(term.function) + self._term(term.argument)
                case Abs():
                    text = b"\\" + self._term(term.body)
                case Const():
                    text = b"c" + term.constant.name.encode(errors="replace")
                case Bound():
                    text = b"#%d" % term.index
                case _:
                    text = b"v"
            self._known[term] = xxhash.xxh64_digest(text)
        return self._known[term]
