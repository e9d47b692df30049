"""Unsat-core premise selection: Z3 finds the few lemmas, among many, that a subgoal follows from.

MESON is lost among more than a handful of lemmas, whereas Z3 handles dozens in a hundredth of a
second. Z3 is not trusted: HOL Light has to prove the subgoal again from those lemmas.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from prooftrace.hammer.lemmas.lemma import Lemma
from prooftrace.hammer.shapes import generalized, is_encodable, spine, type_name
from prooftrace.hammer.smt.monomorphization import monomorphize
from prooftrace.hammer.smt.refutation import Refutation
from prooftrace.hammer.smt.smtlib import Encoding
from prooftrace.hammer.smt.solver import Z3Process
from prooftrace.hammer.tactics import Citation
from prooftrace.hol.substitution import mk_abs
from prooftrace.hol.terms import Constant, Term, free_variables, mk_comb, mk_const, subterms
from prooftrace.hol.types import BOOL, mk_fun
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Limit, Reply

_FEW_LEMMAS = 20  # Among so few, Z3 may take more rounds of instantiation.
_FOLLOW_UP_SECONDS = 1.0  # for all the questions after the first
_FOLLOW_UP_EFFORT = 0.01  # the most for a smaller core, and the margin for the proof
_FACT_EFFORT = 0.005  # for checking one fact of arithmetic
_MAX_FACTS = 6  # If a proof has more facts of arithmetic, none is kept.

# For each type of number, the rule that proves its facts and the kind of tactic that has it.
_PROCEDURES = {
    "num": ("ARITH_RULE", "arith"),
    "int": ("INT_ARITH", "int_arith"),
    "real": ("REAL_ARITH", "real_arith"),
}
KIND_OF_RULE = dict(_PROCEDURES.values())


class UnsatCore(NamedTuple):
    """What Z3 derived a subgoal from, beside the subgoal's own assumptions."""

    lemmas: tuple[Lemma, ...]
    needs_arithmetic: bool
    instances: tuple[Citation, ...]  # of lemmas and assumptions; Z3 may have used others too
    arithmetic: tuple[Citation, ...] = ()  # the facts of arithmetic that it used


