"""First-order matching: the types and terms that turn a pattern into a given term."""

from prooftrace.hol.steps import Substitution, TypeSubstitution
from prooftrace.hol.terms import Abs, Bound, Comb, Const, Term, Var, mk_var
from prooftrace.hol.types import Type, TypeInstantiation, TypeVariable, match_type


def match(pattern: Term, term: Term) -> tuple[TypeSubstitution, Substitution] | None:
    """Returns what INST_TYPE and then INST take to turn `pattern` into `term`, or None.

    Either substitution may be empty.
    """
    types: dict[TypeVariable, Type] = {}
    values: dict[Var, Term] = {}
    stack = [(pattern, term)]
    seen = set()
    while stack:
        ours, theirs = pair = stack.pop()
        if pair in seen:
            continue
        seen.add(pair)
        if type(ours) is Comb and type(theirs) is Comb:
            stack += [(ours.argument, theirs.argument), (ours.function, theirs.function)]
            continue
        if type(ours) is Abs and type(theirs) is Abs:
            stack.append((ours.body, theirs.body))
        elif type(ours) is Var:
            if theirs.loose or values.setdefault(ours, theirs) is not theirs:
                return None
        elif not _is_same_leaf(ours, theirs):
            return None
        if (wider := match_type(ours.type, theirs.type, types)) is None:
            return None
        types = wider
    instantiation = TypeInstantiation(types)
    terms: dict[Var, Term] = {}
    for variable, value in values.items():
        # Two variables of one name may come to have one type.
        typed = mk_var(variable.name, instantiation.of(variable.type))
        if terms.setdefault(typed, value) is not value:
            return None
    return (
        TypeSubstitution({old: new for old, new in types.items() if new is not old}),
        Substitution({old: new for old, new in terms.items() if new is not old}),
    )


def _is_same_leaf(ours: Term, theirs: Term) -> bool:
    if type(ours) is Const and type(theirs) is Const:
        return ours.constant is theirs.constant
    return type(ours) is Bound and type(theirs) is Bound and ours.index == theirs.index
