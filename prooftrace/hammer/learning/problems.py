"""The recorded proofs that the hammer learns from, and the problems that they give.

A problem is the goal of any step of an author's proof, with all that came before its theorem.
"""

import itertools
import math
import random
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prooftrace.hammer.benchmark.splits import (
    TEST_FILES,
    VALIDATION_FILES,
    held_out_digests,
    statement_digest,
)
from prooftrace.hammer.learning.examples import Tables, joined, lemma_examples
from prooftrace.hammer.learning.networks import LearnedPolicy
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.memory.features import name_hash
from prooftrace.hammer.prover import Hammer
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.installation import Installation
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.sources import sources_of
from prooftrace.hol_light.tactic_proofs.reader import TacticProof

RECALL_AT = 16

_STEPS_READ = 8  # of one proof
_SHORT_PROOF = 12  # A step is the less likely to be drawn, the more than so many follow it.
_WHOLE_THEOREMS = 0.5  # the share of the searches that start from a theorem's statement
_FOUNDATION = 4  # theorems after a constant's first, which are never hidden
_VALIDATION_ONE_IN = 10  # where no validation file is loaded


@dataclass(frozen=True)
class AuthorsProof:
    """A recorded proof, in the hammer whose HOL Light has loaded it."""

    hammer: Hammer
    number: int

    @property
    def recorded(self) -> TacticProof:
        return self.hammer.index.steps.proofs[self.number]

    @property
    def label(self) -> str:
        return f"{self.recorded.file.name}:{self.recorded.name}:{self.recorded.line}"

    @property
    def steps(self) -> range:
        recorded = self.hammer.index.steps
        return recorded.subtree(recorded.starts[self.number])

    def index(self) -> LemmaIndex:
        """Returns the lemmas and the proofs that came before it."""
        return self.hammer.index.before(self.recorded.name)

    def index_with_setback(self, setback: int, generator: random.Random) -> LemmaIndex:
        """Returns the same without some of the nearest theorems.

        A user's goal is often about a constant of which little is known. So the number of theorems
        that are kept, of those since the goal's constants came in, is drawn log-uniformly.
        """
        index, name = self.hammer.index, self.recorded.name
        position, first = index.positions[name], index.introduction(name)
        span = max(1, (position - first) / _FOUNDATION)
        end = max(first + round(_FOUNDATION * span ** generator.random()), position - setback)
        return index.before(index.lemmas[min(end, position)].name)

    def goals(self) -> dict[int, Goal]:
        """Returns the goal of each step, as HOL Light can take it."""
        with self.hammer.connect() as session:
            root = self.recorded.root(session, self.hammer.index.statements.theory)
        return dict(zip(self.steps, (step.goal for step in root.walk()), strict=True))

    def cited(self, steps: Sequence[int], index: LemmaIndex) -> set[int]:
        """Returns the positions of the visible lemmas that these steps cite."""
        names = (name for step in steps for name in index.steps.tactic(step).cited)
        return {index.positions[name] for name in names if name in index}

    def draw_step(self, generator: random.Random) -> int:
        """Draws the root, or a step that takes more than one tactic to finish if there is any."""
        sizes = self._sizes()
        if generator.random() < _WHOLE_THEOREMS:
            return self.steps[0]
        weights = np.minimum(1, _SHORT_PROOF / sizes) * np.where(sizes > 1, 1, 0.1)
        return generator.choices(self.steps, weights.tolist())[0]

    def lemma_examples(self, index: LemmaIndex, rng: np.random.Generator) -> Tables:
        """Returns the ranker's examples from the root and some other steps."""
        steps, signals = index.steps, index.signals()
        root, *others = self.steps
        weights = np.minimum(1, _SHORT_PROOF / self._sizes()[1:])
        count = min(len(others), _STEPS_READ - 1)
        drawn = rng.choice(others, count, replace=False, p=weights / weights.sum()) if count else ()
        theorem_signals = None
        examples = []
        for step in [root, *drawn]:
            used = self.cited(steps.ancestors(step), index)
            found = signals.of(steps.goal(step), theorem_signals, used)
            theorem_signals = found.theorem_signals
            later = self.cited(steps.subtree(step), index)
            examples.append(lemma_examples(found, later, self.cited([step], index), rng))
        return joined(examples)

    def recall(self, index: LemmaIndex, policy: LearnedPolicy) -> float | None:
        """Returns the share of its lemmas among the ranker's best, or None if it cites none."""
        cited = self.cited(self.steps, index)
        found = index.signals().of(index.steps.goal(self.steps[0]))
        best = policy.best_lemmas(found, RECALL_AT)
        return len(cited.intersection(best)) / len(cited) if cited else None

    def _sizes(self) -> np.ndarray:
        return self.hammer.index.steps.rows["size"][self.steps.start : self.steps.stop]


