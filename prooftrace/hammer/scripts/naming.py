"""Names the variables that a script quotes and whose names HOL Light made up, such as `a0`.

Such a name changes with the goal and with the version of HOL Light, and so breaks a script.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from prooftrace.hammer.scripts.editing import Check
from prooftrace.hammer.scripts.quoting import fresh_name, is_generated
from prooftrace.hammer.scripts.runner import ScriptRunner
from prooftrace.hammer.scripts.script import (
    Branches,
    Script,
    ScriptStep,
    branched,
    parsed,
    steps_of,
)
from prooftrace.hammer.scripts.source import listed, quotations, with_quotations
from prooftrace.hammer.shapes import bound_by, head_of, operands
from prooftrace.hol.terms import Term, Var, free_variables, mk_var
from prooftrace.hol_light.described import Goal

_WORD_OR_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|[\w']+""")
_MAX_UNROLLED = 24  # steps of stripping on one branch

_STRIPS = re.compile(r"(REPEAT ?)?(GEN_TAC|STRIP_TAC|\(STRIP_TAC ORELSE EQ_TAC\))")
_TAKES_APART = re.compile(r"(STRUCT_CASES_TAC|STRIP_ASSUME_TAC)(.+)")  # and its theorem
_INDUCTIONS = {"INDUCT_TAC": "num_INDUCTION", "LIST_INDUCT_TAC": "list_INDUCT"}
"""Tactics that choose names themselves, and the theorems that they apply."""

# For each connective of a condition, the step that takes it apart and leaves the parts conditions.
_UNPACKING = {"/\\": "GEN_REWRITE_TAC I [IMP_CONJ]", "\\/": "DISCH_THEN(DISJ_CASES_THEN MP_TAC)"}


