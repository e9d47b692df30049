"""The steps of all recorded proofs as one table, which can be searched by goal.

Describing a step's goal takes a third of a millisecond, so that is done once and kept in the cache.
"""

import contextlib
import functools
import itertools
import marshal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from prooftrace.hammer.memory import families, features
from prooftrace.hammer.memory.features import BUCKETS, GoalIndex, goal_vectors, sparse_rows
from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.kernel import Theory
from prooftrace.hol.terms import Term
from prooftrace.hol_light.described import DescribedGoals
from prooftrace.hol_light.session import Limit, Session
from prooftrace.hol_light.tactic_proofs.reader import RecordedTactic, TacticProof, TacticProofs
from utils.errors import InputError
from utils.files import user_cache, write_atomically

_OCAML = Path(__file__).with_name("describing.ml")
_PROOFS_A_REQUEST = 50
_DECODED_PROOFS = 512  # that are kept in memory

_ROW = np.dtype(
    [
        ("tactic", np.int32),  # its number among the proof's
        ("families", np.int32),
        ("size", np.int32),  # the steps of its subtree, with itself
        ("parent", np.int32),  # how many steps earlier that is, or 0
        ("effort", np.float32),
        ("features", np.int32),  # how many its goal has
    ]
)


class _Summary(NamedTuple):
    """What is cached of one proof. All but `goals` are the bytes of arrays."""

    goals: bytes  # for DescribedGoals
    rows: bytes
    columns: bytes
    weights: bytes


class RecordedSteps:
    """Numbers the steps of some proofs, the oldest proof first and each in preorder."""

    def __init__(self, proofs: TacticProofs, summaries: Sequence[_Summary], theory: Theory) -> None:
        self.proofs = proofs
        self.rows = np.frombuffer(b"".join(each.rows for each in summaries), _ROW)
        lengths = np.array([len(each.rows) // _ROW.itemsize for each in summaries], int)
        self.starts = np.concatenate([[0], np.cumsum(lengths)])  # each proof's first step
        self.owners = np.repeat(np.arange(len(summaries)), lengths)  # each step's proof
        columns = np.frombuffer(b"".join(each.columns for each in summaries), np.int32)
        weights = np.frombuffer(b"".join(each.weights for each in summaries), np.float32)
        self.index = GoalIndex(sparse_rows(weights, columns, self.rows["features"], BUCKETS))
        self._goals = functools.lru_cache(_DECODED_PROOFS)(
            lambda proof: DescribedGoals(summaries[proof].goals, theory)
        )

    @classmethod
    def none(cls, theory: Theory) -> "RecordedSteps":
        return cls(TacticProofs([]), [], theory)

    @classmethod
    @no_cycle_collection()
    def of(cls, proofs: TacticProofs, session: Session, theory: Theory) -> "RecordedSteps":
        """Reads the steps of proofs that this session has recorded."""
        by_file: dict[Path, list[TacticProof]] = {}
        for proof in proofs:
            by_file.setdefault(proof.file, []).append(proof)
        summaries: dict[TacticProof, _Summary] = {}
        for file, own in by_file.items():
            summaries.update(zip(own, _cached_summaries(file, own, session, theory), strict=True))
        return cls(proofs, [summaries[proof] for proof in proofs], theory)

    def __len__(self) -> int:
        return len(self.rows)

    def proof(self, step: int) -> TacticProof:
        return self.proofs[self.owners[step]]

    def tactic(self, step: int) -> RecordedTactic:
        return self.proof(step).tactics[int(self.rows["tactic"][step])]

    def goal(self, step: int) -> tuple[Term, ...]:
        """Returns a step's conclusion, and then its assumptions."""
        owner = int(self.owners[step])
        return self._goals(owner).terms(step - self.starts[owner])

    def subtree(self, step: int) -> range:
        return range(step, step + self.rows["size"][step])

    def children(self, step: int) -> list[int]:
        """Returns the step that each of its subgoals got."""
        children = []
        child, end = step + 1, self.subtree(step).stop
        while child < end:
            children.append(child)
            child = self.subtree(child).stop
        return children

    def ancestors(self, step: int) -> list[int]:
        """Returns the steps above it, the nearest first."""
        found = []
        while distance := int(self.rows["parent"][step]):
            step -= distance
            found.append(step)
        return found


def _cached_summaries(
    file: Path, proofs: list[TacticProof], session: Session, theory: Theory
) -> list[_Summary]:
    """Returns the summaries of one file's proofs. Each is known by its content."""
    path = user_cache() / "steps" / xxhash.xxh3_64_hexdigest(_code() + bytes(file))
    known: dict[int, Sequence[bytes]] = {}
    with contextlib.suppress(OSError, EOFError, ValueError):
        known = marshal.loads(path.read_bytes())
    digests = [proof.digest() for proof in proofs]
    missing = {key: proof for key, proof in zip(digests, proofs, strict=True) if key not in known}
    if missing:
        made = _summaries(list(missing.values()), session, theory)
        known.update(zip(missing, map(tuple, made), strict=True))
        with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            write_atomically(path, marshal.dumps({key: known[key] for key in digests}))
    return [_Summary(*known[key]) for key in digests]


@functools.cache
def _code() -> bytes:
    """Returns all that a summary depends on, beside its proof."""
    files = [__file__, features.__file__, families.__file__, _OCAML]
    return sys.version.encode() + b"".join(Path(str(file)).read_bytes() for file in files)


def _summaries(proofs: list[TacticProof], session: Session, theory: Theory) -> list[_Summary]:
    session.send(["run", _OCAML.read_text()])
    session.receive()
    summaries: list[_Summary] = []
    for start in range(0, len(proofs), _PROOFS_A_REQUEST):
        some = proofs[start : start + _PROOFS_A_REQUEST]
        reply = session.attempt("described_goals", Limit.only(), *(x.packed_goals for x in some))
        if reply.verdict != "done":
            raise InputError(f"{some[0].file}: no goals for its proofs: {reply.reason}")
        summaries += map(_summary, some, reply.fields, itertools.repeat(theory))
    return summaries


def _summary(proof: TacticProof, described: bytes, theory: Theory) -> _Summary:
    outline = proof.outline()
    goals = DescribedGoals(described, theory)
    vectors = goal_vectors([goals.terms(number) for number in range(len(outline))])
    rows = np.zeros(len(outline), _ROW)
    rows["tactic"] = [step.tactic for step in outline]
    rows["effort"] = [step.effort for step in outline]
    bits = np.array([families.families_of(tactic.text) for tactic in proof.tactics], int)
    rows["families"] = bits[rows["tactic"]]
    rows["features"] = np.diff(vectors.indptr)
    sizes, parents = rows["size"], rows["parent"]
    finished: list[int] = []
    for number in reversed(range(len(outline))):
        children = [finished.pop() for _ in range(outline[number].subgoals)]
        sizes[number] = 1 + sum(sizes[child] for child in children)
        for child in children:
            parents[child] = child - number
        finished.append(number)
    return _Summary(described, rows.tobytes(), vectors.indices.tobytes(), vectors.data.tobytes())
