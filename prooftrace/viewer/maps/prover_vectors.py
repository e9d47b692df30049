"""Embeds statements with a prover's network, one vector for each."""

from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

import numpy as np
import torch

from prooftrace.hol.kernel import Sequent
from prooftrace.hol.substitution import instantiate
from prooftrace.hol.terms import subterms
from prooftrace.hol.types import Type, TypeApplication, TypeVariable, mk_vartype
from prooftrace.models.prover import Prover
from prooftrace.models.transcript import transcribe
from prooftrace.models.tree_lstm import TreeLstm
from prooftrace.problems.guessing import unhinted
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState

_BATCH = 256
_SUBTERMS = 32  # the outermost, on which a prover without a TreeLSTM is offered steps


def reads_terms(prover: Prover) -> bool:
    """Whether the prover has a TreeLSTM, and so embeds terms themselves."""
    return prover.reader is not None and isinstance(prover.reader.terms, TreeLstm)


@torch.inference_mode()
def goal_vectors(prover: Prover, goals: Sequence[Sequent]) -> np.ndarray:
    problems = [Problem("", with_standard_types(goal), (), (), (), ()) for goal in goals]
    if reads_terms(prover):
        batches = (problems[start : start + _BATCH] for start in range(0, len(goals), _BATCH))
        return torch.cat([_tree_lstm_vectors(prover, batch) for batch in batches]).numpy()
    return torch.stack([_mean_candidate_vector(prover, problem) for problem in problems]).numpy()


def with_standard_types(goal: Sequent) -> Sequent:
    """Renames the conclusion's type variables A, B and so on, in the order of their first use.

    A TreeLSTM reads these names, and those that the parser invents for a goal are no theorem's.
    """
    hypotheses, conclusion = goal
    met: dict[TypeVariable, None] = {}
    waiting: list[Type] = list(dict.fromkeys(part.type for part in subterms(conclusion)))[::-1]
    while waiting:
        ty = waiting.pop()
        if isinstance(ty, TypeApplication):
            waiting += reversed(ty.arguments)
        elif isinstance(ty, TypeVariable):
            met[ty] = None
    names = dict(zip(met, map(mk_vartype, ascii_uppercase), strict=False))
    conclusion, *renamed = instantiate(names, [conclusion, *hypotheses])
    return frozenset(renamed), conclusion


def _tree_lstm_vectors(prover: Prover, problems: Sequence[Problem]) -> torch.Tensor:
    """Returns each goal's token, as the TreeLSTM gives it to the torso."""
    reader = prover.reader
    assert reader is not None
    graph = reader.numbering()
    parts = [
        transcribe(problem, (), (), graph.number)[1] + [token, 0, 0]
        for token, problem in enumerate(problems)
    ]
    nodes = graph.nodes()
    states = torch.zeros(1 + len(nodes), 2, reader.size)
    return reader.statements(np.concatenate(parts), len(problems), reader.vectors(nodes, states, 1))


def _mean_candidate_vector(prover: Prover, problem: Problem) -> torch.Tensor:
    """Averages the vectors of the first candidate steps on the goal's outer subterms.

    This stands in for a goal's vector, since without a TreeLSTM a model embeds only steps.
    """
    hints = unhinted(problem).hints[:_SUBTERMS]
    state = ProofState(replace(problem, hints=hints))
    if not state.offering:
        return torch.zeros(prover.embedder.size)
    vectors: torch.Tensor = prover.embedder(prover.follow(state).describe(state.open()))
    return vectors.mean(dim=0)
