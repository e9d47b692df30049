"""The only code that makes theorems: HOL Light's ten rules, its axioms and its definitions."""

from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import TYPE_CHECKING, NoReturn, final

from prooftrace.hol.limits import LogicError
from prooftrace.hol.substitution import body_at, instantiate, mk_abs, substitute
from prooftrace.hol.terms import (
    EQUALS,
    Abs,
    Comb,
    Constant,
    Term,
    Var,
    free_variables,
    is_free_in,
    mk_comb,
    mk_const,
    mk_eq,
    mk_var,
    sides,
    type_variables_in,
)
from prooftrace.hol.types import (
    BOOL,
    FUN,
    Type,
    TypeOperator,
    TypeVariable,
    mk_fun,
    mk_type,
    type_variables,
)

Sequent = tuple[frozenset[Term], Term]
"""Hypotheses and a conclusion: a statement, proved or not."""

_NONE: frozenset[Term] = frozenset()


@final
class Theorem(Sequent):
    """A sequent that has been derived. Equal to any sequent that states the same."""

    __slots__ = ()

    def __new__(cls, *_: object) -> "Theorem":
        raise TypeError("only the kernel's rules make theorems")

    def __reduce_ex__(self, _: object) -> NoReturn:
        raise TypeError("only the kernel's rules make theorems")

    if TYPE_CHECKING:

        @property
        def hypotheses(self) -> frozenset[Term]: ...

        @property
        def conclusion(self) -> Term: ...

    else:
        hypotheses = property(itemgetter(0))
        conclusion = property(itemgetter(1))


def _theorem(hypotheses: frozenset[Term], conclusion: Term) -> Theorem:
    return tuple.__new__(Theorem, (hypotheses or _NONE, conclusion))


def _parts(theorem: Theorem) -> Sequent:
    if type(theorem) is not Theorem:
        raise LogicError("a rule was given something that is not a theorem")
    return theorem


def _equation(rule: str, theorem: Theorem) -> tuple[frozenset[Term], Term, Term]:
    hypotheses, conclusion = _parts(theorem)
    equated = sides(conclusion)
    if equated is None:
        raise LogicError(f"{rule}: the theorem is not an equation")
    return hypotheses, equated[0], equated[1]


def _union(first: frozenset[Term], second: frozenset[Term]) -> frozenset[Term]:
    return first if second <= first else second if first <= second else first | second


def _whole(rule: str, term: Term) -> Term:
    if term.loose:
        raise LogicError(f"{rule}: the term has a bound variable with no binder")
    return term


def _proposition(rule: str, term: Term) -> Term:
    if term.type is not BOOL:
        raise LogicError(f"{rule}: the term is not a proposition")
    return _whole(rule, term)


def refl(term: Term) -> Theorem:
    """
    --------
    |- t = t
    """
    return _theorem(_NONE, mk_eq(_whole("REFL", term), term))


def trans(first: Theorem, second: Theorem) -> Theorem:
    """
    A |- s = t    B |- t = u
    ------------------------
         A u B |- s = u
    """
    a, s, t = _equation("TRANS", first)
    b, middle, u = _equation("TRANS", second)
    if middle is not t:
        raise LogicError("TRANS: the middle terms differ")
    return _theorem(_union(a, b), mk_eq(s, u))


def comb(functions: Theorem, arguments: Theorem) -> Theorem:
    """
    A |- f = g    B |- x = y
    ------------------------  MK_COMB
       A u B |- f x = g y
    """
    a, f, g = _equation("MK_COMB", functions)
    b, x, y = _equation("MK_COMB", arguments)
    return _theorem(_union(a, b), mk_eq(mk_comb(f, x), mk_comb(g, y)))


def abstract(variable: Term, theorem: Theorem) -> Theorem:
    r"""
          A |- s = t
    ----------------------  ABS, for x not free in A
    A |- (\x. s) = (\x. t)
    """
    a, s, t = _equation("ABS", theorem)
    if type(variable) is not Var:
        raise LogicError("ABS: the term is not a variable")
    if a and is_free_in(variable, *a):
        raise LogicError(f"ABS: {variable.name} is free in a hypothesis")
    return _theorem(a, mk_eq(mk_abs(variable, s), mk_abs(variable, t)))


def beta(term: Term) -> Theorem:
    r"""
    ----------------
    |- (\x. t) x = t
    """
    if not (
        type(term) is Comb
        and type(term.function) is Abs
        and type(term.argument) is Var
        and not is_free_in(term.argument, term.function)
    ):
        raise LogicError(r"BETA: the term is not of the form (\x. t) x")
    return _theorem(_NONE, mk_eq(_whole("BETA", term), body_at(term.function, term.argument)))


def assume(term: Term) -> Theorem:
    """
    ------
    p |- p
    """
    return _theorem(frozenset([_proposition("ASSUME", term)]), term)


def eq_mp(equation: Theorem, theorem: Theorem) -> Theorem:
    """
    A |- p <=> q    B |- p
    ----------------------
          A u B |- q
    """
    a, p, q = _equation("EQ_MP", equation)
    b, proved = _parts(theorem)
    if proved is not p:
        raise LogicError("EQ_MP: the theorem is not the equation's left side")
    return _theorem(_union(a, b), q)


