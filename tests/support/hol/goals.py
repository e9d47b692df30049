"""Goals over the core, made without HOL Light."""

from prooftrace.formats.statements import core_statements
from prooftrace.hol_light.described import Goal


def goal_of(text, *assumptions):
    parse = core_statements().parser.term
    return Goal(parse(text), tuple(map(parse, assumptions)), text.encode())
