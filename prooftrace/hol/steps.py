"""Inferences as data, so that a proof can be stored, searched for and replayed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple, TypeVar

from prooftrace.hol import kernel
from prooftrace.hol.kernel import Theorem
from prooftrace.hol.limits import LogicError
from prooftrace.hol.terms import Term, Var
from prooftrace.hol.types import Type, TypeApplication, TypeVariable

NONE = -1
"""Stands in a Step for a parent or an operand that its rule does not take."""

Key = TypeVar("Key")
Value = TypeVar("Value")


class Rule(IntEnum):
    """HOL Light's ten primitive rules. Their numbers are stored in files."""

    REFL = 0
    TRANS = 1
    MK_COMB = 2
    ABS = 3
    BETA = 4
    ASSUME = 5
    EQ_MP = 6
    DEDUCT_ANTISYM_RULE = 7
    INST = 8
    INST_TYPE = 9


class _Replacements(dict[Key, Value]):
    """A mapping that is never changed, and so can be a key itself."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


class Substitution(_Replacements[Var, Term]):
    """The terms by which INST replaces variables."""


class TypeSubstitution(_Replacements[TypeVariable, Type]):
    """The types by which INST_TYPE replaces type variables."""


def effective(pairs: Iterable[tuple[Key, Value]]) -> list[tuple[Key, Value]]:
    """Keep each variable's first pair, if it changes anything, as HOL Light's INST does.

    HOL Light passes over a pair that would replace a type other than a variable.
    """
    first: dict[Key, Value] = {}
    for old, new in pairs:
        if not isinstance(old, TypeApplication):
            first.setdefault(old, new)
    return [(old, new) for old, new in first.items() if new is not old]


Operand = Term | Substitution | TypeSubstitution
"""What a rule takes besides theorems."""


class Step(NamedTuple):
    """A rule, the positions of the theorems that it takes, and the position of its operand."""

    rule: int
    left: int = NONE
    right: int = NONE
    operand: int = NONE

    @property
    def parents(self) -> list[int]:
        """The positions of the theorems that the step takes."""
        return [parent for parent in (self.left, self.right) if parent != NONE]

    def renumbered(self, positions: Mapping[int, int], operand: int) -> "Step":
        left, right = (NONE if old == NONE else positions[old] for old in (self.left, self.right))
        return Step(self.rule, left, right, operand)


_OF_A_TERM = {Rule.REFL: kernel.refl, Rule.BETA: kernel.beta, Rule.ASSUME: kernel.assume}
_OF_TWO_THEOREMS = {
    Rule.TRANS: kernel.trans,
    Rule.MK_COMB: kernel.comb,
    Rule.EQ_MP: kernel.eq_mp,
    Rule.DEDUCT_ANTISYM_RULE: kernel.deduct_antisym,
}
_RULES = {int(rule): rule for rule in Rule}


def infer(step: Step, theorems: Sequence[Theorem], operand: Operand | None) -> Theorem:
    """InfixChain one step through the kernel. Its parents are positions in `theorems`."""
    number, left, right, _ = step
    rule = _RULES.get(number)
    if rule is None:
        raise LogicError(f"there is no rule {number}")
    if not (NONE <= left < len(theorems) and NONE <= right < len(theorems)):
        raise LogicError(f"{rule.name} refers to a theorem that comes later, or to none")
    if right != NONE:
        if left != NONE and operand is None and rule in _OF_TWO_THEOREMS:
            return _OF_TWO_THEOREMS[rule](theorems[left], theorems[right])
    elif left == NONE:
        if isinstance(operand, Term) and rule in _OF_A_TERM:
            return _OF_A_TERM[rule](operand)
    elif type(operand) is Substitution and rule is Rule.INST:
        return kernel.inst(operand, theorems[left])
    elif type(operand) is TypeSubstitution and rule is Rule.INST_TYPE:
        return kernel.inst_type(operand, theorems[left])
    elif isinstance(operand, Term) and rule is Rule.ABS:
        return kernel.abstract(operand, theorems[left])
    raise LogicError(f"{rule.name} is given the wrong kinds of argument")


def derive(
    premises: Sequence[Theorem], operands: Sequence[Operand], steps: Iterable[Step]
) -> Iterator[Theorem]:
    """Yield the theorem of each step. Positions count the premises first, then the steps."""
    theorems = list(premises)
    for step in steps:
        if not NONE <= step.operand < len(operands):
            raise LogicError(f"a step refers to operand {step.operand} of {len(operands)}")
        operand = None if step.operand == NONE else operands[step.operand]
        theorems.append(infer(step, theorems, operand))
        yield theorems[-1]


def pruned(steps: Sequence[Step], premise_count: int) -> list[Step]:
    """Return only the steps that the last one depends on, renumbered."""
    needed = {premise_count + len(steps) - 1}
    for position in reversed(range(premise_count, premise_count + len(steps))):
        if position in needed:
            needed.update(steps[position - premise_count].parents)
    positions = {position: position for position in range(premise_count)}
    kept: list[Step] = []
    for position, step in enumerate(steps, premise_count):
        if position in needed:
            positions[position] = premise_count + len(kept)
            kept.append(step.renumbered(positions, step.operand))
    return kept
