"""Prunes and polishes a script, with each change checked in HOL Light."""

import functools
import re
from collections.abc import Sequence, Set

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.scripts.citing import citing
from prooftrace.hammer.scripts.editing import improved
from prooftrace.hammer.scripts.naming import VariableNamer
from prooftrace.hammer.scripts.polishing import POLISHING, TIDYING
from prooftrace.hammer.scripts.pruning import PRUNING
from prooftrace.hammer.scripts.quoting import plain_quotation
from prooftrace.hammer.scripts.runner import ScriptRunner
from prooftrace.hammer.scripts.script import Script, steps_of
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Session

# Each pass has its share of the allowance, so that a proof that is slow to prune is still polished.
_PRUNING_SHARE = 0.6
_POLISHING_SHARE = 0.3
_NAMING_SHARE = 0.1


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

    runner.grant(_POLISHING_SHARE * allowance)
    polishing = [*citing(goal, index), *POLISHING]
    polished = improved(pruned, polishing, works)
    if _tactic_names(polished) != _tactic_names(pruned):  # Other tactics may need fewer lemmas.
        polished = improved(polished, [*PRUNING, *polishing], works)

    runner.grant(_NAMING_SHARE * allowance)
    taken = statements.parser.constants | own_names
    namer = VariableNamer(runner, functools.partial(plain_quotation, statements.parser), taken)
    named = namer.named(polished, goal, leaves_as_many)
    if named != polished and not left:
        named = improved(named, POLISHING, works)

    tidied = improved(named, TIDYING, works=lambda _: True)
    return list(dict.fromkeys([tidied, polished, pruned, script]))


def _tactic_names(script: Script) -> list[str]:
    """Lists a script's tactics, with a mark for each conjunct that is cited by itself."""
    return [
        name for step in steps_of(script) for name in re.findall(r"[A-Z]+_TAC|CONJUNCT", step.text)
    ]


def _are_same(these: Sequence[Goal], those: Sequence[Goal]) -> bool:
    return [goal.terms for goal in these] == [goal.terms for goal in those]
