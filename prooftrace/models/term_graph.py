"""Terms and types as a graph of numbered nodes, in which whatever is shared appears once."""

import zlib
from array import array
from collections.abc import Sequence

import numpy as np

from prooftrace.hol.kernel import Theory
from prooftrace.hol.limits import any_depth
from prooftrace.hol.terms import Abs, Bound, Comb, Const, Term, Var
from prooftrace.hol.types import Type, TypeApplication, TypeVariable

_LABELS_PER_KIND = 16
"""Variables' names, type variables' names and bound indexes each share this many labels."""

UNKNOWN, _COMB, _ABS, _MORE_ARGUMENTS = range(4)
_VARIABLE, _TYPE_VARIABLE, _BOUND, FIRST_NAME = range(4, 5 + 3 * _LABELS_PER_KIND, _LABELS_PER_KIND)


def vocabulary_of(theory: Theory) -> list[str]:
    """Returns what each label stands for. Type operators start with a colon."""
    names = [*sorted(theory.constants), *sorted(f":{name}" for name in theory.types)]
    return [f"label {label}" for label in range(FIRST_NAME)] + names


class TermGraph:
    """Numbers terms and types as nodes with a label and up to two children. Node 0 is no child.

        application   function, argument          variable, constant   its type
        abstraction   domain, body                type operator        first argument, the others

    A name that is not in the vocabulary is UNKNOWN, so such a constant is known by its type.
    """

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self._labels = {name: label for label, name in enumerate(vocabulary)}
        self._numbers: dict[Term | Type, int] = {}
        self._nodes = array("q", [UNKNOWN, 0, 0])

    def nodes(self, start: int = 1) -> np.ndarray:
        """Returns label and children from node `start` on: [nodes, 3]. Children come first."""
        return np.array(self._nodes[3 * start :], np.int64).reshape(-1, 3)

    def _number(self, part: Term | Type) -> int:
        number = self._numbers.get(part)
        if number is not None:
            return number
        if type(part) is Comb:
            number = self._add(_COMB, self._number(part.function), self._number(part.argument))
        elif type(part) is Abs:
            number = self._add(_ABS, self._number(part.domain), self._number(part.body))
        elif type(part) is Const:
            label = self._labels.get(part.constant.name, UNKNOWN)
            number = self._add(label, self._number(part.type))
        elif type(part) is Bound:
            number = self._add(
                _BOUND + min(part.index, _LABELS_PER_KIND - 1), self._number(part.type)
            )
        elif type(part) is Var:
            number = self._add(_VARIABLE + _name_bucket(part.name), self._number(part.type))
        elif type(part) is TypeVariable:
            number = self._add(_TYPE_VARIABLE + _name_bucket(part.name))
        else:
            assert type(part) is TypeApplication
            children = [self._number(argument) for argument in part.arguments]
            while len(children) > 2:
                children[-2:] = [self._add(_MORE_ARGUMENTS, *children[-2:])]
            number = self._add(self._labels.get(f":{part.operator.name}", UNKNOWN), *children)
        self._numbers[part] = number
        return number

    number = any_depth(_number)

    def _add(self, label: int, first: int = 0, second: int = 0) -> int:
        self._nodes.extend((label, first, second))
        return len(self._nodes) // 3 - 1


def _name_bucket(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace")) % _LABELS_PER_KIND
