"""Decides which parts of a term must show their types, for a parser to infer all the others."""

from prooftrace.hol.inference import Pretype, Unifier
from prooftrace.hol.notation import Notation
from prooftrace.hol.printer.syntax import Call, Lambda, Name, Tree, is_constant
from prooftrace.hol.printer.type_printer import show_type
from prooftrace.hol.types import FUN


class Annotations:
    """Infers what a parser would from the bare text, and learns each type that is written."""

    def __init__(self, tree: Tree, notation: Notation) -> None:
        self._notation = notation
        self._unifier = Unifier()
        self._pretypes: dict[Tree, Pretype] = {}
        self._known: set[Pretype] = set()
        self._chosen: set[Tree] = set()
        self.variables: dict[Name, None] = {}  # those that were asked about, in that order
        self._infer(tree)

    def choose_among(self, variables: list[Name]) -> None:
        """Pick few of these variables, whose types tell those of the others, to show their types.

        It is a greedy set cover. Without it, a part shows its type if earlier ones don't tell it.
        """
        start = self._unifier.mark()
        chosen = []
        while variables := [each for each in variables if self._unknowns(each)]:
            best = min(
                variables, key=lambda each: (-self._unknowns(each), len(show_type(each.type)))
            )
            chosen.append(best)
            self._learn(best)
        for variable in list(chosen):  # Later choices can make an earlier one needless.
            self._unifier.undo(start)
            for other in chosen:
                if other is not variable:
                    self._learn(other)
            if not self._unknowns(variable):
                chosen.remove(variable)
            self._learn(variable)
        self._chosen = set(chosen)

    def _unknowns(self, variable: Name) -> int:
        parts = self._unifier.parts(self._pretypes[variable], set())
        return sum(part.head is None for part in parts)

    def _learn(self, tree: Name | Call) -> None:
        self._unifier.unify(self._pretypes[tree], self._unifier.exactly(tree.type))

    def needs_type(self, tree: Name | Call) -> bool:
        """Return whether a parser could not infer this tree's type.

        Ask once its parts have been written. After a yes, the caller must write the type.
        """
        if isinstance(tree, Name) and not tree.constant:
            self.variables.setdefault(tree)
        if tree in self._chosen:
            self._chosen.remove(tree)
            return True
        pretype = self._pretypes[tree]
        if None not in [part.head for part in self._unifier.parts(pretype, self._known)]:
            return False
        self._learn(tree)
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
