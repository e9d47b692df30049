"""Groups the terms of one proof attempt by pattern: equality up to a renaming of variables."""

from collections.abc import Iterable
from dataclasses import dataclass

from prooftrace.hol.limits import any_depth
from prooftrace.hol.terms import Abs, Bound, Comb, Const, Term, Var

# The codes that a head is made of.
_VARIABLE = 1
_OTHER_CONSTANT = 2
_CONNECTIVES = ("=", "/\\", "\\/", "==>", "~", "!", "?", "?!", "T", "F", "COND", "@")
_HEADS = {name: head for head, name in enumerate(_CONNECTIVES, 3)}
_ARGUMENT = 16  # added for each argument
_BINDER = 128

_ONE_MORE = bytes(min(count + 1, 255) for count in range(511))
"""Maps the sum of two bytes to its successor, capped at 255."""


@dataclass(slots=True)
class TermInfo:
    """What `Patterns` knows of one term. Heads and sketches name no constant but connectives."""

    row: int
    pattern: int  # the row of its pattern
    variables: tuple[Var | int, ...]  # in order of first occurrence; bound ones by index
    head: int  # a code for its outermost connective and its number of arguments
    sketch: int  # a hash of its head and of its arguments' heads


_NO_TERM = TermInfo(row=0, pattern=0, variables=(), head=0, sketch=0)


def mix_hash(first: int, second: int) -> int:
    """Returns a small hash of two integers, which is the same in every process."""
    return (first * 40_503 + second + 1) % 65_521


class Patterns:
    """Gives a row number to each term and to each pattern. Row 0 stands for no term.

    Two terms have one pattern if renaming the variables, free or bound, makes them equal. So
    `x + y` has the pattern of the body of `\\a. a + b`, and `x + x` has not.

    `novelty[row]` counts the nodes of that term or pattern that are in no `given` term.
    """

    def __init__(self, given: Iterable[Term] = ()) -> None:
        self.novelty = bytearray(1)
        self._entries: dict[Term, TermInfo] = {}
        self._patterns: dict[object, int] = {}
        for term in given:
            self.entry(term)
        self.novelty = bytearray(len(self.novelty))

    def entry(self, term: Term) -> TermInfo:
        return self._entries.get(term) or self._add_any(term)

    def inside(self, terms: Iterable[Term]) -> set[int]:
        """Returns the rows of all subterms, and of their patterns."""
        rows: set[int] = set()
        stack = list(terms)
        while stack:
            term = stack.pop()
            entry = self._entries.get(term) or self._add_any(term)
            if entry.row not in rows:
                rows.add(entry.row)
                rows.add(entry.pattern)
                if type(term) is Comb:
                    stack += (term.function, term.argument)
                elif type(term) is Abs:
                    stack.append(term.body)
        return rows

    def _add(self, term: Term) -> TermInfo:
        entries = self._entries
        novelty = self.novelty
        first = second = _NO_TERM  # the children
        key: object  # equal for two terms just if they have one pattern
        if type(term) is Comb:
            first = entries.get(term.function) or self._add(term.function)
            second = entries.get(term.argument) or self._add(term.argument)
            if first.variables and second.variables:
                # The key also says which variables the argument shares with the function.
                variables = tuple(dict.fromkeys(first.variables + second.variables))
                key = first.pattern, second.pattern, *map(variables.index, second.variables)
            else:
                variables = first.variables or second.variables
                key = first.pattern, second.pattern
            head = first.head + _ARGUMENT
            sketch = mix_hash(first.sketch, second.head)
        elif type(term) is Abs:
            second = entries.get(term.body) or self._add(term.body)
            inner = second.variables
            key = term.domain, second.pattern, inner.index(0) if 0 in inner else None
            variables = tuple([v - 1 if type(v) is int else v for v in inner if v != 0])
            head = sketch = _BINDER + second.head % _BINDER
        elif type(term) is Const:
            key = term
            variables = ()
            head = sketch = _HEADS.get(term.constant.name, _OTHER_CONSTANT)
        else:
            assert isinstance(term, Var | Bound)
            key = term.type
            variables = (term.index if isinstance(term, Bound) else term,)
            head = sketch = _VARIABLE
        pattern = self._patterns.get(key)
        if pattern is None:
            pattern = self._patterns[key] = len(novelty)
            novelty.append(_ONE_MORE[novelty[first.pattern] + novelty[second.pattern]])
        entry = entries[term] = TermInfo(len(novelty), pattern, variables, head, sketch)
        novelty.append(_ONE_MORE[novelty[first.row] + novelty[second.row]])
        return entry

    _add_any = any_depth(_add)
