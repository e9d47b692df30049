"""Decides which parts of a term must show their types, for a parser to infer all the others."""

from prooftrace.hol.inference import Pretype, Unifier
from prooftrace.hol.notation import Notation
from prooftrace.hol.printer.syntax import Call, Lambda, Name, Tree, is_constant
from prooftrace.hol.types import FUN


class Annotations:
    """Infers what a parser would from the bare text, and learns each type that is written."""

    def __init__(self, tree: Tree, notation: Notation) -> None:
        self._notation = notation
        self._unifier = Unifier()
        self._pretypes: dict[Tree, Pretype] = {}
        self._known: set[Pretype] = set()
        self._infer(tree)

    def needs_type(self, tree: Name | Call) -> bool:
        """Return whether a parser could not infer this tree's type.

        Ask once its parts have been written. After a yes, the caller must write the type.
        """
        pretype = self._pretypes[tree]
        if None not in [part.head for part in self._unifier.parts(pretype, self._known)]:
            return False
        self._unifier.unify(pretype, self._unifier.exactly(tree.type))
        return True

    def _infer(self, tree: Tree) -> Pretype:
        if tree in self._pretypes:
            return self._pretypes[tree]
        if isinstance(tree, Lambda):
            pretype = Pretype(FUN, self._infer(tree.variable), self._infer(tree.body))
        elif isinstance(tree, Call):
            pretype = self._infer(tree.head)
            for argument in tree.arguments:
                pretype = self._unifier.result(pretype, self._infer(argument)) or Pretype()
        elif tree.needs_type or is_constant(tree, "UNIV"):
            pretype = self._unifier.exactly(tree.type)
        elif tree.constant:
            generic = self._notation.skeleton(tree.text) or tree.constant.generic_type
            pretype = self._unifier.instance(generic)
        else:
            pretype = Pretype()
        self._pretypes[tree] = pretype
        return pretype
