"""Choosing a meaning for each use of an overloaded symbol."""

from collections.abc import Sequence
from dataclasses import dataclass

from prooftrace.hol.inference import Guess, Unifier
from prooftrace.hol.notation import Alias

MAX_RETRIES = 20_000


@dataclass(eq=False, slots=True)
class Use:
    offset: int
    guess: Guess
    meanings: Sequence[Alias]  # the preferred one first
    chosen: int = -1


class NoMeaningError(ValueError):
    def __init__(self, use: Use, gave_up: bool = False) -> None:
        self.use, self.gave_up = use, gave_up


def choose_meanings(uses: Sequence[Use], unifier: Unifier) -> None:
    """Of all choices that fit, the one that gives earlier uses their more preferred meanings."""
    undecided = []
    for use in uses:
        mark, fitting = unifier.mark(), 0
        while fitting < 2 and _advance(use, unifier):
            unifier.undo(mark)
            fitting += 1
        use.chosen = -1
        if fitting > 1:
            undecided.append(use)
        elif not _advance(use, unifier):
            raise NoMeaningError(use)
    for group in _connected(undecided, unifier):
        _search(group, unifier)


def _advance(use: Use, unifier: Unifier) -> bool:
    """Take the next meaning that fits."""
    while use.chosen + 1 < len(use.meanings):
        use.chosen += 1
        if unifier.unify(use.guess, unifier.instance(use.meanings[use.chosen].type)):
            return True
    return False


def _connected(uses: Sequence[Use], unifier: Unifier) -> list[list[Use]]:
    """Uses that share no unknown type cannot affect each other, so each group is searched alone."""
    groups, tokens = Unifier(), {use: Guess() for use in uses}
    shared: dict[Guess, Guess] = {}
    for use, token in tokens.items():
        for part in unifier.parts(use.guess, set()):
            if part.head is None:
                groups.unify(token, shared.setdefault(part, token))
    members: dict[Guess, list[Use]] = {}
    for use, token in tokens.items():
        members.setdefault(groups.find(token), []).append(use)
    return list(members.values())


def _search(uses: Sequence[Use], unifier: Unifier) -> None:
    marks: list[int] = []  # one for each use that has a meaning now
    furthest = retries = 0
    while len(marks) < len(uses):
        use, mark = uses[len(marks)], unifier.mark()
        furthest = max(furthest, len(marks))
        if _advance(use, unifier):
            marks.append(mark)
            continue
        use.chosen, retries = -1, retries + 1
        if not marks or retries > MAX_RETRIES + len(uses) * len(use.meanings):
            raise NoMeaningError(uses[furthest], gave_up=bool(marks))
        unifier.undo(marks.pop())
