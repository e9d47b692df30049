"""Writes found proofs, and all that they rest on, as a script that HOL Light checks itself."""

from collections.abc import Sequence
from pathlib import Path

from prooftrace.formats.corpus import GIVEN, Corpus
from prooftrace.formats.library import Library
from prooftrace.formats.nodes import moved
from prooftrace.formats.script import FIRST_LINE, Script
from prooftrace.formats.sources import is_corpus, open_library
from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.kernel import Sequent
from prooftrace.hol.steps import NONE, Rule, Step
from prooftrace.problems.export.premise_sources import PremiseSources, constructors
from prooftrace.problems.problem import Problem
from utils.errors import InputError
from utils.files import read_bytes, write_atomically
from utils.log import Progress, log
from utils.outputs import require_replaceable


def require_exportable(out: Path, corpus: Path) -> None:
    """Raises InputError if the export would be refused. Call it before a long search."""
    if not (is_corpus(corpus) and Corpus.read(corpus).source.startswith("HOL Light")):
        raise InputError(f"--export: {corpus} does not come from prooftrace_record, as it must")
    ours = FIRST_LINE.encode()
    require_replaceable(out, "exported script", lambda path: read_bytes(path, len(ours)) == ours)


@no_cycle_collection()
def export_proofs(out: Path, corpus: Path, found: Sequence[tuple[Problem, Sequence[Step]]]) -> int:
    """Returns how many proofs it wrote. It warns of those whose premises HOL Light cannot give."""
    text = f"replaying {corpus.name} for the proofs' premises"
    with Progress(text) as progress:
        library = open_library(corpus, lambda share: progress.show(text, share))
    exporter = _Exporter(library)
    left_out = [problem.name for problem, proof in found if not exporter.add(problem, proof)]
    write_atomically(out, exporter.script.text(library.files).encode())
    if left_out:
        log.warning(
            f"{len(left_out)} proofs are left out, since HOL Light does not keep the definition "
            f"of a type that their premises rest on: {' '.join(left_out)}"
        )
    return len(found) - len(left_out)


class _Exporter:
    def __init__(self, library: Library) -> None:
        self.script = Script(constructors(library))
        self._library = library
        self._positions: dict[Sequent, int] = {}
        for position, theorem in enumerate(library.theorems):
            if not library.axioms_behind(position):
                self._positions.setdefault(theorem, position)
        self._sources = PremiseSources(library, self._positions)
        self._labels: dict[int, str] = {}  # of the library's steps that the script has

    def add(self, problem: Problem, proof: Sequence[Step]) -> bool:
        """Adds a proof to the script. Returns False if one of its premises is not available."""
        script = self.script
        count = len(problem.premises)
        used = sorted({parent for step in proof for parent in step.parents if parent < count})
        nodes = [problem.goal, *[problem.premises[premise] for premise in used], *problem.hints]
        goal, *others = moved(nodes, self._library.theory)
        premises = [self._positions[premise] for premise in others[: len(used)]]
        hints = others[len(used) :]
        end = self._positions[goal]
        if not all(self._sources.is_available(premise, end) for premise in premises):
            return False
        # A goal that has a name is taken too, only to compare its statement with HOL Light's own.
        if needed := self._needed([*premises, end] if end in self._sources.names else premises):
            script.section("Premises, by name or by their recorded proofs.")
        for position in needed:
            self._labels[position] = self._obtain(position)
        script.section("A proof that was found.")
        labels = {at: self._labels[step] for at, step in zip(used, premises, strict=True)}
        for position, step in enumerate(proof, count):
            parents = [labels[parent] for parent in step.parents]
            hint = None if step.operand == NONE else hints[step.operand]
            labels[position] = script.step(Rule(step.rule), parents, hint)
        script.check(problem.name, goal, labels[count + len(proof) - 1])
        return True

    def _needed(self, premises: Sequence[int]) -> list[int]:
        """Returns the premises and their recorded proofs, back to what is named or written."""
        needed = set()
        stack = list(premises)
        while stack:
            position = stack.pop()
            if position not in needed and position not in self._labels:
                needed.add(position)
                if self._sources.expression(position) is None:
                    stack += self._library.steps[position].parents
        return sorted(needed)

    def _obtain(self, position: int) -> str:
        step = self._library.steps[position]
        theorem = self._library.theorems[position]
        if expression := self._sources.expression(position):
            return self.script.taken(expression, theorem)
        if step.rule != GIVEN:
            parents = [self._labels[parent] for parent in step.parents]
            return self.script.step(Rule(step.rule), parents, self._library.operands[position])
        if bijection := self._sources.bijections.get(theorem):
            return self.script.bijection(theorem.conclusion, *bijection)
        return self.script.declared(theorem.conclusion)
