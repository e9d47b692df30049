"""Proposes what an inductive relation's definition gives: rule induction, and inversion."""

from collections.abc import Iterator, Sequence

from prooftrace.hammer.building import applied_to, fresh_variable
from prooftrace.hammer.lemmas.definitions import Relation, as_application, relation_name
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.lemma import cite
from prooftrace.hammer.lemmas.rewrites import OwnTheory
from prooftrace.hammer.proposers.quoting import (
    Template,
    assumptions_about,
    nameable_variables,
    quotable_subterms,
    undischarge_all,
)
from prooftrace.hammer.shapes import claim_of, conjuncts, head_of, mentions_only, operands, spine
from prooftrace.hammer.tactics import THEN_SIMPLIFY, Tactic
from prooftrace.hol.terms import Term, Var, free_variables, mk_eq
from prooftrace.hol_light.described import Goal

_MAX_PREMISES = 3  # assumptions that are instances of relations
_UNWINDING = ("IMP_CONJ", "RIGHT_FORALL_IMP_THM", "FORALL_UNWIND_THM1")
_STRONG_WEIGHT = 0.5
_INDIRECT_WEIGHT = 0.5  # of an induction on a relation of terms, or an inversion of variables


def rule_inductions(goal: Goal, theory: OwnTheory, index: LemmaIndex) -> Iterator[Tactic]:
    """Yields inductions on the derivations of the relations that are assumed."""
    premises = [each for each in reversed(goal.assumptions) if _relation_of(each, theory)]
    if mentions_only(nameable_variables(goal), *goal.terms):
        for premise in premises[:_MAX_PREMISES]:
            relation = theory.relations[relation_name(premise)]
            yield from _inductions(goal, premise, relation, theory, index)


def inversions(goal: Goal, theory: OwnTheory, index: LemmaIndex) -> Iterator[Tactic]:
    """Yields tactics that put the rules which could have derived a relation in its place.

    That settles most where an argument is more than a variable, so those go together first.
    """
    claims = {
        part: relation
        for part in (quotable_subterms(goal) if theory.relations else ())
        if (relation := _relation_of(part, theory)) and relation.cases
    }
    specific = [
        claim
        for claim, relation in claims.items()
        if any(head_of(each) for each in as_application(claim)[1][relation.parameters :])
    ]
    groups = [(specific, 2.0)] if specific else []
    groups += [([each], _INDIRECT_WEIGHT) for each in list(claims)[:_MAX_PREMISES]]
    for group, weight in groups:
        template = Template()
        theorems = dict.fromkeys(cases.name for each in group if (cases := claims[each].cases))
        steps = (
            f"{undischarge_all(goal)}"
            f"MAP_EVERY (SUBST1_TAC o ONCE_REWRITE_CONV[{'; '.join(theorems)}]) "
            f"{template.listed(sorted(group, key=lambda claim: claim.size))} THEN "
            "REWRITE_TAC[{lemmas}] THEN CONV_TAC(DEPTH_CONV UNWIND_CONV)"
        )
        yield Tactic("invert", steps, cite(theory.datatype_facts()), template.terms, weight)


def direct_inductions(goal: Goal, theory: OwnTheory, index: LemmaIndex) -> Iterator[Tactic]:
    """Yields inductions for a goal that has the form of the theorem's conclusion already.

    That is the only way to use the theorem of mutual relations, or of mutual datatypes.
    """
    lemmas = [each.induction for each in theory.relations.values()]
    lemmas += [lemma for name in theory.constants for lemma in index.mentioning(name)[:1]]
    for lemma in dict.fromkeys(lemmas):
        parts = list(conjuncts(lemma.conclusion)) if lemma.conclusion else []
        is_mutual = len(parts) > 1 and not any(head_of(claim_of(each)) for each in parts)
        if is_mutual and len(parts) == len(list(conjuncts(goal.conclusion))):
            template = f"MATCH_MP_TAC {lemma.name} THEN REPEAT CONJ_TAC{THEN_SIMPLIFY}"
            yield Tactic("rule_induct", template, theory.rewrites())
            if len(parts) == 2:
                swapped = f"GEN_REWRITE_TAC I [CONJ_SYM] THEN {template}"
                yield Tactic("rule_induct", swapped, theory.rewrites())


def _relation_of(claim: Term, theory: OwnTheory) -> Relation | None:
    relation = theory.relations.get(relation_name(claim))
    return relation if relation and len(as_application(claim)[1]) == relation.arity else None


def _inductions(
    goal: Goal, premise: Term, relation: Relation, theory: OwnTheory, index: LemmaIndex
) -> Iterator[Tactic]:
    """Yields inductions on the derivation of a premise. All but its parameters is generalized."""
    arguments = as_application(premise)[1]
    fixed = free_variables(*arguments[: relation.parameters])
    indices = arguments[relation.parameters :]
    own = [each for each in free_variables(*indices) if each not in fixed]
    moved = [each for each in assumptions_about(goal, own) if each is not premise]
    staying = free_variables(*(each for each in goal.assumptions if each not in [*moved, premise]))
    others = [
        v for v in free_variables(goal.conclusion, *moved) if v not in [*own, *fixed, *staying]
    ]
    template = Template()
    finish, lemmas = THEN_SIMPLIFY, theory.rewrites()
    if own == indices:
        start = template.undischarging(goal, moved) + template.generalizing(others)
        start += template.undischarging(goal, [premise]) + template.generalizing(own)
    else:
        claim = _with_equations(goal, premise, relation, moved, [*own, *others], index)
        start = f"SUBGOAL_THEN {template.slot(claim)} (fun th -> ASM_MESON_TAC[th]) THEN "
        finish = " THEN REWRITE_TAC[{lemmas}]"  # The simplifier would loop on the equations.
        lemmas = (*cite(theory.datatype_facts()), *index.cite(*_UNWINDING))
    weight = 1.0 if own == indices else _INDIRECT_WEIGHT
    theorems = {relation.induction.name: weight}
    if relation.rules:  # This one also assumes that the rule's premises are in the relation.
        strong = f"(derive_strong_induction({relation.rules.name},{relation.induction.name}))"
        theorems[strong] = weight * _STRONG_WEIGHT
    for theorem, own_weight in theorems.items():
        steps = f"{start}MATCH_MP_TAC {theorem} THEN REPEAT CONJ_TAC{finish}"
        yield Tactic("rule_induct", steps, lemmas, template.terms, own_weight)


def _with_equations(
    goal: Goal,
    premise: Term,
    relation: Relation,
    conditions: Sequence[Term],
    variables: Sequence[Var],
    index: LemmaIndex,
) -> Term:
    """Restates a goal about `R (f x)` as `!a. R a ==> !x. a = f x ==> ...`, for an induction."""
    build = index.builder
    head, arguments = as_application(premise)
    indices = arguments[relation.parameters :]
    names: list[Var] = []
    for each in indices:
        names.append(fresh_variable("a", each.type, *goal.terms, *names))
    equations = list(map(mk_eq, names, indices))
    claim = build.for_all(variables, build.implication([*equations, *conditions], goal.conclusion))
    general = applied_to(head, [*arguments[: relation.parameters], *names])
    if operands("IN", premise):
        general = applied_to(spine(premise)[0], [names[0], spine(premise)[1][1]])
    return build.for_all(names, build.implication([general], claim))
