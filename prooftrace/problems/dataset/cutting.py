"""Cutting a library's proofs into problems."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prooftrace.formats.corpus import GIVEN
from prooftrace.formats.library import Library
from prooftrace.hol.steps import NONE, Step
from prooftrace.problems.problem import Problem


class OwnSteps(NamedTuple):
    """A named theorem, with the steps of its proof that no earlier theorem has used."""

    label: str
    steps: list[int]  # the last is the theorem


def step_names(library: Library) -> dict[int, str]:
    """Returns the label of each named step. Of several names for one theorem, it is the first."""
    return {named.step: label for label, named in reversed(library.labelled().items())}


def own_steps(library: Library) -> Iterator[OwnSteps]:
    """Yields each named theorem's proof, as far back as the steps that an earlier one has used.

    So a lemma without a name, such as one inside a derived rule, is proved once and is a premise
    from then on. Otherwise its proof would turn up in every split.
    """
    names = step_names(library)
    taken = {position for position, step in enumerate(library.steps) if step.rule == GIVEN}
    for last in sorted(names.keys() - taken):
        proof = library.proof_of([last], stop_at=taken)
        taken.update(proof)
        yield OwnSteps(names[last], proof)


def usable_proofs(library: Library) -> Iterator[OwnSteps]:
    """Yields the proofs that problems come from.

    Background theorems are left out, and so are those that rest on an added axiom and may be false.
    """
    theorems = library.labelled()
    for own in own_steps(library):
        if not theorems[own.label].background and not library.axioms_behind(own.steps[-1]):
            yield own


def cut(library: Library, limit: int) -> Iterator[Problem]:
    """Yields all the library's problems, each of at most `limit` steps."""
    names = step_names(library)
    for own in usable_proofs(library):
        yield from cut_proof(library, own, limit, names)


def cut_proof(
    library: Library, own: OwnSteps, limit: int, names: dict[int, str]
) -> Iterator[Problem]:
    """Yields one proof's problems. NAME/1 ends in the theorem itself, and NAME/2 is next."""
    for number, piece in enumerate(pieces(library.steps, own.steps, limit), 1):
        yield _problem(library, f"{own.label}/{number}", piece, names)


def whole_proof(library: Library, last: int) -> Problem | None:
    """Returns a named theorem's own steps as one problem, or None for an axiom or definition."""
    for name, proof in own_steps(library):
        if proof[-1] == last:
            return _problem(library, name, proof, step_names(library))
    return None


def pieces(steps: Sequence[Step], proof: Sequence[int], limit: int) -> Iterator[list[int]]:
    """Cuts a proof into pieces of at most `limit` steps, and yields the last piece first.

    Pieces grow from the leaves. When one would outgrow the limit, its larger part is cut off.
    """
    growing: dict[int, set[int]] = {}
    ends = [proof[-1]]
    for position in proof:
        parents = [parent for parent in dict.fromkeys(steps[position].parents) if parent in growing]
        parents.sort(key=lambda parent: len(growing[parent]))
        while len(piece := {position}.union(*(growing[parent] for parent in parents))) > limit:
            ends.append(parents.pop())
            del growing[ends[-1]]
        growing[position] = piece
    for end in sorted(ends, reverse=True):
        piece, stack = {end}, [end]
        while stack:
            for parent in steps[stack.pop()].parents:
                if parent in growing and parent not in piece:
                    piece.add(parent)
                    stack.append(parent)
        yield sorted(piece)


def _problem(library: Library, name: str, piece: list[int], names: dict[int, str]) -> Problem:
    used = {parent for position in piece for parent in library.steps[position].parents}
    operands = [library.operands[position] for position in piece]
    premises = sorted(used.difference(piece))
    hints = [operand for operand in dict.fromkeys(operands) if operand is not None]
    shuffler = random.Random(name)  # Their order of use would give the proof away.
    for items in (premises, hints):
        items.sort(key=lambda _: shuffler.random())  # Unlike shuffle(), the same in every Python.
    positions = {old: new for new, old in enumerate(premises + piece)}
    hint_indices: dict[object, int] = {hint: index for index, hint in enumerate(hints)}
    proof = [
        library.steps[old].renumbered(positions, hint_indices.get(operand, NONE))
        for old, operand in zip(piece, operands, strict=True)
    ]
    return Problem(
        name=name,
        goal=library.theorems[piece[-1]],
        premises=[library.theorems[position] for position in premises],
        premise_names=[names.get(position, "") for position in premises],
        hints=hints,
        proof=proof,
    )