class PremiseSelector:
    """Asks Z3 about one subgoal at a time. Call `begin`, and `finish` once `fileno` is readable."""

    # `begin` sets these.
    _goal: Goal
    _lemmas: Sequence[Lemma]
    _facts: list[list[Term]]  # each lemma's type instances
    _with_arithmetic: bool
    _replies: list[Reply]

    def __init__(self, encoding: Encoding, constants: Mapping[str, Constant]) -> None:
        self._encoding = encoding
        self._constants = constants
        self._closed = functools.cache(self._generalized)
        self.z3 = Z3Process()

    def begin(
        self, goal: Goal, lemmas: Sequence[Lemma], with_arithmetic: bool, limit: Limit
    ) -> None:
        self._goal = goal
        self._lemmas = lemmas
        self._with_arithmetic = with_arithmetic
        statements = [self._closed(lemma.statement) for lemma in lemmas]
        self._facts = monomorphize(goal.terms, statements)
        self._replies = []
        self.z3.begin(self._question(goal.terms, range(len(lemmas))), limit)

    def fileno(self) -> int:
        return self.z3.fileno()

    def finish(self) -> tuple[Reply, UnsatCore | None]:
        """Returns Z3's reply, and the core if the subgoal follows.

        Minimizing the core and reading its proof take more questions. The reply counts them too.
        """
        first = self.z3.finish()
        self._replies.append(first)
        if first.verdict != "done":
            return first, None
        kept = self._minimized(_core_of(first), min(first.effort / 3, _FOLLOW_UP_EFFORT))
        question = self._question(self._goal.terms, kept, wanted="proof")
        proof = self._ask(question, _FOLLOW_UP_EFFORT + first.effort)
        refutation = Refutation(b"".join(proof.fields), self._encoding, self._constants)
        core = UnsatCore(
            lemmas=tuple(self._lemmas[index] for index in kept),
            needs_arithmetic=self._with_arithmetic,
            instances=self._instances(kept, refutation),
            arithmetic=tuple(self._arithmetic(refutation)),
        )
        effort = sum(each.effort for each in self._replies)
        seconds = sum(each.seconds for each in self._replies)
        return first._replace(effort=effort, seconds=seconds), core

    def _minimized(self, core: list[int], effort_limit: float) -> list[int]:
        """Tries to do without each lemma of a core, the least likely first."""
        kept = core
        for dropped in reversed(core):
            if dropped in kept:
                others = [index for index in kept if index != dropped]
                reply = self._ask(self._question(self._goal.terms, others), effort_limit)
                if reply.verdict == "done":
                    kept = _core_of(reply)
        return kept

    def _ask(self, question: str, effort_limit: float) -> Reply:
        """Asks a follow-up question and waits for the reply, unless their time is used up."""
        seconds_left = _FOLLOW_UP_SECONDS - sum(each.seconds for each in self._replies[1:])
        if seconds_left <= 0:
            return Reply("stopped", [], effort=0.0, seconds=0.0)
        self.z3.begin(question, Limit(effort_limit, seconds_left))
        self._replies.append(self.z3.finish())
        return self._replies[-1]

    def _arithmetic(self, refutation: Refutation) -> Iterator[Citation]:
        """Yields the proof's facts of arithmetic that hold, each with the rule that proves it."""
        if not self._with_arithmetic:
            return
        facts = dict.fromkeys(refutation.arithmetic())
        if len(facts) > _MAX_FACTS:
            return
        for fact in filter(is_encodable, facts):
            relations = [spine(part)[1] for part in subterms(fact) if part.type is BOOL]
            types = {type_name(each.type) for parts in relations for each in parts} - {"bool"}
            if len(types) != 1:  # Each procedure compares numbers of its own type only.
                continue
            if self._ask(self._question([fact], []), _FACT_EFFORT).verdict == "done":
                rule, _ = _PROCEDURES[types.pop()]
                yield Citation(rule, term=fact)

    def _question(
        self, goal: Sequence[Term], indices: Sequence[int], wanted: str = "unsat-core"
    ) -> str:
        """Returns the commands that ask whether `goal[0]` follows from the rest of `goal` and the
        lemmas with these indices. The Boolean `ln` switches on lemma n, and names it in a core."""
        formula = self._encoding.formula
        claim, *assumed = map(formula, goal)
        facts = [(n, formula(fact)) for n in indices for fact in self._facts[n]]
        formulas = [claim, *assumed, *(fact for _, fact in facts)]
        options = {  # Each is always set, since they outlast a reset.
            "produce-unsat-cores": True,
            "produce-proofs": wanted == "proof",
            "smt.mbqi": not self._with_arithmetic,
            "smt.qi.eager_threshold": 2 if len(self._lemmas) > _FEW_LEMMAS else 4,
        }
        commands = [f"(set-option :{name} {str(value).lower()})" for name, value in options.items()]
        commands += ["(push)"]  # Z3 then starts on it at once, with no tactic of its own.
        commands += [command for each in formulas for command in each.preamble]
        if self._with_arithmetic:
            commands += [command for each in formulas for command in each.arithmetic]
        commands += [f"(assert (not {claim.text}))", *(f"(assert {each.text})" for each in assumed)]
        commands += [f"(declare-const l{n} Bool)" for n in indices]
        commands += [f"(assert (=> l{n} {fact.text}))" for n, fact in facts]
        switches = " ".join(f"l{n}" for n in indices)
        commands += [f"(check-sat-assuming ({switches}))(get-{wanted})"]
        return "".join(dict.fromkeys(commands))

    def _generalized(self, theorem: Term) -> Term:
        """Quantifies a theorem's free variables, which the solver would take for constants."""
        for variable in free_variables(theorem):
            predicate = mk_abs(variable, theorem)
            quantifier = mk_const(self._constants["!"], mk_fun(predicate.type, BOOL))
            theorem = mk_comb(quantifier, predicate)
        return theorem

    def _instances(self, indices: Sequence[int], refutation: Refutation) -> tuple[Citation, ...]:
        """Returns the lemmas and assumptions at the values at which the proof used them."""
        closed = [n for n in indices if not free_variables(self._lemmas[n].statement)]
        citations = {fact: self._lemmas[n].citation for n in closed for fact in self._facts[n]}
        citations |= {each: Citation("ASSUME", term=each) for each in self._goal.assumptions}
        instances = (
            citations[formula]._replace(arguments=values)
            for formula, values in refutation.instances()
            if formula in citations and len(values) == len(generalized(formula)[0])
        )
        return tuple(dict.fromkeys(instances))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.z3.close()


def _core_of(reply: Reply) -> list[int]:
    """Returns the indices of the lemmas in the unsat core that Z3 printed."""
    return sorted(map(int, re.findall(rb"l(\d+)", reply.fields[0])))
