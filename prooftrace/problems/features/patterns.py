"""Rows for the terms of one proof attempt, and for their patterns."""

from collections.abc import Iterable

from prooftrace.hol.limits import any_depth
from prooftrace.hol.terms import Abs, Bound, Comb, Const, Term, Var

_CONNECTIVES = ("=", "/\\", "\\/", "==>", "~", "!", "?", "?!", "T", "F", "COND", "@")
_HEADS = {name: head for head, name in enumerate(_CONNECTIVES, 3)}
_VARIABLE, _OTHER_CONSTANT, _ARGUMENT, _BINDER = 1, 2, 16, 128

Entry = tuple[int, int, tuple[Var | int, ...], int, int]
"""A term's row, its pattern's row, its variables in order (bound ones by index), head, sketch."""


def mixed(first: int, second: int) -> int:
    """A small hash that is the same in every process."""
    return (first * 40_503 + second + 1) % 65_521


class Patterns:
    """Terms have one pattern if renaming the variables, free or bound, makes them equal.

    So `x + y` has the pattern of the body of `\\a. a + b`, and `x + x` has not.

    A head is a term's outermost connective and its number of arguments. A sketch is a hash of that
    and of the arguments' heads. Neither knows any constant but the connectives.

    The novelty of a row counts its nodes that are in no `given` term. Row 0 stands for no term.
    """

    def __init__(self, given: Iterable[Term] = ()) -> None:
        self.novelty = bytearray(1)
        self._entries: dict[Term, Entry] = {}
        self._patterns: dict[object, int] = {}
        for term in given:
            self.entry(term)
        self.novelty = bytearray(len(self.novelty))

    def entry(self, term: Term) -> Entry:
        return self._entries.get(term) or self._add_any(term)

    def inside(self, terms: Iterable[Term]) -> set[int]:
        """The rows of all subterms, and of their patterns."""
        rows: set[int] = set()
        stack = list(terms)
        while stack:
            term = stack.pop()
            entry = self._entries.get(term) or self._add_any(term)
            if entry[0] not in rows:
                rows.update(entry[:2])
                if type(term) is Comb:
                    stack += (term.function, term.argument)
                elif type(term) is Abs:
                    stack.append(term.body)
        return rows

    def _add(self, term: Term) -> Entry:
        entries, novelty = self._entries, self.novelty
        key: object
        if type(term) is Comb:
            function = entries.get(term.function) or self._add(term.function)
            argument = entries.get(term.argument) or self._add(term.argument)
            variables, later = function[2], argument[2]
            if variables and later:
                variables = tuple(dict.fromkeys(variables + later))
                key = function[1], argument[1], *map(variables.index, later)
            else:
                variables, key = variables or later, (function[1], argument[1])
            head, sketch = function[3] + _ARGUMENT, mixed(function[4], argument[3])
        elif type(term) is Abs:
            function, argument = _NOTHING, entries.get(term.body) or self._add(term.body)
            inner = argument[2]
            key = term.domain, argument[1], inner.index(0) if 0 in inner else None
            variables = tuple([v - 1 if type(v) is int else v for v in inner if v != 0])
            head = sketch = _BINDER + argument[3] % _BINDER
        else:
            function = argument = _NOTHING
            if type(term) is Const:
                key, variables, head = term, (), _HEADS.get(term.constant.name, _OTHER_CONSTANT)
            else:
                assert isinstance(term, Var | Bound)
                key, head = term.type, _VARIABLE
                variables = (term.index if isinstance(term, Bound) else term,)
            sketch = head
        pattern = self._patterns.get(key)
        if pattern is None:
            pattern = self._patterns[key] = len(novelty)
            novelty.append(_ONE_MORE[novelty[function[1]] + novelty[argument[1]]])
        entry = entries[term] = len(novelty), pattern, variables, head, sketch
        novelty.append(_ONE_MORE[novelty[function[0]] + novelty[argument[0]]])
        return entry

    _add_any = any_depth(_add)


_NOTHING: Entry = (0, 0, (), 0, 0)
_ONE_MORE = bytes(min(count + 1, 255) for count in range(511))
