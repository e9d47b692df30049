"""Prunes and polishes a script, with each change checked in HOL Light."""

import functools
from collections.abc import Sequence, Set

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.scripts.citing import citing
from prooftrace.hammer.scripts.editing import improved
from prooftrace.hammer.scripts.naming import VariableNamer
from prooftrace.hammer.scripts.polishing import POLISHING
from prooftrace.hammer.scripts.pruning import PRUNING
from prooftrace.hammer.scripts.quoting import plain_quotation
from prooftrace.hammer.scripts.runner import ScriptRunner
from prooftrace.hammer.scripts.script import Script
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Session

_PRUNING_SHARE = 0.7  # of the allowance, so that a proof that is slow to prune is still polished


def finished(
    script: Script,
    goal: Goal,
    own_names: Set[str],
    session: Session,
    index: LemmaIndex,
    allowance: float,
) -> list[Script]:
    """Returns plainer forms of a script, the plainest first and the script itself last.

    They leave the subgoals that it leaves, if any. The checks take about `allowance` of effort.
    `own_names` are those of the statement's variables, which the user has chosen.
    """
    statements = index.statements
    runner = ScriptRunner(session, statements.theory, _PRUNING_SHARE * allowance)
    left = runner.subgoals(script, [goal])
    if left is None:
        return [script]

    def works(variant: Script) -> bool:
        subgoals = runner.subgoals(variant, [goal], must_close=not left)
        return subgoals is not None and _are_same(subgoals, left)

    def leaves_as_many(variant: Script) -> bool:
        subgoals = runner.subgoals(variant, [goal], must_close=not left)
        return subgoals is not None and len(subgoals) == len(left)

    pruned = improved(script, PRUNING, works)
    runner.allowance = max(runner.allowance, 0.0) + (1 - _PRUNING_SHARE) * allowance
    polished = improved(pruned, [*citing(goal, index), *POLISHING, *PRUNING], works)
    taken = statements.parser.constants | own_names
    namer = VariableNamer(runner, functools.partial(plain_quotation, statements.parser), taken)
    named = namer.named(polished, goal, leaves_as_many)
    if named != polished and not left:
        named = improved(named, POLISHING, works)
    return list(dict.fromkeys([named, polished, pruned, script]))


def _are_same(these: Sequence[Goal], those: Sequence[Goal]) -> bool:
    return [goal.terms for goal in these] == [goal.terms for goal in those]
