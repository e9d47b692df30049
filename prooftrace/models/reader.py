"""The part of a model that reads the proof so far: terms, then tokens, then the torso."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from prooftrace.hol.kernel import Theorem
from prooftrace.hol.steps import Step
from prooftrace.hol.terms import Term
from prooftrace.hol.types import Type
from prooftrace.models.parts import make_torso
from prooftrace.models.settings import ModelSettings
from prooftrace.models.term_graph import TermGraph
from prooftrace.models.torsos import Memory
from prooftrace.models.transcript import KINDS, ROLES, Transcript, transcribe
from prooftrace.models.tree_lstm import TreeLstm
from prooftrace.problems.features.patterns import Patterns
from prooftrace.problems.forking import forked
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState

_SKETCH_ROWS = 1021
"""The size of the hashed table that embeds terms where there is no TreeLSTM."""


class _Sketches:
    """Replaces a TermGraph where there is no TreeLSTM: a term's number hashes its connectives."""

    def __init__(self) -> None:
        self._patterns = Patterns()

    def number(self, part: Term | Type) -> int:
        return self._patterns.entry(part).sketch % _SKETCH_ROWS if isinstance(part, Term) else 0

    def nodes(self, start: int = 1) -> np.ndarray:
        return np.empty((0, 3), np.int64)


class Reader(nn.Module):
    """Turns a transcript into a hidden vector for each token.

    The torso's input for a token is the sum of embeddings of its kind, of what it states, and of
    what its two inputs state.
    """

    def __init__(self, settings: ModelSettings, vocabulary: Sequence[str]) -> None:
        super().__init__()
        self.size = settings.torso_size
        self.vocabulary = vocabulary
        self.terms: TreeLstm | nn.Embedding
        if settings.embedder == "treelstm":
            self.terms = TreeLstm(len(vocabulary), self.size)
        else:
            self.terms = nn.Embedding(_SKETCH_ROWS, self.size)
        self.statement = nn.Sequential(
            nn.Linear(ROLES * self.size, self.size), nn.LayerNorm(self.size)
        )
        self.kinds = nn.Embedding(KINDS, self.size)
        self.inputs = nn.Linear(2 * self.size, self.size)
        self.torso = make_torso(settings)
        self.norm = nn.LayerNorm(self.size)

    def numbering(self) -> TermGraph | _Sketches:
        """Returns a new object that numbers terms for this Reader's term embeddings."""
        return TermGraph(self.vocabulary) if isinstance(self.terms, TreeLstm) else _Sketches()

    def transcript(
        self, problem: Problem, steps: Sequence[Step], derived: Sequence[Theorem]
    ) -> Transcript:
        numbering = self.numbering()
        return Transcript(*transcribe(problem, steps, derived, numbering.number), numbering.nodes())

    def forward(
        self, transcripts: Sequence[Transcript], cache: "ReaderCache | None" = None
    ) -> torch.Tensor:
        """Returns the hidden vectors: [transcripts, the most tokens, size].

        With a `cache` there is one transcript, of the tokens and nodes that the cache lacks.
        """
        joined = _joined(transcripts)
        cache = cache or ReaderCache(self)
        vectors = self.vectors(joined.nodes, *cache.terms.reserve(len(joined.nodes)))
        statements = self.statements(joined.parts, len(joined.steps), vectors)
        cache.statements = torch.cat([cache.statements, statements])
        tokens = self.tokens(joined.steps, cache.statements)
        lengths = [len(transcript.steps) for transcript in transcripts]
        padded = pad_sequence(list(tokens.split(lengths)), batch_first=True)
        hidden, cache.memory = self.torso(padded, cache.memory)
        normalized: torch.Tensor = self.norm(hidden)
        return normalized

    def vectors(self, nodes: np.ndarray, states: torch.Tensor, start: int) -> torch.Tensor:
        """Returns a vector for each term number. The `states` before `start` are known."""
        if isinstance(self.terms, nn.Embedding):
            return self.terms.weight
        if len(nodes):
            self.terms(nodes, states, start)
        return states[:, 0]

    def statements(self, parts: np.ndarray, count: int, vectors: torch.Tensor) -> torch.Tensor:
        """Embeds what each of `count` tokens states: [count, size]."""
        tokens, roles, numbers = torch.from_numpy(parts).to(vectors.device).unbind(1)
        sums = vectors.new_zeros(count * ROLES, self.size)
        sums = sums.index_add(0, tokens * ROLES + roles, vectors.index_select(0, numbers))
        statements: torch.Tensor = self.statement(sums.view(-1, ROLES * self.size))
        return statements

    def tokens(self, steps: np.ndarray, statements: torch.Tensor) -> torch.Tensor:
        """Returns the torso's inputs for the last `len(steps)` tokens, from all statements."""
        rows = torch.from_numpy(steps).to(statements.device)
        inputs: torch.Tensor = self.inputs(statements[rows[:, 1:]].flatten(1))
        return inputs + statements[-len(steps) :] + self.kinds.weight[rows[:, 0]]


def _joined(transcripts: Sequence[Transcript]) -> Transcript:
    """Concatenates transcripts, so that the nodes of one depth go through the TreeLSTM together."""
    if len(transcripts) == 1:
        return transcripts[0]
    shifted = []
    tokens = nodes = 0  # how many came before
    for steps, parts, graph in transcripts:
        children = np.where(graph > 0, [0, nodes, nodes], 0)
        shifted.append(
            (
                np.add(steps, [0, tokens, tokens]),
                np.add(parts, [tokens, 0, nodes]),
                graph + children,
            )
        )
        tokens += len(steps)
        nodes += len(graph)
    return Transcript(*map(np.concatenate, zip(*shifted, strict=True)))


class _TermStates:
    """The TreeLSTM's states of the terms that an attempt and all its forks have met."""

    def __init__(self, reader: Reader) -> None:
        self.count = 1
        self._states = next(reader.parameters()).new_zeros(1, 2, reader.size)

    def reserve(self, count: int) -> tuple[torch.Tensor, int]:
        """Returns the states, with room for `count` more, and the index of the first of those."""
        start = self.count
        self.count += count
        if self.count > len(self._states):
            more = self._states.new_zeros(self.count, *self._states.shape[1:])
            self._states = torch.cat([self._states, more])
        return self._states, start


class ReaderCache:
    """What a Reader keeps of the tokens that it has read. A shallow copy serves a fork."""

    def __init__(self, reader: Reader) -> None:
        self.terms = _TermStates(reader)
        self.statements = next(reader.parameters()).new_zeros(0, reader.size)
        self.memory: Memory = ()


class IncrementalReader:
    """Reads one growing state, and takes only its new steps and terms through the Reader."""

    def __init__(self, reader: Reader, state: ProofState) -> None:
        self._reader = reader
        self._state = state
        self._numbering = reader.numbering()
        self._cache = ReaderCache(reader)
        self._hidden = self._cache.statements.new_zeros(0, reader.size)

    def fork(self, state: ProofState) -> Self:
        twin = forked(self, "_cache")
        twin._state = state
        return twin

    def __call__(self) -> torch.Tensor:
        """Returns the hidden vectors of all tokens so far: [tokens, size]."""
        state = self._state
        numbering = self._numbering
        derived = state.theorems[len(state.problem.premises) :]
        steps, parts = transcribe(
            state.problem, state.steps, derived, numbering.number, len(self._hidden)
        )
        if len(steps):
            new = Transcript(steps, parts, numbering.nodes(self._cache.terms.count))
            self._hidden = torch.cat([self._hidden, self._reader([new], self._cache)[0]])
        return self._hidden
