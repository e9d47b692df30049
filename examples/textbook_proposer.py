"""A proposer of one's own, and a proof step by step.

Run this file, or give prooftrace_prove `--proposer examples/textbook_proposer.py:Textbook`.
"""

from collections.abc import Mapping

from prooftrace.hammer.api.goals import TacticGoal
from prooftrace.hammer.api.hol_light import HolLight
from prooftrace.hammer.api.proposer import Proposer

LEMMAS_TO_TRY = 8


class Textbook(Proposer):
    """Inducts, rewrites with one lemma, or calls on arithmetic. A language model would go here."""

    def propose(self, goal: TacticGoal, lemmas: Mapping[str, str]) -> dict[str, float]:
        tactics = {"ASM_ARITH_TAC": 0.3}
        if goal.conclusion.startswith(("!", "forall")):
            tactics |= {"INDUCT_TAC": 0.5, "LIST_INDUCT_TAC": 0.5, "GEN_TAC": 0.2}
        for rank, name in enumerate(list(lemmas)[:LEMMAS_TO_TRY]):
            tactics[f"ASM_REWRITE_TAC[{name}]"] = 0.4 / (1 + rank)
        return tactics


def main() -> None:
    hol = HolLight()
    goal = hol.goal("!l:A list. LENGTH (APPEND l l) = 2 * LENGTH l")
    [opened] = hol.apply(goal, "GEN_TAC")
    print(opened, opened.variables, list(hol.lemmas(opened, count=3)), sep="\n")

    script = hol.prove(goal, seconds=30, proposers=[Textbook()], built_in=False)
    if script:
        print(script, hol.check(goal, script), sep="\n")


if __name__ == "__main__":
    main()
