"""Short names for building terms."""

from functools import reduce

from prooftrace.hol.kernel import Theory
from prooftrace.hol.terms import mk_comb, mk_const, mk_var
from prooftrace.hol.types import BOOL, mk_fun, mk_vartype

A, B = mk_vartype("A"), mk_vartype("B")
x, y, z = (mk_var(name, A) for name in "xyz")
p, q, r = (mk_var(name, BOOL) for name in "pqr")
f = mk_var("f", mk_fun(A, A))


def app(*terms):
    return reduce(mk_comb, terms)


def const(theory: Theory, name, ty=None):
    constant = theory.constants[name]
    return mk_const(constant, ty or constant.generic_type)
