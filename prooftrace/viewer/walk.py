"""Builds the JSON that a page shows of a search: each step, its theorem and the model's outputs.

The theorems' texts are in one list, and everything else refers to them by index. So a page can
tell that two proofs hold the same theorem.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.notation import Notation
from prooftrace.hol.printer import Printer
from prooftrace.hol.steps import NONE, Rule, Step, infer
from prooftrace.models.incremental import IncrementalScorer
from prooftrace.models.prover import Prover
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState
from prooftrace.search.branch import log_priors
from prooftrace.search.contract import Node, SearchResult

Json = dict[str, Any]

_CANDIDATES = 5
_MAX_TEXT_LENGTH = 4000


class Walker:
    """Replays a problem's recorded and found proofs with a prover, to make one page's JSON."""

    def __init__(self, problem: Problem, notation: Notation, prover: Prover) -> None:
        self._problem = problem
        self._printer = Printer(notation)
        self._prover = prover
        self._numbers: dict[Theorem, int] = {}

    def page(self, result: SearchResult, found: Sequence[Step]) -> Json:
        """Returns the page's JSON. `found` is the result's proof, or every step that it applied."""
        problem = self._problem
        printer = self._printer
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
            "recorded": self._step_rows(problem.proof, set(problem.replay(problem.proof))),
            "found": self._step_rows(found, useful),
            "tree": self._tree_rows(result.tree, useful),
        }
        return content | {"theorems": [_clipped(printer.sequent(t)) for t in self._numbers]}

    def _step_rows(self, steps: Sequence[Step], needed: set[Theorem]) -> list[Json]:
        state = ProofState(self._problem)
        scorer = self._prover.follow(state)
        rows = []
        for step, theorem in zip(steps, self._problem.replay(steps), strict=True):
            row: Json = self._inference(step, theorem, needed) | {"value": None, "candidates": []}
            if state.offering:
                row |= self._model_outputs(state, scorer, theorem, needed)
            rows.append(row)
            state.apply(step)
        return rows

    def _model_outputs(
        self, state: ProofState, scorer: IncrementalScorer, taken: Theorem, needed: set[Theorem]
    ) -> Json:
        """Returns the value and the best candidates in the state before a step.

        Candidates that give the same theorem count as one.
        """
        scores, value = IncrementalScorer.judge([scorer])[0]
        numbers = state.open()
        priors = np.exp(log_priors(scores))

        def prior_of(theorem: Theorem) -> float:
            return float(priors[numbers.searchsorted(state.offering.get(theorem, ()))].sum())

        best: dict[Theorem, Step] = {}
        for index in np.argsort(-scores, kind="stable")[: 4 * _CANDIDATES]:
            step, theorem, _ = state.candidates[numbers[index]]
            best.setdefault(theorem, step)
        top = sorted(best, key=prior_of, reverse=True)[:_CANDIDATES]
        # Teacher forcing: without it, the model would score down all that builds on this step.
        if taken in needed and taken in state.offering:
            scorer.teacher_force(state.offering[taken][0])
        return {
            "value": value,
            "open": len(state.offering),
            "chance": prior_of(taken) if taken in state.offering else None,
            "candidates": [
                self._inference(best[theorem], theorem, needed) | {"chance": prior_of(theorem)}
                for theorem in top
            ],
        }

    def _tree_rows(self, nodes: Sequence[Node], needed: set[Theorem]) -> list[Json]:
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
                before = paths[node.parent]
                step = node.step
                hint = None if step.operand == NONE else self._problem.hints[step.operand]
                theorem = infer(step, before, hint)
                paths.append([*before, theorem])
                row |= self._inference(step, theorem, needed)
                row["goal"] = self._problem.is_goal(theorem)
            rows.append(row)
        return rows

    def _inference(self, step: Step, theorem: Theorem, needed: set[Theorem]) -> Json:
        """Describes one step. The indices of its parents count the premises first, then steps."""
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
    return text if len(text) <= _MAX_TEXT_LENGTH else text[:_MAX_TEXT_LENGTH] + " ..."
