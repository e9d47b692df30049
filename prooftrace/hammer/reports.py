"""Says in words what a search has found: beside a script, or in place of one."""

import re
import textwrap
from collections import Counter
from collections.abc import Mapping

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.prover import AxiomUse, HammerResult
from prooftrace.hammer.refuter import Counterexample
from prooftrace.hammer.scripts.partial import PartialProof
from prooftrace.hammer.tactics import THEN_SIMPLIFY, THEN_TIDY, Z3_KINDS, Tactic
from prooftrace.hol.printer import Printer
from prooftrace.hol_light.described import Goal

# Within an OCaml comment, these would open or end a comment, a string or a quotation.
_WITHIN_COMMENT_MARK = re.compile(r"(?<=\()(?=\*)|(?<=\*)(?=\))")
_QUOTES = re.compile(r'["`\x00-\x1f]')

_REPORTED_LEMMAS = 8
_STATEMENT_WIDTH = 240  # of a reported lemma. That of ARITH would fill the screen.
_WITHOUT_VALUES = "false as it stands"


def failure_report(result: HammerResult, index: LemmaIndex) -> list[str]:
    """Returns lines that say what a failed search tried, and which lemmas may help.

    For a false goal there is one line, with the values.
    """
    if result.counterexample is not None:
        return [f"The goal is {falsity(result.counterexample)}."]
    search = result.search
    counts = Counter(_main_tactic(edge.candidate.tactic) for edge in search.edges)
    tried = ", ".join(f"{name} ({count})" for name, count in counts.most_common())
    subgoals = {edge.node.goal.terms for edge in search.edges} - {search.root.goal.terms}
    lines = [
        f"No proof in {result.seconds:.1f} s of search: {len(search.edges):,} attempts, "
        f"on the goal and {len(subgoals)} subgoals.",
        f"Tried: {tried or 'nothing'}",
    ]
    context = search.root.context
    if context and context.shortlist.lemmas:
        names = [lemma.name for lemma in context.shortlist.lemmas[:_REPORTED_LEMMAS]]
        width = max(map(len, names))
        lines.append("The most promising lemmas:")
        lines += [f"  {name:<{width}}  {_statement(name, index)}" for name in names]
    if left_out := [name for name in index.statements.theorems if name not in index.positions]:
        listed = ", ".join(left_out[:_REPORTED_LEMMAS])
        if len(left_out) > _REPORTED_LEMMAS:
            listed += f" and {len(left_out) - _REPORTED_LEMMAS} more"
        lines.append(f"Left out, for an added axiom: {listed}")
    if result.known_as:
        lines.append(f"The goal is already known as {result.known_as}.")
    return lines + partial_report(result.partial)


def _statement(name: str, index: LemmaIndex) -> str:
    return textwrap.shorten(index.statements.show(name), _STATEMENT_WIDTH, placeholder=" ...")


def _main_tactic(tactic: Tactic) -> str:
    """Returns the name of the last HOL Light tactic in a template, but for those that tidy up."""
    if tactic.kind in Z3_KINDS:
        return "Z3"
    template = tactic.template.replace(THEN_TIDY, "").replace(THEN_SIMPLIFY, "")
    names: list[str] = re.findall(r"\w+_(?:TAC|RING|FIELD)", template)
    name = names[-1] if names else tactic.kind
    return name if name == "ASM_CASES_TAC" else name.removeprefix("ASM_")


def axiom_comment(axiom_use: AxiomUse) -> str:
    """Returns an OCaml comment that says what a script rests on, if it uses an added axiom."""
    lines = [f"rests on the added axiom {axiom}" for axiom in axiom_use.axioms]
    if axiom_use.lemmas:
        lines.append(f"by way of {', '.join(axiom_use.lemmas)}")
    lines = [_QUOTES.sub("?", _WITHIN_COMMENT_MARK.sub(" ", line)) for line in lines]
    return "".join(f"(* {line} *)\n" for line in lines)


def known_comment(known_as: str | None) -> str:
    """Returns an OCaml comment that names the theorem which has the goal already, if one does."""
    return f"(* already known as {known_as} *)\n" if known_as else ""


def falsity(counterexample: Counterexample) -> str:
    """Returns words such as `false for m = 0, n = 1`."""
    return f"false for {counterexample}" if counterexample.values else _WITHOUT_VALUES


def partial_report(partial: PartialProof | None) -> list[str]:
    """Returns lines with the best partial script and the subgoals that it leaves."""
    if partial is None:
        return []
    count = len(partial.subgoals)
    lines = ["The best partial script:", *_indented(partial.tactic)]
    for number, subgoal in enumerate(partial.subgoals, 1):
        lines += [f"It leaves subgoal {number} of {count}:", *_indented(subgoal)]
    return lines


def _indented(text: str) -> list[str]:
    return [f"  {line}".rstrip() for line in text.split("\n")]


def goal_text(goal: Goal, index: LemmaIndex) -> str:
    """Writes a goal on one line, with its assumptions before `?-`."""
    printer = Printer(index.statements.notation)
    assumptions = ", ".join(printer.term(each) for each in reversed(goal.assumptions))
    return f"{assumptions} ?- {printer.term(goal.conclusion)}".lstrip()


def json_fields(
    script: str | None,
    axiom_use: AxiomUse,
    known_as: str | None,
    counterexample: Counterexample | None,
    partial: PartialProof | None,
) -> Mapping[str, object]:
    """Returns what each result of `--json` has."""
    is_false = counterexample is not None
    return {
        "script": script,
        "axioms": axiom_use.axioms,
        "resting_on_axioms": axiom_use.lemmas,
        "known_as": known_as,
        "counterexample": (str(counterexample) or _WITHOUT_VALUES) if is_false else None,
        "values": counterexample.values if counterexample else None,
        "partial": partial._asdict() if partial else None,
    }