class VariableNamer:
    """Puts X_GEN_TAC or X_CHOOSE_THEN before each step that brings in a name that is quoted later.

    The names in `taken`, such as those of the statement, are neither replaced nor given out.
    """

    def __init__(self, runner: ScriptRunner, quote: Callable[[Term], str], taken: set[str]) -> None:
        self._runner = runner
        self._quote = quote
        self._taken = taken

    def named(self, script: Script, goal: Goal, works: Check) -> Script:
        """Names what it can. Each success leaves a step fewer that brings in such a name."""
        for _ in list(steps_of(script)):
            variant = next(filter(works, self._variants(script, [goal])), None)
            if variant is None:
                break
            script = variant
        return script

    def _variants(self, script: Script, goals: Sequence[Goal]) -> Iterator[Script]:
        """Yields scripts in which one step's variables are named."""
        for position, part in enumerate(script):
            before, rest = script[:position], script[position + 1 :]
            subgoals = self._runner.subgoals((part,), goals)
            if subgoals is None or not self._generated_in(script[position:]):
                return
            if isinstance(part, Branches):
                for number, branch in enumerate(part.scripts):
                    own = goals[number : number + 1] if len(part.scripts) > 1 else goals
                    for variant in self._variants(branch, own[:1]):
                        changed = (*part.scripts[:number], variant, *part.scripts[number + 1 :])
                        yield (*before, Branches(changed), *rest)
            elif wanted := self._generated_in(rest) & (_names(subgoals) - _names(goals)):
                for variant in self._introductions(part, goals, wanted, rest):
                    yield before + variant
            goals = subgoals

    def _generated_in(self, script: Script) -> set[str]:
        return set(filter(is_generated, _quoted_words(script))) - self._taken

    def _introductions(
        self, step: ScriptStep, goals: Sequence[Goal], wanted: set[str], rest: Script
    ) -> Iterator[Script]:
        """Yields replacements of a step and the rest, in which the wanted variables have names."""
        if step.text in _INDUCTIONS:
            start = parsed(f"MATCH_MP_TAC {_INDUCTIONS[step.text]} THEN CONJ_TAC")
            opened = self._runner.subgoals((step,), goals) or []
            new = [each for each in _variables(opened) if each.name not in _names(goals)]
            names = self._new_names(opened, rest)
            for order in (new, new[::-1]):
                naming = self._gen_tacs([names(variable) for variable in order])
                cases = Branches(((), (*naming, ScriptStep("DISCH_TAC"))))
                yield (*start, cases, *_renamed(rest, names.chosen))
        elif _STRIPS.fullmatch(step.text):
            names = self._new_names(goals, rest)
            naming = branched([self._unrolled(goal, wanted, names) for goal in goals])
            renamed = _renamed(rest, names.chosen)
            yield naming + renamed
            yield (*naming, step, *renamed)
        elif found := _TAKES_APART.fullmatch(step.text):
            assume = replace(step, text=f"MP_TAC{found[2]}")
            names = self._new_names(goals, rest)
            assumed = self._runner.subgoals((assume,), goals) or []
            naming = branched([self._unrolled(goal, wanted, names) for goal in assumed])
            yield (
                assume,
                *naming,
                ScriptStep(f"DISCH_THEN {found[1]}"),
                *_renamed(rest, names.chosen),
            )

    def _new_names(self, goals: Sequence[Goal], rest: Script) -> "_NewNames":
        return _NewNames(self._taken | _names(goals) | _quoted_words(rest))

    def _unrolled(self, goal: Goal, wanted: set[str], names: "_NewNames", depth: int = 0) -> Script:
        """Strips a goal one connective at a time, until the wanted variables have got names."""
        variables: list[Var] = []
        while bound_by("!", goal.conclusion):
            opened = self._runner.apply(ScriptStep("GEN_TAC"), goal)
            new = [each for each in _variables(opened or []) if each.name not in _names([goal])]
            if not opened or not new:
                break
            variables += new
            [goal] = opened
        found = {variable.name for variable in variables}
        start = self._gen_tacs([names(variable) for variable in variables])
        rest: Script = ()
        if wanted - found and depth < _MAX_UNROLLED:
            rest = self._unrolled_connective(goal, wanted - found, names, depth + 1)
        return start + rest if rest or wanted & found else ()

    def _unrolled_connective(
        self, goal: Goal, wanted: set[str], names: "_NewNames", depth: int
    ) -> Script:
        condition = operands("==>", goal.conclusion)[:1]
        connective = head_of(condition[0]) if condition else ""
        if connective == "?":
            text = "DISCH_THEN(CHOOSE_THEN MP_TAC)"
        elif connective in _UNPACKING and _has_witness(condition[0]):
            text = _UNPACKING[connective]
        else:
            text = "EQ_TAC" if head_of(goal.conclusion) == "=" else "STRIP_TAC"
        subgoals = self._runner.apply(ScriptStep(text), goal) or []
        new = [each for each in _variables(subgoals) if each.name not in _names([goal])]
        if connective == "?" and new:
            text = f"DISCH_THEN(X_CHOOSE_THEN {self._quote(names(new[0]))} MP_TAC)"
        found = {variable.name for variable in new}
        left = wanted - found
        rest = branched([self._unrolled(each, left, names, depth) for each in subgoals if left])
        return (ScriptStep(text), *rest) if rest or wanted & found else ()

    def _gen_tacs(self, variables: Sequence[Var]) -> Script:
        quoted = [self._quote(variable) for variable in variables]
        if len(quoted) > 1:
            return (ScriptStep(f"MAP_EVERY X_GEN_TAC {listed(quoted)}"),)
        return tuple(ScriptStep(f"X_GEN_TAC {each}") for each in quoted)


class _NewNames:
    """Gives each generated name a plain one, and the same one each time."""

    def __init__(self, taken: set[str]) -> None:
        self.chosen: dict[str, str] = {}
        self._taken = taken

    def __call__(self, variable: Var) -> Var:
        if is_generated(variable.name) and variable.name not in self.chosen:
            self.chosen[variable.name] = fresh_name(variable.type, self._taken)
        name = self.chosen.get(variable.name, variable.name)
        self._taken.add(name)
        return mk_var(name, variable.type)


def _has_witness(condition: Term) -> bool:
    """Whether stripping a condition would choose a witness."""
    if head_of(condition) in _UNPACKING:
        return any(map(_has_witness, operands(head_of(condition), condition)))
    return head_of(condition) == "?"


def _variables(goals: Sequence[Goal]) -> list[Var]:
    return free_variables(*(term for goal in goals for term in goal.terms))


def _names(goals: Sequence[Goal]) -> set[str]:
    return {variable.name for variable in _variables(goals)}


def _quoted_words(script: Script) -> set[str]:
    quoted = [each for step in steps_of(script) for each in quotations(step.text)]
    return {word for each in quoted for word in _WORD_OR_STRING.findall(each)}


def _renamed(script: Script, names: dict[str, str]) -> Script:
    def rename(quoted: str) -> str:
        return _WORD_OR_STRING.sub(lambda word: names.get(word[0], word[0]), quoted)

    return tuple(
        replace(part, text=with_quotations(part.text, rename))
        if isinstance(part, ScriptStep)
        else Branches(tuple(_renamed(branch, names) for branch in part.scripts))
        for part in script
    )
