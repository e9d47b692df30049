"""Chooses a meaning for each use of an overloaded symbol."""

from collections.abc import Sequence
from dataclasses import dataclass

from prooftrace.hol.inference import Pretype, Unifier
from prooftrace.hol.notation import Alias

MAX_RETRIES = 20_000
"""About how often the search may backtrack in one group of uses that share types."""
_UNCHOSEN = -1


@dataclass(eq=False, slots=True)
class SymbolUse:
    """One occurrence of a symbol. `chosen` is the index of the meaning that it has now."""

    offset: int
    pretype: Pretype
    meanings: Sequence[Alias]  # the preferred one first
    chosen: int = _UNCHOSEN


class NoMeaningError(ValueError):
    """No meaning fits this use, or the search `gave_up` before it had tried all choices."""

    def __init__(self, use: SymbolUse, gave_up: bool = False) -> None:
        self.use = use
        self.gave_up = gave_up


def choose_meanings(uses: Sequence[SymbolUse], unifier: Unifier) -> None:
    """Make the well-typed choice that gives earlier uses their more preferred meanings."""
    undecided = []
    for use in uses:
        mark = unifier.mark()
        fitting = 0
        while fitting < 2 and _advance(use, unifier):
            unifier.undo(mark)
            fitting += 1
        use.chosen = _UNCHOSEN
        if fitting > 1:
            undecided.append(use)
        elif not _advance(use, unifier):
            raise NoMeaningError(use)
    for group in _connected(undecided, unifier):
        _search(group, unifier)


def _advance(use: SymbolUse, unifier: Unifier) -> bool:
    """Take the next meaning that fits, and return whether there was one."""
    while use.chosen + 1 < len(use.meanings):
        use.chosen += 1
        if unifier.unify(use.pretype, unifier.instance(use.meanings[use.chosen].type)):
            return True
    return False


def _connected(uses: Sequence[SymbolUse], unifier: Unifier) -> list[list[SymbolUse]]:
    """Group the uses that share an unknown type. No group can affect another's choices."""
    groups = Unifier()  # Serves as a union-find structure, with one node for each use.
    nodes = {use: Pretype() for use in uses}
    first_with: dict[Pretype, Pretype] = {}  # for each unknown, the node of its first use
    for use, node in nodes.items():
        for part in unifier.parts(use.pretype, set()):
            if part.head is None:
                groups.unify(node, first_with.setdefault(part, node))
    members: dict[Pretype, list[SymbolUse]] = {}
    for use, node in nodes.items():
        members.setdefault(groups.find(node), []).append(use)
    return list(members.values())


def _search(uses: Sequence[SymbolUse], unifier: Unifier) -> None:
    """Choose meanings from left to right, and backtrack where a use has none."""
    marks: list[int] = []  # one for each use that has a meaning now
    furthest = retries = 0
    while len(marks) < len(uses):
        use = uses[len(marks)]
        mark = unifier.mark()
        furthest = max(furthest, len(marks))
        if _advance(use, unifier):
            marks.append(mark)
            continue
        use.chosen = _UNCHOSEN
        retries += 1
        if not marks or retries > MAX_RETRIES + len(uses) * len(use.meanings):
            raise NoMeaningError(uses[furthest], gave_up=bool(marks))
        unifier.undo(marks.pop())
