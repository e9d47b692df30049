"""Goals as text, in the words of HOL Light's own printer."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Limit, Session
from utils.errors import InputError

_PRINTING_LIMIT = Limit.only(seconds=10.0)

# OCaml that takes a packed goal to one JSON text: its terms, and its free variables' types.
# A user's file may well bind `map`, `rev` or `fst` to a definition.
_DESCRIBE = """fun packed ->
  let assumptions, conclusion = Goals.unpacked packed in
  let terms = conclusion :: List.rev_map (fun (_, th) -> concl th) assumptions in
  let typed (Var (name, ty)) = Goals.each Goals.quoted [name; string_of_type ty] in
  let shown term = Goals.quoted (string_of_term term) in
  Format.set_margin 1000000;
  [Goals.array [Goals.each shown terms; Goals.each typed (freesl terms)]]
"""


@dataclass(frozen=True, eq=False)
class TacticGoal:
    """A goal or a subgoal. Two are equal if they differ only in the names of bound variables."""

    conclusion: str
    assumptions: tuple[str, ...]  # the oldest first
    variables: Mapping[str, str]  # the type of each free variable
    inner: Goal = field(repr=False)

    @classmethod
    def shown(cls, goal: Goal, session: Session) -> "TacticGoal":
        """Has HOL Light print a goal, since only it knows the names of the bound variables."""
        literal = "".join(f"\\{byte:03}" for byte in goal.packed)
        reply = session.attempt("strings", _PRINTING_LIMIT, f'({_DESCRIBE}) "{literal}"')
        if reply.verdict != "done":
            raise InputError(f"HOL Light cannot print a goal: {reply.reason}")
        (conclusion, *assumptions), variables = json.loads(reply.fields[0].decode(errors="replace"))
        return cls(conclusion, tuple(assumptions), dict(sorted(variables)), goal)

    def __str__(self) -> str:
        """Returns a line for each assumption, and then the conclusion after `?-`."""
        numbered = [f"{number} [{text}]" for number, text in enumerate(self.assumptions)]
        return "\n".join([*numbered, f"?- {self.conclusion}"])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TacticGoal) and self.inner.terms == other.inner.terms

    def __hash__(self) -> int:
        return hash(self.inner.terms)
