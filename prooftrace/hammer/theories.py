"""The names of HOL Light's constants, grouped by the theory that they belong to."""

LOGIC = frozenset(["=", "T", "F", "~", "/\\", "\\/", "==>", "!", "?", "?!", "COND"])
NUMERALS = frozenset(["NUMERAL", "BIT0", "BIT1", "_0"])

_ORDERED_RING = "add sub mul neg pow abs max min le lt ge gt of_num sgn".split()  # noqa: SIM905
_DIVISIBILITY = ["divides", "coprime", "gcd", "lcm", "mod"]

NUM = frozenset("+ * - < <= > >= SUC PRE EXP DIV MOD MAX MIN EVEN ODD".split())  # noqa: SIM905
INT = frozenset([*(f"int_{name}" for name in _ORDERED_RING), "div", "rem"])
REAL = frozenset(f"real_{name}" for name in (*_ORDERED_RING, "inv", "div"))
NUM_DIVISIBILITY = frozenset(f"num_{name}" for name in _DIVISIBILITY)
INT_DIVISIBILITY = frozenset(f"int_{name}" for name in _DIVISIBILITY)
SETS = frozenset(
    "IN EMPTY INSERT UNIV UNION UNIONS INTER INTERS DIFF DELETE SUBSET PSUBSET DISJOINT IMAGE "  # noqa: SIM905
    "GSPEC SETSPEC".split()
)
PRODUCTS = frozenset(["*", "int_mul", "real_mul"])
CASTS = frozenset(["int_of_num", "real_of_num"])
LITERALS = NUMERALS | CASTS | {"int_neg", "real_neg", "real_div"}  # as in `-- &1 / &2`

_UNSIGNED = {
    "add": "(+ {0} {1})",
    "le": "(<= {0} {1})",
    "lt": "(< {0} {1})",
    "ge": "(>= {0} {1})",
    "gt": "(> {0} {1})",
    "max": "(ite (< {0} {1}) {1} {0})",
    "min": "(ite (< {0} {1}) {0} {1})",
}
_SIGNED = _UNSIGNED | {"sub": "(- {0} {1})", "neg": "(- {0})", "abs": "(abs {0})", "of_num": "{0}"}

LINEAR_DEFINITIONS = {
    **{f"{ty}_{name}": meaning for ty in ("int", "real") for name, meaning in _SIGNED.items()},
    **dict(zip(["+", "<=", "<", ">=", ">", "MAX", "MIN"], _UNSIGNED.values(), strict=True)),
    "-": "(ite (< {0} {1}) 0 (- {0} {1}))",
    "SUC": "(+ {0} 1)",
    "PRE": "(ite (< {0} 1) 0 (- {0} 1))",
}
"""What each constant of linear arithmetic means, in SMT-LIB. {0} and {1} are its arguments."""

LINEAR = frozenset(LINEAR_DEFINITIONS)