def deduct_antisym(first: Theorem, second: Theorem) -> Theorem:
    """
           A |- p    B |- q
    --------------------------------
    (A - {q}) u (B - {p}) |- p <=> q
    """
    (a, p), (b, q) = _parts(first), _parts(second)
    return _theorem(_union(a - {q} if q in a else a, b - {p} if p in b else b), mk_eq(p, q))


def inst(replacements: Mapping[Var, Term], theorem: Theorem) -> Theorem:
    """
              A |- p
    --------------------------
    A[t1/x1..] |- p[t1/x1..]
    """
    a, p = _parts(theorem)
    for variable, replacement in replacements.items():
        if type(variable) is not Var:
            raise LogicError("INST: what is replaced is not a variable")
        if _whole("INST", replacement).type is not variable.type:
            raise LogicError(f"INST: the replacement for {variable.name} has another type")
    conclusion, *hypotheses = substitute(replacements, (p, *a))
    return _theorem(frozenset(hypotheses), conclusion)


def inst_type(replacements: Mapping[TypeVariable, Type], theorem: Theorem) -> Theorem:
    """
              A |- p
    --------------------------
    A[T1/a1..] |- p[T1/a1..]
    """
    a, p = _parts(theorem)
    for variable, replacement in replacements.items():
        if type(variable) is not TypeVariable or not isinstance(replacement, Type):
            raise LogicError("INST_TYPE: only a type variable can be replaced, and by a type")
    conclusion, *hypotheses = instantiate(replacements, (p, *a))
    return _theorem(frozenset(hypotheses), conclusion)


class Theory:
    """The names in use, and everything that was taken without proof."""

    def __init__(self) -> None:
        self.types = {"bool": BOOL.operator, "fun": FUN}
        self.constants = {"=": EQUALS}
        self.axioms: list[Theorem] = []

    def new_type(self, name: str, arity: int) -> TypeOperator:
        if name in self.types:
            raise LogicError(f"the type name {name} is in use")
        self.types[name] = TypeOperator(name, arity)
        return self.types[name]

    def new_constant(self, name: str, generic_type: Type) -> Constant:
        self._require_unused(name)
        self.constants[name] = Constant(name, generic_type)
        return self.constants[name]

    def new_axiom(self, conclusion: Term, hypotheses: Iterable[Term] = ()) -> Theorem:
        """Take a sequent without proof. It stays on record in `axioms`."""
        assumed = frozenset(_proposition("an axiom", term) for term in hypotheses)
        self.axioms.append(_theorem(assumed, _proposition("an axiom", conclusion)))
        return self.axioms[-1]

    def define_constant(self, name: str, value: Term) -> Theorem:
        """
        --------  for a new c, and a closed t whose type shows all its type variables
        |- c = t
        """
        if free := free_variables(_whole(f"the definition of {name}", value)):
            raise LogicError(f"the definition of {name} has the free variable {free[0].name}")
        if hidden := type_variables_in(value) - type_variables(value.type):
            lacking = min(variable.name for variable in hidden)
            raise LogicError(f"the type of {name} lacks its definition's type variable {lacking}")
        constant = mk_const(self.new_constant(name, value.type), value.type)
        return _theorem(_NONE, mk_eq(constant, value))

    def define_type(
        self, name: str, abs_name: str, rep_name: str, inhabited: Theorem
    ) -> tuple[Theorem, Theorem]:
        """
                              |- P t
        ---------------------------------------------------  for a closed P
        |- abs (rep a) = a    |- P r <=> rep (abs r) = r
        """
        hypotheses, witness = _parts(inhabited)
        if hypotheses or type(witness) is not Comb:
            raise LogicError(f"the definition of type {name} needs a theorem of the form |- P t")
        predicate, old = witness.function, witness.argument.type
        if free := free_variables(predicate):
            raise LogicError(f"the predicate of type {name} has the free variable {free[0].name}")
        if abs_name == rep_name:
            raise LogicError(f"type {name} gives both its constants the name {abs_name}")
        self._require_unused(abs_name, rep_name)
        parameters = sorted(type_variables_in(predicate), key=lambda variable: variable.name)
        new = mk_type(self.new_type(name, len(parameters)), *parameters)
        to_new = mk_const(self.new_constant(abs_name, mk_fun(old, new)), mk_fun(old, new))
        to_old = mk_const(self.new_constant(rep_name, mk_fun(new, old)), mk_fun(new, old))
        a, r = mk_var("a", new), mk_var("r", old)
        round_trip = mk_eq(mk_comb(to_old, mk_comb(to_new, r)), r)
        return (
            _theorem(_NONE, mk_eq(mk_comb(to_new, mk_comb(to_old, a)), a)),
            _theorem(_NONE, mk_eq(mk_comb(predicate, r), round_trip)),
        )

    def _require_unused(self, *names: str) -> None:
        for name in names:
            if name in self.constants:
                raise LogicError(f"the constant name {name} is in use")
