"""The edits that cite theorems plainly: by name, and not where a decision procedure will do."""

import functools
import re
from collections.abc import Iterator

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.scripts.editing import Edit, of_each_step
from prooftrace.hammer.scripts.quoting import fresh_name, plain_quotation
from prooftrace.hammer.scripts.script import Script, ScriptStep, parsed, steps_of
from prooftrace.hammer.scripts.source import Occurrence, lemma_lists, listed, occurrences
from prooftrace.hammer.shapes import bound_by, constants_of, generalized, head_of, operands
from prooftrace.hammer.theories import INT, LOGIC, NUM, NUMERALS, REAL, SETS
from prooftrace.hol.substitution import body_at, instantiate, substitute
from prooftrace.hol.terms import Comb, Term, Var, free_variables, mk_comb, mk_var
from prooftrace.hol.types import Type, TypeVariable, match_type
from prooftrace.hol_light.described import Goal

_NAME = r"""([A-Za-z_][\w']*|\(\w+ "[^"]*"\))"""  # such as ADD_SYM or (injectivity "tree")
_NUMBERED = rf"el (\d+) \(CONJUNCTS ?{_NAME}\)"
_VALUES = r"I?SPECL? (\[[`~; ]*\]|`~*`)"
_ARITHMETIC_RULE = r"\b(ARITH_RULE|INT_ARITH|REAL_ARITH) `(~*)`"

# The kind, the text, and the constants that call for it. Any function may bring in numbers.
_PROCEDURES = (
    ("real_arith", "ASM_REAL_ARITH_TAC", REAL),
    ("int_arith", "ASM_INT_ARITH_TAC", INT),
    ("arith", "ASM_ARITH_TAC", None),
    ("set", "ASM SET_TAC[]", SETS),
)

_MORE_EFFORT = 0.04  # A plainer tactic may be slower by this much.


def citing(goal: Goal, index: LemmaIndex) -> list[Edit]:
    """Returns the edits for a script that proves this goal."""
    return [
        functools.partial(_with_usual_ending, procedures=_procedures(goal, index), index=index),
        of_each_step(_whole, _MORE_EFFORT),
        of_each_step(functools.partial(_stated, index=index), _MORE_EFFORT),
        of_each_step(functools.partial(_with_plain_facts, index=index)),
    ]


def _procedures(goal: Goal, index: LemmaIndex) -> list[str]:
    """Returns the decision procedures that suit a goal, and are defined by now."""
    constants = set(constants_of(goal.terms))
    return [
        tactic
        for kind, tactic, theory in _PROCEDURES
        if index.offers(kind) and (theory is None or constants & theory)
    ]


def _with_usual_ending(
    script: Script, procedures: list[str], index: LemmaIndex
) -> Iterator[Script]:
    """Replaces an ending that spells out instances, or facts of arithmetic, by a usual one."""
    for start, first in enumerate(script):
        if not isinstance(first, ScriptStep):
            continue
        has_instances = bool(re.match(r"(MAP_EVERY )?MP_TAC", first.text))
        is_search = bool(re.match(r"(ASM_)?(MESON|METIS)_TAC", first.text))
        if not has_instances and not is_search:
            continue
        ending = list(steps_of(script[start:]))
        names = _theorems_in(" ".join(step.text for step in ending), index)
        others = [name for name in names if not index[name].is_linear]
        endings = []
        if has_instances or others != names or any(occurrences(_ARITHMETIC_RULE, first.text)):
            endings += procedures
            if others:
                endings += [f"ASM_SIMP_TAC{listed(others)} THEN {each}" for each in procedures]
        if has_instances:
            endings += [f"ASM_SIMP_TAC{listed(names)}", f"ASM_MESON_TAC{listed(names)}"]
        effort = max(step.effort for step in ending) + _MORE_EFFORT
        for text in endings:
            yield script[:start] + parsed(text, effort)
        if has_instances:
            rewriting = f"ASM_SIMP_TAC{listed(_theorems_in(first.text, index))}"
            yield script[:start] + parsed(rewriting, _MORE_EFFORT) + script[start + 1 :]


def _theorems_in(text: str, index: LemmaIndex) -> list[str]:
    found = [each.groups[0] for each in occurrences(r"""(\w+ "~*"|[\w']+)""", text)]
    return [name for name in dict.fromkeys(found) if name in index]


