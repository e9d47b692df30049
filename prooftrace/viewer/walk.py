"""Builds the JSON that a page shows of a search: each step, its theorem and the model's outputs.

The theorems' texts are in one list, and everything else refers to them by index. So a page can
tell that two proofs hold the same theorem.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.notation import Notation
from prooftrace.hol.printer import Printer
from prooftrace.hol.steps import NONE, Rule, Step, infer
from prooftrace.models.incremental import IncrementalScorer
from prooftrace.models.prover import Prover
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState
from prooftrace.search.contract import Node, SearchResult
from prooftrace.viewer.scorings import RecordingPolicy, Scoring, Scorings

Json = dict[str, Any]

_CANDIDATES = 5
_MAX_TEXT_LENGTH = 4000
_UNSCORED: Json = {"value": None, "candidates": []}


class Walker:
    """Replays a problem's recorded and found proofs with a prover, to make one page's JSON."""

    def __init__(self, problem: Problem, notation: Notation, prover: Prover) -> None:
        self._problem = problem
        self._printer = Printer(notation)
        self._prover = prover
        self._numbers: dict[Theorem, int] = {}

    def page(self, result: SearchResult, policy: RecordingPolicy) -> Json:
        """Returns the page's JSON for the result of a search with this policy."""
        scorings = policy.scorings_of(result.applied)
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
            "recorded": self._recorded_rows(),
            "found": self._found_rows(result.applied, useful, scorings),
            "tree": self._tree_rows(result.tree, useful),
        }
        return content | {"theorems": [_clipped(printer.sequent(t)) for t in self._numbers]}

    def _recorded_rows(self) -> list[Json]:
        """Describes the recorded proof's steps. No search took them, so each is scored here."""
        theorems = self._problem.replay(self._problem.proof)
        needed = set(theorems)
        state = ProofState(self._problem)
        scorer = self._prover.follow(state)
        rows = []
        for step, theorem in zip(self._problem.proof, theorems, strict=True):
            row = self._inference(step, theorem, needed) | _UNSCORED
            if state.offering:
                scores, value = IncrementalScorer.judge([scorer])[0]
                scoring = Scoring.of(state, scores, value)
                row |= self._policy(state, scoring, theorem, needed) | {"value": value}
                # Teacher forcing: otherwise the model would score down all that builds on the step.
                if theorem in state.offering:
                    scorer.teacher_force(state.offering[theorem][0])
            rows.append(row)
            state.apply(step)
        return rows

    def _found_rows(
        self, steps: Sequence[Step], needed: set[Theorem], scorings: Scorings
    ) -> list[Json]:
        """Describes the search's steps, each with the last scoring that the search saw before it.

        `scored_at` is the index of the step that this scoring came before, or None without one.
        """
        state = ProofState(self._problem)
        scorer = self._prover.follow(state)  # for the values that the search did not ask for
        rows: list[Json] = []
        scored_at = None
        theorems = self._problem.replay(steps)
        for index, (step, theorem) in enumerate(zip(steps, theorems, strict=True)):
            row = self._inference(step, theorem, needed) | _UNSCORED
            if index in scorings:
                scored_at = index
                row["value"] = scorings[index].value
            if row["value"] is None:
                row["value"] = IncrementalScorer.judge([scorer])[0].value
            if scored_at is not None:
                row |= self._policy(state, scorings[scored_at], theorem, needed)
                row["open"] = row["open"] if scored_at == index else rows[scored_at]["open"]
            rows.append(row | {"scored_at": scored_at})
            state.apply(step)
        return rows

    def _policy(
        self, state: ProofState, scoring: Scoring, taken: Theorem, needed: set[Theorem]
    ) -> Json:
        """Returns a scoring's best candidates, and its prior for the step that was taken.

        Candidates that give the same theorem count as one.
        """
        priors: dict[Theorem, float] = defaultdict(float)
        best_step: dict[Theorem, Step] = {}
        for index in (-scoring.priors).argsort(kind="stable").tolist():
            step, theorem, _ = state.candidates[scoring.numbers[index]]
            priors[theorem] += float(scoring.priors[index])
            best_step.setdefault(theorem, step)
        top = sorted(priors, key=priors.__getitem__, reverse=True)[:_CANDIDATES]
        return {
            "open": len(state.offering),
            "chance": priors[taken] if taken in state.offering else None,
            "candidates": [
                self._inference(best_step[theorem], theorem, needed) | {"chance": priors[theorem]}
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