class ProofSplit:
    """The proofs of one split, from the core's `files` and from what each group of files loads.

    Each group has a resident of its own. The library benchmark's test files give no proof, and for
    training their steps are not even recalled. If one of its validation files is loaded, those are
    the validation split, and otherwise a tenth of the theorems is.
    """

    def __init__(
        self,
        split: str,
        files: Sequence[str],
        groups: Sequence[Sequence[str]],
        policy: LearnedPolicy,
    ) -> None:
        folder = Installation.find().folder
        tests = {folder / name for name in TEST_FILES}
        validating = {folder / name for name in VALIDATION_FILES}
        found: list[AuthorsProof] = []
        taken = set(tests)
        for group in [*([()] if files else []), *groups]:
            resident = Resident(sources_of([Path(file) for file in group]))
            hidden = tests if split == "train" else ()
            hammer = Hammer.on(resident.connect, policy, unread_files=hidden)
            found += [
                each
                for each in _usable_proofs(hammer, taken)
                if (not each.recorded.in_core if group else each.recorded.file.name in files)
            ]
            taken.update(each.recorded.file for each in found)
        has_validation_files = not validating.isdisjoint(taken)

        def split_of(proof: AuthorsProof) -> str:
            if has_validation_files:
                is_held_out = proof.recorded.file in validating
            else:
                is_held_out = name_hash(proof.recorded.name) % _VALIDATION_ONE_IN == 0
            if is_held_out:
                return "" if proof.recorded.lemma else "validation"
            return "" if _has_held_out_statement(proof) else "train"

        self.proofs = [each for each in found if split_of(each) == split]
        counts = Counter(each.recorded.file for each in self.proofs)
        # A file is drawn by the root of its size, so that no single topic prevails.
        weights = (1 / math.sqrt(counts[each.recorded.file]) for each in self.proofs)
        self._cumulative_weights = list(itertools.accumulate(weights))

    def draw(self, generator: random.Random) -> AuthorsProof:
        return generator.choices(self.proofs, cum_weights=self._cumulative_weights)[0]


def proofs_in(hammer: Hammer, file: Path) -> list[AuthorsProof]:
    """Returns the proofs of one loaded file's named theorems."""
    usable = _usable_proofs(hammer, ())
    return [each for each in usable if each.recorded.file == file and not each.recorded.lemma]


def _usable_proofs(hammer: Hammer, excluded: Container[Path]) -> Iterator[AuthorsProof]:
    """Yields the proofs whose names are bound once, so that what came before them is known."""
    index = hammer.index
    bindings = index.steps.proofs.binding_counts()
    for number, proof in enumerate(index.steps.proofs):
        if proof.file not in excluded and bindings[proof.name] == 1 and proof.name in index:
            yield AuthorsProof(hammer, number)


def _has_held_out_statement(proof: AuthorsProof) -> bool:
    index = proof.hammer.index
    statements = index[proof.recorded.name].statement, index.steps.goal(proof.steps[0])[0]
    return any(statement_digest(each) in held_out_digests() for each in statements)
