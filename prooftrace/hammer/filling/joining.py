"""Joins the tactics of several subgoals that meet one hole, as after `INDUCT_TAC THEN`."""

from collections.abc import Mapping

from prooftrace.hammer.prover import Hammer
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Limit, Reply

_PATIENCE = Limit.of(0.5)  # with a tactic on a subgoal that it was not made for


def tried(hammer: Hammer, tactic: str, goal: Goal) -> Reply:
    """Applies a tactic that was found for another subgoal."""
    with hammer.connect() as session:
        return session.attempt("apply", _PATIENCE, goal.packed, f"({tactic}) THEN NO_TAC")


def joined(hammer: Hammer, tactics: Mapping[Goal, str]) -> str:
    """Returns one tactic that closes all the subgoals: one of theirs, or a FIRST of several.

    Each in a FIRST must fail quickly on the subgoals that it leaves to the later ones. If none
    does, it is kept to its own subgoal's conclusion.
    """
    left = list(tactics)
    branches = []
    while left:
        choices = [_choice(hammer, tactics, goal, left) for goal in left]
        _, tactic, left = min(choices, key=lambda choice: (choice[0], len(choice[2])))
        branches.append(f"{tactic} THEN NO_TAC" if left else tactic)
    if len(branches) == 1:
        return branches[0]
    listed = ";\n".join(branches).replace("\n", "\n  ")
    return f"FIRST\n [{listed}]"


def _choice(
    hammer: Hammer, tactics: Mapping[Goal, str], own: Goal, goals: list[Goal]
) -> tuple[bool, str, list[Goal]]:
    """Returns whether a subgoal's tactic needs a guard, its text, and the subgoals it leaves."""
    tactic = tactics[own]
    replies = {goal: tried(hammer, tactic, goal) for goal in goals if tactics[goal] != tactic}
    if all(reply.verdict in ("done", "failed") for reply in replies.values()):
        return False, tactic, [goal for goal, reply in replies.items() if not reply.is_closed]
    conclusion = hammer.index.quote(own.conclusion)
    guard = f"W(fun (_,w) -> if aconv w {conclusion} then ALL_TAC else NO_TAC)"
    return True, f"{guard} THEN\n({tactic})", [goal for goal in goals if goal != own]
