r"""The token grammar: a formula is a tree in prefix order, and a token is `HEAD/ARITY`.

cNAME  a constant                        !   a universal quantifier
fN     the Nth free variable to appear   \   an abstraction: its body, then its arguments
bN     the variable of the Nth binder    |-  a hypothesis, then the rest of the sequent
       above it, from the outermost

Outermost quantifiers are dropped, so `!n. SUC n = m` is `c=/2 cSUC/1 f0/0 f1/0`.
"""

from collections.abc import Iterable

FORALL = "!"
LAMBDA = "\\"
TURNSTILE = "|-"


def token_of(head: str, arity: int) -> str:
    return f"{head}/{arity}"


def parts_of(token: str) -> tuple[str, int]:
    """Splits a token into its head and its arity."""
    head, _, arity = token.rpartition("/")
    return head, int(arity)


def is_variable(token: str) -> bool:
    return token[0] in "fb"


def constants_in(tokens: Iterable[str]) -> list[str]:
    """Returns the names of the constants, each once, in order of appearance."""
    return list(dict.fromkeys(parts_of(token)[0][1:] for token in tokens if token[0] == "c"))


def is_well_formed(tokens: Iterable[str]) -> bool:
    """Whether the tokens are exactly one tree, with each bound variable under its binder.

    Tokens have no types, so types are not checked.
    """
    slots = [0]  # for each subtree that is still to come, the binders above it
    for token in tokens:
        if not slots:
            return False
        binders = slots.pop()
        head, arity = parts_of(token)
        slots += [binders] * arity
        if head in (FORALL, LAMBDA) and arity:
            slots[-1] += 1
        elif head[0] == "b":
            if int(head[1:]) >= binders:
                return False
        elif head[0] not in "cf" and head != TURNSTILE:
            return False
    return not slots
