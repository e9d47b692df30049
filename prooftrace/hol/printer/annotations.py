"""Which parts of a term must show their types, for a parser to infer all the others."""

from prooftrace.hol.inference import Guess, Unifier
from prooftrace.hol.notation import Notation
from prooftrace.hol.printer.syntax import Call, Lambda, Name, Tree, is_constant
from prooftrace.hol.types import FUN


class Annotations:
    """Infers what a parser would from the bare text, and learns each type that is written."""

    def __init__(self, tree: Tree, notation: Notation) -> None:
        self._notation, self._unifier = notation, Unifier()
        self._guesses: dict[Tree, Guess] = {}
        self._known: set[Guess] = set()
        self._infer(tree)

    def needs_type(self, tree: Name | Call) -> bool:
        """Ask once its parts have been written. A yes is taken as a promise to write the type."""
        guess = self._guesses[tree]
        if None not in [part.head for part in self._unifier.parts(guess, self._known)]:
            return False
        self._unifier.unify(guess, self._unifier.exactly(tree.type))
        return True

    def _infer(self, tree: Tree) -> Guess:
        if tree in self._guesses:
            return self._guesses[tree]
        if isinstance(tree, Lambda):
            guess = Guess(FUN, self._infer(tree.variable), self._infer(tree.body))
        elif isinstance(tree, Call):
            guess = self._infer(tree.head)
            for argument in tree.arguments:
                guess = self._unifier.result(guess, self._infer(argument)) or Guess()
        elif tree.needs_type or is_constant(tree, "UNIV"):
            guess = self._unifier.exactly(tree.type)
        elif tree.constant:
            generic = self._notation.skeleton(tree.text) or tree.constant.generic_type
            guess = self._unifier.instance(generic)
        else:
            guess = Guess()
        self._guesses[tree] = guess
        return guess
