"""The ten rules on named variables, slow and obvious, to test the real kernel against.

A type is a variable's name, or ("bool",) or ("fun", a, b). A term is ("var", name, type),
("eq", type), ("app", f, x) or ("abs", variable, body). A theorem is (hypotheses, conclusion).
"""

import itertools

BOOL = ("bool",)
_fresh = itertools.count()


class RefusedError(Exception):
    pass


def require(condition):
    if not condition:
        raise RefusedError


def fun(a, b):
    return ("fun", a, b)


def type_of(term):
    match term:
        case ("var", _, ty):
            return ty
        case ("eq", ty):
            return fun(ty, fun(ty, BOOL))
        case ("abs", variable, body):
            return fun(type_of(variable), type_of(body))
        case ("app", function, _):
            return type_of(function)[2]


def app(function, argument):
    require(type_of(function)[:2] == ("fun", type_of(argument)))
    return ("app", function, argument)


def eq(left, right):
    return app(app(("eq", type_of(left)), left), right)


def sides(term):
    match term:
        case ("app", ("app", ("eq", _), left), right):
            return left, right
    raise RefusedError


def frees(term):
    match term:
        case ("var", _, _):
            return {term}
        case ("app", function, argument):
            return frees(function) | frees(argument)
        case ("abs", variable, body):
            return frees(body) - {variable}
    return set()


def alpha(s, t, pairs=()):
    match s, t:
        case ("app", f, x), ("app", g, y):
            return alpha(f, g, pairs) and alpha(x, y, pairs)
        case ("abs", v, b), ("abs", w, c):
            return v[2] == w[2] and alpha(b, c, ((v, w), *pairs))
    for v, w in pairs:
        if s == v or t == w:
            return s == v and t == w
    return s == t


def subst(term, theta):
    """Renames every binder to a name that has never been used, so nothing can be captured."""
    match term:
        case ("app", function, argument):
            return ("app", subst(function, theta), subst(argument, theta))
        case ("abs", variable, body):
            new = ("var", f"fresh {next(_fresh)}", variable[2])
            return ("abs", new, subst(body, {**theta, variable: new}))
    return theta.get(term, term)


def retype(thing, theta):
    match thing:
        case str():
            return theta.get(thing, thing)
        case ("var", name, ty):
            return ("var", name, retype(ty, theta))
    return (thing[0], *(retype(part, theta) for part in thing[1:]))


def without(hypotheses, term):
    return [other for other in hypotheses if not alpha(other, term)]


def refl(term):
    return [], eq(term, term)


def trans(first, second):
    (s, t), (middle, u) = sides(first[1]), sides(second[1])
    require(alpha(t, middle))
    return first[0] + second[0], eq(s, u)


def comb(first, second):
    (f, g), (x, y) = sides(first[1]), sides(second[1])
    return first[0] + second[0], eq(app(f, x), app(g, y))


def abstract(variable, theorem):
    s, t = sides(theorem[1])
    require(variable[0] == "var" and not any(variable in frees(term) for term in theorem[0]))
    return theorem[0], eq(("abs", variable, s), ("abs", variable, t))


def beta(term):
    match term:
        case ("app", ("abs", variable, body) as function, ("var", _, _) as argument):
            require(argument not in frees(function))
            return [], eq(term, subst(body, {variable: argument}))
    raise RefusedError


def assume(term):
    require(type_of(term) == BOOL)
    return [term], term


def eq_mp(equation, theorem):
    p, q = sides(equation[1])
    require(alpha(p, theorem[1]))
    return equation[0] + theorem[0], q


def deduct_antisym(first, second):
    hypotheses = without(first[0], second[1]) + without(second[0], first[1])
    return hypotheses, eq(first[1], second[1])


def inst(theta, theorem):
    require(all(type_of(variable) == type_of(term) for variable, term in theta.items()))
    return [subst(term, theta) for term in theorem[0]], subst(theorem[1], theta)


def inst_type(theta, theorem):
    *hypotheses, conclusion = (retype(subst(term, {}), theta) for term in (*theorem[0], theorem[1]))
    return hypotheses, conclusion
