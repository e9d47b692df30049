"""OpenTheory's rules that the kernel lacks, derived from its own.

A theorem is its position in the library, so each derivation is recorded like any other proof.
"""

from collections.abc import Iterable, Mapping

from prooftrace.formats.library import Library
from prooftrace.hol.limits import LogicError
from prooftrace.hol.steps import Operand, Rule, Step, Substitution
from prooftrace.hol.substitution import unused_variable
from prooftrace.hol.terms import Abs, Comb, Term, Var, free_variables, is_free_in, mk_comb, sides


class Rules:
    """Applies primitive and derived rules, and records their steps in a library."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def of_term(self, rule: Rule, term: Term) -> int:
        return self._library.record(Step(rule), term)

    def of_one(self, rule: Rule, operand: Operand, theorem: int) -> int:
        return self._library.record(Step(rule, theorem), operand)

    def of_two(self, rule: Rule, left: int, right: int) -> int:
        return self._library.record(Step(rule, left, right), None)

    def sides(self, theorem: int) -> tuple[Term, Term]:
        equated = sides(self._library.theorems[theorem].conclusion)
        if equated is None:
            raise LogicError("the theorem is not an equation")
        return equated

    def sym(self, theorem: int) -> int:
        """From `s = t`, rewrite the first `s` of `s = s`."""
        same = self.of_term(Rule.REFL, self.sides(theorem)[0])
        equation = self._library.theorems[same].conclusion
        assert type(equation) is Comb
        assert type(equation.function) is Comb
        equals = self.of_term(Rule.REFL, equation.function.function)
        rewrite = self.of_two(Rule.MK_COMB, self.of_two(Rule.MK_COMB, equals, theorem), same)
        return self.of_two(Rule.EQ_MP, rewrite, same)

    def prove_hypothesis(self, lemma: int, theorem: int) -> int:
        """From `A |- p` and `B |- q`, derive `A u (B - {p}) |- q`."""
        equivalence = self.of_two(Rule.DEDUCT_ANTISYM_RULE, lemma, theorem)
        return self.of_two(Rule.EQ_MP, equivalence, lemma)

    def weakened(self, theorem: int, hypotheses: Iterable[Term]) -> int:
        """From `A |- p`, derive `A u hypotheses |- p`."""
        for hypothesis in hypotheses:
            if hypothesis not in self._library.theorems[theorem].hypotheses:
                theorem = self.prove_hypothesis(self.of_term(Rule.ASSUME, hypothesis), theorem)
        return theorem

    def beta(self, redex: Term) -> int:
        r"""Derive `|- (\x. t) u = t[u/x]`, through a variable that is not free in the function."""
        if type(redex) is not Comb or type(function := redex.function) is not Abs:
            raise LogicError(r"the term is not of the form (\x. t) u")
        if type(redex.argument) is Var and not is_free_in(redex.argument, function):
            return self.of_term(Rule.BETA, redex)
        variable = unused_variable(function)
        trivial = self.of_term(Rule.BETA, mk_comb(function, variable))
        return self.of_one(Rule.INST, Substitution({variable: redex.argument}), trivial)

    def values(self, theorem: int, variables: list[Var]) -> dict[Var, Term]:
        """Return each variable's value from the hypotheses, which must be one `v = t` for each."""
        hypotheses, conclusion = self._library.theorems[theorem]
        equations = [sides(hypothesis) for hypothesis in hypotheses]
        values = dict(filter(None, equations))
        if not len(variables) == len(hypotheses) == len(values) or set(variables) != set(values):
            raise LogicError("the hypotheses are not one equation for each variable of the list")
        for variable in free_variables(conclusion):
            if variable not in values:
                raise LogicError(f"the free variable {variable.name} is not in the list")
        return {variable: values[variable] for variable in variables}

    def specification(self, theorem: int, definitions: Mapping[Var, int]) -> int:
        """Put each variable's new constant in its place, and discharge its equation."""
        constants = {variable: self.sides(step)[0] for variable, step in definitions.items()}
        theorem = self.of_one(Rule.INST, Substitution(constants), theorem)
        for definition in definitions.values():
            theorem = self.prove_hypothesis(definition, theorem)
        return theorem

    def closed_bijections(self, there: int, back: int) -> tuple[int, int]:
        r"""
               |- abs (rep a) = a               |- P r <=> rep (abs r) = r
        ------------------------------    ------------------------------------
        |- (\a. abs (rep a)) = (\a. a)    |- (\r. rep (abs r) = r) = (\r. P r)
        """
        a = self.sides(there)[1]
        holds = self.sides(back)[0]
        assert type(holds) is Comb
        r = holds.argument
        return self.of_one(Rule.ABS, a, there), self.of_one(Rule.ABS, r, self.sym(back))
