"""Which few of many lemmas a goal follows from. Z3 says, and HOL Light need not believe it.

MESON is lost among more than a handful of lemmas, where Z3 sifts dozens in a hundredth of a second.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from prooftrace.hammer.lemma import Lemma
from prooftrace.hammer.refutation import Refutation
from prooftrace.hammer.shapes import generalized, spine, type_name
from prooftrace.hammer.smtlib import Encoding, is_encodable
from prooftrace.hammer.solver import Solver
from prooftrace.hammer.steps import Cited
from prooftrace.hammer.typings import typed_for
from prooftrace.hol.terms import Constant, Term, subterms
from prooftrace.hol.types import BOOL
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Limit, Reply

_FEW = 20  # Among so few, Z3 may take more steps of instantiation.
_AFTERWARDS = 1.0  # seconds, for all the questions after the first
_MOST_FACTS = 6  # of arithmetic

# For each type of number, the rule that proves its facts and the kind of step that has it.
_PROCEDURES = {
    "num": ("ARITH_RULE", "arith"),
    "int": ("INT_ARITH", "int_arith"),
    "real": ("REAL_ARITH", "real_arith"),
}
KIND_OF_RULE = dict(_PROCEDURES.values())


class Sifted(NamedTuple):
    """What a goal follows from, beside its assumptions."""

    lemmas: tuple[Lemma, ...]
    needs_arithmetic: bool
    instances: tuple[Cited, ...]  # of lemmas and assumptions; there may have been others
    arithmetic: tuple[Cited, ...] = ()  # the facts of it that Z3 used


class Sifter:
    """One goal at a time. It is ready to finish when its `fileno` can be read."""

    _goal: Goal
    _lemmas: Sequence[Lemma]
    _facts: list[list[Term]]  # each lemma, at its types
    _with_arithmetic: bool
    _replies: list[Reply]

    def __init__(self, encoding: Encoding, constants: Mapping[str, Constant]) -> None:
        self._encoding, self._constants, self._solver = encoding, constants, Solver()

    def begin(
        self, goal: Goal, lemmas: Sequence[Lemma], with_arithmetic: bool, limit: Limit
    ) -> None:
        self._goal, self._lemmas, self._with_arithmetic = goal, lemmas, with_arithmetic
        self._facts = typed_for(goal.terms, [lemma.statement for lemma in lemmas])
        self._solver.begin(self._question(goal.terms, range(len(lemmas))), limit)

    def fileno(self) -> int:
        return self._solver.fileno()

    def finish(self) -> tuple[Reply, Sifted | None]:
        """If the goal follows, Z3 is asked a few more questions. The reply counts them too."""
        self._replies = [first := self._solver.finish()]
        if first.verdict != "done":
            return first, None
        kept = _used(first)
        for number in reversed(kept.copy()):
            if number in kept:
                others = self._question(self._goal.terms, [n for n in kept if n != number])
                if (reply := self._ask(others, min(first.effort / 3, 0.01))).verdict == "done":
                    kept = _used(reply)
        reply = self._ask(self._question(self._goal.terms, kept, "proof"), 0.01 + first.effort)
        refutation = Refutation(b"".join(reply.fields), self._encoding, self._constants)
        sifted = Sifted(
            tuple(self._lemmas[n] for n in kept),
            self._with_arithmetic,
            self._instances(kept, refutation),
            tuple(self._arithmetic(refutation)),
        )
        effort = sum(each.effort for each in self._replies)
        seconds = sum(each.seconds for each in self._replies)
        return first._replace(effort=effort, seconds=seconds), sifted

    def _ask(self, question: str, effort: float) -> Reply:
        if (left := _AFTERWARDS - sum(each.seconds for each in self._replies[1:])) <= 0:
            return Reply("stopped", [], 0.0, 0.0)
        self._solver.begin(question, Limit(effort, left))
        self._replies.append(self._solver.finish())
        return self._replies[-1]

    def _arithmetic(self, refutation: Refutation) -> Iterator[Cited]:
        facts = list(dict.fromkeys(refutation.arithmetic())) if self._with_arithmetic else []
        for fact in filter(is_encodable, facts) if len(facts) <= _MOST_FACTS else ():
            # Each procedure compares numbers of its own type only.
            relations = [spine(part)[1] for part in subterms(fact) if part.type is BOOL]
            types = {type_name(each.type) for parts in relations for each in parts} - {"bool"}
            if len(types) == 1 and self._ask(self._question([fact], []), 0.005).verdict == "done":
                rule, _ = _PROCEDURES[types.pop()]
                yield Cited(rule, term=fact)

    def _question(
        self, goal: Sequence[Term], numbers: Sequence[int], wanted: str = "unsat-core"
    ) -> str:
        """Whether the first term follows from the others, and the lemmas with these numbers."""
        formula = self._encoding.formula
        claim, *assumed = map(formula, goal)
        facts = [(n, formula(fact, True)) for n in numbers for fact in self._facts[n]]
        formulas = [claim, *assumed, *(fact for _, fact in facts)]
        options = {  # Each is always set, since they outlast a reset.
            "produce-unsat-cores": True,
            "produce-proofs": wanted == "proof",
            "smt.mbqi": not self._with_arithmetic,
            "smt.qi.eager_threshold": 2 if len(self._lemmas) > _FEW else 4,
        }
        commands = [f"(set-option :{name} {str(value).lower()})" for name, value in options.items()]
        commands += ["(push)"]  # Z3 then starts on it at once, with no tactic of its own.
        commands += [command for each in formulas for command in each.preamble]
        if self._with_arithmetic:
            commands += [command for each in formulas for command in each.arithmetic]
        commands += [f"(assert (not {claim.text}))", *(f"(assert {each.text})" for each in assumed)]
        commands += [f"(declare-const l{n} Bool)" for n in numbers]
        commands += [f"(assert (=> l{n} {fact.text}))" for n, fact in facts]
        commands += [f"(check-sat-assuming ({' '.join(f'l{n}' for n in numbers)}))(get-{wanted})"]
        return "".join(dict.fromkeys(commands))

    def _instances(self, numbers: Sequence[int], refutation: Refutation) -> tuple[Cited, ...]:
        cited = {fact: self._lemmas[n].cited for n in numbers for fact in self._facts[n]}
        cited |= {each: Cited("ASSUME", term=each) for each in self._goal.assumptions}
        instances = (
            cited[formula]._replace(arguments=values)
            for formula, values in refutation.instances()
            if formula in cited and len(values) == len(generalized(formula)[0])
        )
        return tuple(dict.fromkeys(instances))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._solver.close()


def _used(reply: Reply) -> list[int]:
    return sorted(map(int, re.findall(rb"l(\d+)", reply.fields[0])))
