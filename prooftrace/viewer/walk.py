"""A sequence of steps as a page shows it: each with its theorem, and with the model's opinion.

Texts are in one list, and everything else refers to them by number. So a page can tell that two
proofs hold the same theorem.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.notation import Notation
from prooftrace.hol.printer import Printer
from prooftrace.hol.steps import NONE, Rule, Step, infer
from prooftrace.models.following import Following
from prooftrace.models.prover import Prover
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState
from prooftrace.search.branch import log_priors
from prooftrace.search.contract import Node, SearchResult

Json = dict[str, Any]

_CANDIDATES = 5
_LONGEST_TEXT = 4000


class Walker:
    def __init__(self, problem: Problem, notation: Notation, prover: Prover) -> None:
        self._problem, self._printer, self._prover = problem, Printer(notation), prover
        self._numbers: dict[Theorem, int] = {}

    def page(self, result: SearchResult, found: Sequence[Step]) -> Json:
        """`found` is the result's proof, or all that it applied."""
        problem, printer = self._problem, self._printer
        useful = set(problem.replay(result.proof or []))
        content = {
            "problem": problem.name,
            "goal": _clipped(printer.sequent(problem.goal)),
            "premises": [
                {"name": name, "theorem": self._number(premise)}
                for name, premise in zip(problem.premise_names, problem.premises, strict=True)
            ],
            "hints": [_clipped(printer.operand(hint)) for hint in problem.hints],
            "proved": result.proved,
            "steps": result.steps,
            "seconds": result.seconds,
            "timed_out": result.timed_out,
            "recorded": self._walk(problem.proof, set(problem.replay(problem.proof))),
            "found": self._walk(found, useful),
            "tree": self._tree(result.tree, useful),
        }
        return content | {"theorems": [_clipped(printer.sequent(t)) for t in self._numbers]}

    def _walk(self, steps: Sequence[Step], needed: set[Theorem]) -> list[Json]:
        state = ProofState(self._problem)
        following, rows = self._prover.follow(state), []
        for step, theorem in zip(steps, self._problem.replay(steps), strict=True):
            row: Json = self._inference(step, theorem, needed) | {"value": None, "candidates": []}
            if state.offering:
                row |= self._opinion(state, following, theorem, needed)
            rows.append(row)
            state.apply(step)
        return rows

    def _opinion(
        self, state: ProofState, following: Following, taken: Theorem, needed: set[Theorem]
    ) -> Json:
        """Of the state before the step. Candidates that give one theorem count as one."""
        scores, value = Following.judge([following])[0]
        numbers, chances = state.open(), np.exp(log_priors(scores))

        def chance_of(theorem: Theorem) -> float:
            return float(chances[numbers.searchsorted(state.offering.get(theorem, ()))].sum())

        best: dict[Theorem, Step] = {}
        for place in np.argsort(-scores, kind="stable")[: 4 * _CANDIDATES]:
            step, theorem, _ = state.candidates[numbers[place]]
            best.setdefault(theorem, step)
        top = sorted(best, key=chance_of, reverse=True)[:_CANDIDATES]
        if taken in needed and taken in state.offering:  # Or it would distrust all that follows.
            following.vouch_for(state.offering[taken][0])
        return {
            "value": value,
            "open": len(state.offering),
            "chance": chance_of(taken) if taken in state.offering else None,
            "candidates": [
                self._inference(best[theorem], theorem, needed) | {"chance": chance_of(theorem)}
                for theorem in top
            ],
        }

    def _tree(self, nodes: Sequence[Node], needed: set[Theorem]) -> list[Json]:
        paths: list[list[Theorem]] = []
        rows = []
        for node in nodes:
            row: Json = {
                "above": node.parent,
                "visits": node.visits,
                "prior": node.prior,
                "value": node.value,
                "mean": node.total / node.visits if node.visits else None,
                "played": node.played,
            }
            if node.parent is None or node.step is None:
                paths.append(list(self._problem.premises))
            else:
                before, step = paths[node.parent], node.step
                hint = None if step.operand == NONE else self._problem.hints[step.operand]
                paths.append([*before, theorem := infer(step, before, hint)])
                row |= self._inference(step, theorem, needed)
                row["goal"] = self._problem.is_goal(theorem)
            rows.append(row)
        return rows

    def _inference(self, step: Step, theorem: Theorem, needed: set[Theorem]) -> Json:
        """Parents count the premises first, then the steps."""
        return {
            "rule": Rule(step.rule).name,
            "parents": step.parents,
            "hint": None if step.operand == NONE else step.operand,
            "theorem": self._number(theorem),
            "needed": theorem in needed,
        }

    def _number(self, theorem: Theorem) -> int:
        return self._numbers.setdefault(theorem, len(self._numbers))


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + " ..."
