"""What is said of a search that found no proof."""

import re
from collections import Counter

from prooftrace.hammer.library import Library
from prooftrace.hammer.prover import Result
from prooftrace.hammer.steps import SIFTING, THEN_SIMPLIFY, THEN_TIDY, Step

_LEMMAS = 8


def failure_report(result: Result, library: Library) -> list[str]:
    search = result.search
    tried = Counter(_main_tactic(edge.choice.step) for edge in search.edges)
    subgoals = {edge.node.goal.terms for edge in search.edges} - {search.root.goal.terms}
    lines = [
        f"No proof in {result.seconds:.1f} s of search: {len(search.edges):,} attempts, "
        f"on the goal and {len(subgoals)} subgoals.",
        "Tried: " + (", ".join(f"{name} ({n})" for name, n in tried.most_common()) or "nothing"),
    ]
    situation = search.root.situation
    if names := [lemma.name for lemma in situation.shortlist.lemmas[:_LEMMAS]] if situation else []:
        lines.append("The most promising lemmas:")
        width = max(map(len, names))
        lines += [f"  {name:<{width}}  {library.statements.show(name)}" for name in names]
    if left_out := [name for name in library.statements.theorems if name not in library.places]:
        more = f" and {len(left_out) - _LEMMAS} more" if len(left_out) > _LEMMAS else ""
        lines.append(f"Left out, for an added axiom: {', '.join(left_out[:_LEMMAS])}{more}")
    return lines


def _main_tactic(step: Step) -> str:
    """The last one, but for those that only tidy up."""
    if step.kind in SIFTING:
        return "Z3"
    form = step.form.replace(THEN_TIDY, "").replace(THEN_SIMPLIFY, "")
    names: list[str] = re.findall(r"\w+_(?:TAC|RING|FIELD)", form)
    return names[-1] if names[-1] == "ASM_CASES_TAC" else names[-1].removeprefix("ASM_")
