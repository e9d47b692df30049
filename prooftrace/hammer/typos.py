"""Warns of likely typos in a goal.

HOL Light reads a mistyped constant as a variable, and a mistyped type as a type variable.
"""

import difflib
from collections.abc import Collection

from prooftrace.hol.parser import Parser
from prooftrace.hol.terms import Term, free_variables, type_variables_in

_LONGEST_USUAL_NAME = 2  # characters of a variable's name, without trailing digits and primes
_SIMILARITY = 0.75  # the least for a known name to be offered as the one that was meant


def typo_warnings(goal: Term, parser: Parser) -> list[str]:
    """Returns up to two lines, on the free variables and the type variables with long names."""
    variables = [free.name for free in free_variables(goal)]
    types = sorted(variable.name for variable in type_variables_in(goal) if variable.name[0] != "?")
    warnings = []
    if names := _suspects(variables, parser.constants):
        warnings.append(f"read as variables, since no constant has that name: {names}")
    if names := _suspects(types, parser.theory.types):
        warnings.append(f"read as type variables, since no type has that name: {names}")
    return warnings


def _suspects(names: list[str], known: Collection[str]) -> str:
    """Lists the long names, each with the closest known one if there is any."""
    spellings = {name.lower(): name for name in sorted(known)}
    suspects = []
    for name in names:
        if len(name.rstrip("'0123456789")) > _LONGEST_USUAL_NAME:
            close = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=_SIMILARITY)
            suspects.append(f"{name} (did you mean {spellings[close[0]]}?)" if close else name)
    return ", ".join(suspects)
