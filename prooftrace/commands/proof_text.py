"""A proof, written out for a person."""

from collections.abc import Sequence

from prooftrace.hol.printer import Printer
from prooftrace.hol.steps import NONE, Rule, Step
from prooftrace.problems.problem import Problem


def proof_lines(problem: Problem, proof: Sequence[Step], printer: Printer) -> list[str]:
    """Premises are P1, P2... in order of use, and steps 1, 2... Each theorem is derived anew."""
    count = len(problem.premises)
    used = [parent for step in proof for parent in step.parents if parent < count]
    labels = {premise: f"P{number}" for number, premise in enumerate(dict.fromkeys(used), 1)}
    entries = [
        (label, problem.premises[premise], problem.premise_names[premise] or "an unnamed lemma")
        for premise, label in labels.items()
    ]
    for number, (step, theorem) in enumerate(zip(proof, problem.replay(proof), strict=True), 1):
        labels[count + number - 1] = str(number)
        reason = [Rule(step.rule).name]
        if step.operand != NONE:
            reason.append(printer.operand(problem.hints[step.operand]))
        entries.append((str(number), theorem, " ".join(reason + [labels[p] for p in step.parents])))
    width = max(len(label) for label, _, _ in entries) + 2
    return [
        line
        for label, theorem, reason in entries
        for line in (
            f"{label:>{width}}  {printer.sequent(theorem)}",
            f"{'':{width}}       by {reason}",
        )
    ]
