"""Chooses, from a search that has failed, the partial proof that a person would go on from.

It is the one that leaves the least to do. That is measured by the size of the open subgoals, with a
discount for an induction, whose cases are larger than the goal and yet nearer to a proof.
"""

from typing import NamedTuple

from prooftrace.hammer.graph import Edge, SubgoalNode
from prooftrace.hammer.scripts.script import Script, branched, from_proof, parsed
from prooftrace.hammer.scripts.source import listed
from prooftrace.hammer.shapes import claim_of, conjuncts, head_of, match, spine
from prooftrace.hammer.tactics import INDUCTIONS, MAY_OVERSHOOT, Z3_KINDS, Quote
from prooftrace.hammer.theories import LOGIC
from prooftrace.hol.terms import Abs, Term
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Limit, Session

_SHOW_GOAL = "(fun packed -> print_to_string pp_print_goal (Goals.unpacked packed))"

_GUESSES = (MAY_OVERSHOOT - INDUCTIONS) | {"function", "refute", "reverse"}
"""These kinds can lead a true goal astray, so only a whole proof vouches for them."""

_BEFORE_INDUCTION = {"open", "strip", "both_ways", "unfold", "unfold_all"}

_WORTH_SHOWING = 0.8  # the most that may be left, as a share of the goal's own size
_STEP_COST = 1.08  # A tactic must make what is left smaller by this factor.
_STRUCTURAL_DISCOUNT = 0.1  # for an induction on a datatype
_TAILORED_DISCOUNT = 0.05  # for one that follows a relation's rules or a function's recursion
_FURTHER_CASE = 0.3  # the weight of each open case of an induction but the largest
_CALLED_FOR = 0.2  # the least weight of an induction along the recursion of one of the functions
_MAX_OPEN_GOALS = 4
_SHOWING_LIMIT = Limit.only(seconds=10.0)


class PartialProof(NamedTuple):
    """A tactic that HOL Light has run on the goal, and the subgoals left, as it shows them."""

    tactic: str
    subgoals: list[str]


class _Plan(NamedTuple):
    """What to do with a subgoal: apply `edge` and follow `below`, or with no edge leave it be."""

    node: SubgoalNode
    work_left: float
    open_goals: int
    edge: Edge | None = None
    below: tuple["_Plan", ...] = ()

    def script(self, quote: Quote) -> Script:
        if self.node.proof:
            return from_proof(self.node.proof, quote)
        if not self.edge:
            return ()
        first = parsed(self.edge.candidate.tactic.text(quote), self.edge.effort)
        return first + branched([plan.script(quote) for plan in self.below])


def best_partial_script(root: SubgoalNode, quote: Quote) -> Script:
    """Returns the script that makes the most progress, which is empty if none makes enough."""
    best = _Planner().plan(root, may_induct=True)
    return best.script(quote) if best.work_left <= _WORTH_SHOWING * _size(root.goal) else ()


def partial_proof(session: Session, goal: Goal, tactic: str, limit: Limit) -> PartialProof | None:
    """Runs a tactic, and has HOL Light print what it leaves. It is None if that is nothing."""
    reply = session.attempt("apply", limit, goal.packed, tactic)
    if reply.verdict != "done" or reply.is_closed:
        return None
    literals = ['"' + "".join(f"\\{byte:03}" for byte in each) + '"' for each in reply.fields[1:]]
    source = f"List.map {_SHOW_GOAL} {listed(literals)}"
    shown = session.attempt("strings", _SHOWING_LIMIT, source)
    if shown.verdict != "done":
        return None
    return PartialProof(
        tactic, [each.decode(errors="replace").strip("\n") for each in shown.fields]
    )


class _Planner:
    """Finds each subgoal's best plan once."""

    def __init__(self) -> None:
        self._plans: dict[tuple[SubgoalNode, bool], _Plan] = {}

    def plan(self, node: SubgoalNode, may_induct: bool) -> _Plan:
        if node.proof:
            return _Plan(node, work_left=0.0, open_goals=0)
        key = node, may_induct
        if key not in self._plans:
            # It is stored at once, as a path may lead back here.
            self._plans[key] = _Plan(node, _size(node.goal), open_goals=1)
            plans = [self._through(edge, may_induct) for edge in node.edges]
            self._plans[key] = min(
                [self._plans[key], *filter(None, plans)], key=lambda plan: plan.work_left
            )
        return self._plans[key]

    def _through(self, edge: Edge, may_induct: bool) -> _Plan | None:
        """Returns the best plan that starts with this tactic, or None if it is ill-advised."""
        tactic = edge.candidate.tactic
        subgoals = edge.subgoals or []
        is_induction = tactic.kind in INDUCTIONS
        if tactic.kind in _GUESSES | Z3_KINDS:
            return None
        if is_induction and (not may_induct or tactic.weight < _CALLED_FOR):
            return None
        below = tuple(
            self.plan(node, may_induct and tactic.kind in _BEFORE_INDUCTION) for node in subgoals
        )
        open_goals = sum(plan.open_goals for plan in below)
        if not 0 < open_goals <= _MAX_OPEN_GOALS:
            return None
        is_structural = tactic.kind == "induct"
        if is_structural and all(_is_mere_instance(plan, edge.node.goal) for plan in below):
            return None
        *others, largest = sorted(plan.work_left for plan in below)
        if is_induction:
            discount = _STRUCTURAL_DISCOUNT if is_structural else _TAILORED_DISCOUNT
            work_left = discount * (largest + _FURTHER_CASE * sum(others))
        else:
            work_left = largest + sum(others)
        return _Plan(edge.node, _STEP_COST * work_left, open_goals, edge, below)


def _is_mere_instance(plan: _Plan, goal: Goal) -> bool:
    """Whether all that a plan leaves is the goal's claim at other values, with nothing unfolded."""
    if plan.edge:
        return all(_is_mere_instance(each, goal) for each in plan.below)
    claims = map(claim_of, [goal.conclusion, *conjuncts(claim_of(goal.conclusion))])
    left = claim_of(plan.node.goal.conclusion)
    return not plan.open_goals or any(match(claim, left) is not None for claim in claims)


def _size(goal: Goal) -> int:
    """Counts the symbols but for those of logic, so that stripping alone is no progress."""
    count = 1
    waiting: list[Term] = list(goal.terms)
    while waiting:
        term = waiting.pop()
        head, arguments = spine(term)
        if type(head) is Abs:
            waiting.append(head.body)
        elif head_of(term) not in LOGIC:
            count += 1
        if head_of(term) != "NUMERAL":
            waiting += arguments
    return count
