"""A proof as the search finds it: a tree of tactics."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from prooftrace.hammer.tactics import Tactic
from prooftrace.hol.parser import Parser
from prooftrace.hol.printer import exact_text
from prooftrace.hol.terms import Term
from prooftrace.hol_light.described import Goal


class Proof(NamedTuple):
    """A tactic that was applied to a goal, and a proof of each subgoal that it left."""

    goal: Goal
    tactic: Tactic
    effort: float  # that this one tactic took
    subproofs: tuple["Proof", ...]

    def parts(self) -> Iterator["Proof"]:
        """Yields this proof and all within it, in preorder."""
        yield self
        for subproof in self.subproofs:
            yield from subproof.parts()

    @property
    def total_effort(self) -> float:
        return sum(part.effort for part in self.parts())

    def with_lemmas(self, is_kept: Callable[[str], bool]) -> "Proof":
        """Returns the tree with only those lemmas whose names are kept."""
        lemmas = tuple(lemma for lemma in self.tactic.lemmas if is_kept(lemma.name))
        subproofs = tuple(subproof.with_lemmas(is_kept) for subproof in self.subproofs)
        return self._replace(tactic=self.tactic._replace(lemmas=lemmas), subproofs=subproofs)


def quotation(
    parser: Parser, term: Term, binder_names: Sequence[str] = (), concise: bool = False
) -> str:
    """Writes a term between backquotes, with the type annotations that it needs."""
    text = exact_text(term, parser.notation, parser.constants, binder_names, concise)
    # Only a string literal can hold a backquote, and there it can be written by its code.
    return "`" + text.replace("`", r"\096") + "`"


def script_of(statement: str, tactic: str) -> str:
    return f"prove\n ({statement},\n  {tactic})"