def _with_plain_facts(text: str, index: LemmaIndex) -> Iterator[str]:
    """Restates the facts of arithmetic in Z3's proofs, which have `x0` and end in `==> F`."""
    parser = index.statements.parser
    for found in occurrences(_ARITHMETIC_RULE, text):
        rule, quoted = found.groups
        fact = parser.term(quoted)
        taken = parser.constants | {variable.name for variable in free_variables(fact)}
        renaming: dict[Var, Term] = {}
        for variable in free_variables(fact):
            if re.fullmatch(r"x\d+", variable.name):
                name = fresh_name(variable.type, taken)
                renaming[variable] = mk_var(name, variable.type)
                taken.add(name)
        [plain] = substitute(renaming, [_without_falsity(fact, parser.term("(~)"))])
        if plain is not fact:
            yield found.replaced_by(f"{rule} {plain_quotation(parser, plain)}")


def _without_falsity(fact: Term, negation: Term) -> Term:
    """Turns `p ==> q ==> F` into `p ==> ~q`, and `p ==> ~q ==> F` into `p ==> q`."""
    if head_of(fact) != "==>":
        return fact
    assert type(fact) is Comb
    condition, consequent = operands("==>", fact)
    if head_of(consequent) != "F":
        return mk_comb(fact.function, _without_falsity(consequent, negation))
    if head_of(condition) == "~":
        return operands("~", condition)[0]
    return mk_comb(negation, condition)


def _whole(text: str) -> Iterator[str]:
    """Cites a whole theorem in place of its conjuncts, or of its instances in a list of lemmas."""
    for found in lemma_lists(text):
        if not found.before.startswith("MAP_EVERY"):
            names = [re.sub(rf"^I?SPECL? .*[`\]] {_NAME}$", r"\1", each) for each in found.groups]
            yield found.replaced_by(listed([*dict.fromkeys(names)]))
    for pattern in (_NUMBERED, rf"\bCONJUNCT[12] ?{_NAME}"):
        for found in occurrences(pattern, text):
            name = found.groups[-1].strip("()")
            changed = (found if " " in name else _unbracketed(found)).replaced_by(name)
            for lemmas in lemma_lists(changed):
                if lemmas.groups.count(name) > 1:
                    changed = lemmas.replaced_by(listed([*dict.fromkeys(lemmas.groups)]))
                    break
            yield changed


def _unbracketed(found: Occurrence) -> Occurrence:
    """Takes in the brackets around an occurrence, which a plain name in its place does not need."""
    if found.before.endswith("(") and found.after.startswith(")"):
        return Occurrence(found.before[:-1].rstrip() + " ", found.groups, found.after[1:])
    return found


def _stated(text: str, index: LemmaIndex) -> Iterator[str]:
    """States a conjunct that was cited by its number, or the instance of it, and proves that."""
    parser = index.statements.parser
    for pattern in (rf"{_VALUES} \({_NUMBERED}\)", rf"(){_NUMBERED}"):
        for found in occurrences(pattern, text):
            quoted, number, name = found.groups
            name = name.strip("()")
            if name not in index:
                continue
            values = [parser.term(each) for each in re.findall(r"`([^`]*)`", quoted)]
            statement = _instance(index[name].conjuncts[int(number)].statement, values)
            if statement is not None:
                quotation = plain_quotation(parser, statement)
                is_arithmetic = (LOGIC | NUMERALS | NUM).issuperset(constants_of([statement]))
                if is_arithmetic and index.offers("arith"):
                    yield found.replaced_by(f"ARITH_RULE {quotation}")
                yield found.replaced_by(f"MESON[{name}] {quotation}")
                yield found.replaced_by(f"prove({quotation}, REWRITE_TAC[{name}])")


def _instance(statement: Term, values: list[Term]) -> Term | None:
    """Returns what ISPECL makes of a statement, or None if the values do not fit."""
    types: dict[TypeVariable, Type] | None = {}
    for binder, value in zip(generalized(statement)[0], values, strict=False):
        types = match_type(binder.domain, value.type, types)
        if types is None:
            return None
    [statement] = instantiate(types or {}, [statement])
    for value in values:
        if not (quantified := bound_by("!", statement)):
            return None
        statement = body_at(quantified, value)
    return statement
