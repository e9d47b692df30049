"""Writes out a proof for a person to read."""

from collections.abc import Sequence

from prooftrace.hol.printer import Printer
from prooftrace.hol.steps import NONE, Rule, Step
from prooftrace.problems.problem import Problem


def proof_lines(problem: Problem, proof: Sequence[Step], printer: Printer) -> list[str]:
    """Return two lines for each premise and step: its theorem, and the reason for it.

    Premises are P1, P2... in order of use, and steps 1, 2... Each theorem is derived anew.
    """
    premise_count = len(problem.premises)
    used = [parent for step in proof for parent in step.parents if parent < premise_count]
    labels = {premise: f"P{number}" for number, premise in enumerate(dict.fromkeys(used), 1)}
    entries = [
        (label, problem.premises[premise], problem.premise_names[premise] or "an unnamed lemma")
        for premise, label in labels.items()
    ]
    for index, (step, theorem) in enumerate(zip(proof, problem.replay(proof), strict=True)):
        label = str(index + 1)
        labels[premise_count + index] = label
        words = [Rule(step.rule).name]
        if step.operand != NONE:
            words.append(printer.operand(problem.hints[step.operand]))
        words += [labels[parent] for parent in step.parents]
        entries.append((label, theorem, " ".join(words)))
    width = max(len(label) for label, _, _ in entries) + 2
    lines = []
    for label, theorem, reason in entries:
        lines.append(f"{label:>{width}}  {printer.sequent(theorem)}")
        lines.append(f"{'':{width}}       by {reason}")
    return lines
