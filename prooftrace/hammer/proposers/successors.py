"""Proposes to write `n + 1` and `n + 2` with SUC, in a goal and in its equations alike.

In that normal form, `f (SUC n + 1)` matches the equation for `f (n + 2)`, and `FACT (n + 1)` the
one for `FACT (SUC n)`.
"""

from collections.abc import Iterator

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.rewrites import OwnTheory
from prooftrace.hammer.proposers.quoting import undischarge_all
from prooftrace.hammer.shapes import head_of, numeral_value, operands, spine, type_name
from prooftrace.hammer.tactics import Citation, Tactic
from prooftrace.hammer.theories import INT, LOGIC, NUM, NUM_DIVISIBILITY, NUMERALS, REAL
from prooftrace.hol.terms import Term, subterms
from prooftrace.hol_light.described import Goal

_MAX_ADDEND = 4
_ARITHMETIC = LOGIC | NUM | INT | REAL | NUMERALS | NUM_DIVISIBILITY

# The core's functions that recurse on their last argument, with their equations.
_RECURSIVE = {
    "FACT": ("FACT",),
    "EXP": ("EXP",),
    "real_pow": ("real_pow",),
    "int_pow": ("INT_POW",),
    "..": ("LE_0", "SUC_SUB1"),
}
_OVER_SEGMENTS = ("nsum", "isum", "sum", "nproduct", "iproduct", "product")


def successor_forms(goal: Goal, theory: OwnTheory, index: LemmaIndex) -> Iterator[Tactic]:
    """Yields the rewriting, if a function of the goal is applied to a sum or to a successor."""
    calls = [part for part in subterms(*goal.terms) if _is_shifted(part)]
    if not calls:
        return
    heads = [head_of(each) for each in calls]
    definitions = [
        lemma
        for lemma in theory.definitions()
        if lemma.terminates and "num" in {type_name(p.type) for p in subterms(lemma.statement)}
    ]
    shifted = [each for each in definitions if _addends(*(rule.left for rule in each.rules))]
    addends = _addends(*calls, *(each.statement for each in shifted))
    if not addends and not any(head_of(part) in ("+", "*") for part in subterms(*calls)):
        return
    rules = Citation(f"ARITH_RULE `{_successor_rules(addends or {(1, True)})}`")
    names = [name for head in heads for name in _RECURSIVE.get(head, ())]
    if ".." in heads:
        operators = [head_of(part) for part in subterms(*goal.terms)]
        names += [f"{each.upper()}_CLAUSES_NUMSEG" for each in _OVER_SEGMENTS if each in operators]
    lemmas = [rules, *index.cite("ADD_CLAUSES", "MULT_CLAUSES", *dict.fromkeys(names))]
    for lemma in definitions:
        rule = f"REWRITE_RULE[{rules.name}]" if lemma in shifted else ""
        lemmas.append(lemma.citation._replace(rule=rule))
    base_cases = "; ".join(["ARITH", *(lemma.name for lemma in shifted)])
    template = undischarge_all(goal)
    template += f"SIMP_TAC[{{lemmas}}] THEN REWRITE_TAC[{base_cases}]"
    yield Tactic("successors", template, tuple(lemmas))


def _is_shifted(term: Term) -> bool:
    """Whether it applies a function beyond arithmetic to a sum with a numeral, or a successor."""
    name, arguments = head_of(term), spine(term)[1]
    if name in _RECURSIVE:
        arguments = arguments[-1:]
    elif name in _ARITHMETIC or name in ("==", ","):
        return False
    sums = [each for each in arguments if head_of(each) in ("+", "-", "*", "SUC")]
    return bool(_addends(*sums)) or any(head_of(part) == "SUC" for part in subterms(*sums))


def _addends(*terms: Term) -> set[tuple[int, bool]]:
    """Returns each small numeral that is added in the terms, and whether it stands on the right."""
    addends = set()
    for part in subterms(*terms):
        for position, operand in enumerate(operands("+", part)):
            addends.add((numeral_value(operand) or 0, position == 1))
        match operands("*", part):
            case [factor, successor] if operands("SUC", successor) or operands("+", successor):
                addends.add((numeral_value(factor) or 0, False))  # as `2 * SUC n` is `2 + 2 * n`
    return {each for each in addends if 0 < each[0] <= _MAX_ADDEND}


def _successor_rules(addends: set[tuple[int, bool]]) -> str:
    equations = []
    for count, is_on_right in sorted(addends):
        successor = "SUC(" * (count - 1) + "SUC n" + ")" * (count - 1)
        equations.append(f"{f'n + {count}' if is_on_right else f'{count} + n'} = {successor}")
    return " /\\ ".join(equations)
