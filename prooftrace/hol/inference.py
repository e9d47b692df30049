"""Type inference: pretypes, which are types with unknown parts, and their unification."""

from collections.abc import Callable, Iterator

from prooftrace.hol.types import (
    FUN,
    Type,
    TypeApplication,
    TypeOperator,
    TypeVariable,
    mk_type,
)


class InfiniteTypeError(ValueError):
    """A type would have to contain itself."""


class Pretype:
    """A type that is being inferred, as a node of a union-find structure.

    With no `head` it is unknown. Once it has a `link`, it is equal to that pretype.
    """

    __slots__ = ("arguments", "head", "link")

    def __init__(
        self, head: TypeOperator | TypeVariable | None = None, *arguments: "Pretype"
    ) -> None:
        self.head = head
        self.arguments = arguments
        self.link: Pretype | None = None


class Unifier:
    """Unifies pretypes, and can undo that back to a `mark`.

    It does not look for cycles as it goes, which would take quadratic time on a long tuple.
    `resolve` finds them. Its recursive methods need `any_depth` around their caller.
    """

    def __init__(self) -> None:
        self._trail: list[tuple[Pretype, Pretype | None]] = []
        self._exact: dict[Type, Pretype] = {}

    def exactly(self, ty: Type) -> Pretype:
        """Return a pretype in which the type's variables stand for themselves."""
        return self._convert(ty, self._exact, Pretype)

    def instance(self, generic: Type) -> Pretype:
        """Return a pretype with a new unknown for each of the type's variables."""
        if not generic.mask:
            return self.exactly(generic)
        return self._convert(generic, {}, lambda _: Pretype())

    def _convert(
        self, ty: Type, made: dict[Type, Pretype], leaf: Callable[[TypeVariable], Pretype]
    ) -> Pretype:
        if ty not in made:
            if isinstance(ty, TypeApplication):
                parts = [self._convert(part, made, leaf) for part in ty.arguments]
                made[ty] = Pretype(ty.operator, *parts)
            else:
                assert isinstance(ty, TypeVariable)
                made[ty] = leaf(ty)
        return made[ty]

    def find(self, pretype: Pretype) -> Pretype:
        """Return the end of the pretype's links, and shorten the path to it."""
        root = pretype
        while root.link is not None:
            root = root.link
        while (following := pretype.link) is not None and following is not root:
            self._link(pretype, root)
            pretype = following
        return root

    def unify(self, first: Pretype, second: Pretype) -> bool:
        """Make two pretypes equal. If they cannot be, change nothing and return False."""
        mark = self.mark()
        pairs = [(first, second)]
        while pairs:
            a, b = map(self.find, pairs.pop())
            if a is b:
                continue
            if a.head is None:
                self._link(a, b)
            elif b.head is None:
                self._link(b, a)
            elif a.head is b.head:
                self._link(a, b)
                pairs += zip(a.arguments, b.arguments, strict=True)
            else:
                self.undo(mark)
                return False
        return True

    def result(self, function: Pretype, argument: Pretype) -> Pretype | None:
        """Return the type of an application, or None if it is ill-typed."""
        result = Pretype()
        return result if self.unify(Pretype(FUN, argument, result), function) else None

    def mark(self) -> int:
        return len(self._trail)

    def undo(self, mark: int) -> None:
        while len(self._trail) > mark:
            pretype, link = self._trail.pop()
            pretype.link = link

    def _link(self, pretype: Pretype, to: Pretype) -> None:
        self._trail.append((pretype, pretype.link))
        pretype.link = to

    def parts(self, pretype: Pretype, seen: set[Pretype]) -> Iterator[Pretype]:
        """Yield the parts of a pretype that are not in `seen`, and add them to it."""
        stack = [pretype]
        while stack:
            if (part := self.find(stack.pop())) not in seen:
                seen.add(part)
                stack += part.arguments
                yield part

    def resolve(
        self, pretype: Pretype, made: dict[Pretype, Type | None], invent: Callable[[], Type]
    ) -> Type:
        """Return the type, inventing one for each unknown. `made` carries over between calls."""
        pretype = self.find(pretype)
        if pretype not in made:
            made[pretype] = None
            if isinstance(pretype.head, TypeOperator):
                parts = [self.resolve(part, made, invent) for part in pretype.arguments]
                made[pretype] = mk_type(pretype.head, *parts)
            else:
                made[pretype] = pretype.head or invent()
        if (ty := made[pretype]) is None:
            raise InfiniteTypeError
        return ty
