"""Plays an attempt at a problem as an episode for PPO.

A state has thousands of open candidates, and describing them costs far more than the network does.
So the actions are only a shortlist of the best, and WRK keeps their descriptions: ACK needs no
kernel, and the probabilities of both are exact.
"""

from typing import NamedTuple

import numpy as np

from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.substitution import keeping_results
from prooftrace.learn.examples import padded
from prooftrace.learn.ppo_settings import ProverPpoSettings
from prooftrace.models.incremental import top_indices
from prooftrace.models.prover import ProofContext, Prover
from prooftrace.models.transcript import Transcript, pointers_of, token_count
from prooftrace.problems.state import ProofState
from utils.ppo.episodes import Episode, Picks, draw, gathered


class _Shortlist(NamedTuple):
    features: np.ndarray  # [candidates, the embedder's bytes]
    pointers: np.ndarray  # [candidates, 3]
    present: np.ndarray  # [candidates]: all true, until they are padded


@no_cycle_collection()
@keeping_results()
def play_out(
    state: ProofState,
    prover: Prover,
    budget: int,
    settings: ProverPpoSettings,
    generator: np.random.Generator,
) -> Episode:
    """Takes up to `budget` steps from a new state, which must have a candidate."""
    scorer = prover.follow(state)
    shortlists = []
    drawn = []
    while state.offering and not state.proved:
        scores = scorer()
        indices = np.sort(top_indices(scores, settings.shortlist))
        numbers = state.open()[indices]
        steps = [state.candidates[number].step for number in numbers.tolist()]
        pointers = pointers_of(state.problem, steps).astype(np.int32)
        present = np.ones(len(steps), np.bool_)
        shortlists.append(_Shortlist(scorer.describe(numbers), pointers, present))
        if len(state.steps) == budget:
            break
        action, log_probability = draw(scores[indices], generator)
        drawn.append((action, log_probability))
        state.apply(steps[action])
    columns = [
        np.stack([padded(rows, settings.shortlist) for rows in column])
        for column in zip(*shortlists, strict=True)
    ]
    seen = _Shortlist(*columns)._asdict() | {"useful": _useful_steps(state)}
    if prover.reader is not None:
        derived = state.theorems[len(state.problem.premises) :]
        seen |= prover.reader.transcript(state.problem, state.steps, derived)._asdict()
        seen["lengths"] = token_count(state.problem, 0) + np.arange(len(shortlists))
    # So a value lies between 0 and 1, as every search expects.
    rewards = settings.progress_reward * (1 - settings.ppo.discount) * seen["useful"]
    if state.proved:
        rewards[-1] = 1
    actions, log_probabilities = map(np.array, zip(*drawn, strict=True))
    return Episode(seen, actions, log_probabilities, rewards, ended=len(shortlists) == len(drawn))


def _useful_steps(state: ProofState) -> np.ndarray:
    """Returns whether each step's theorem is in the found proof, or else in the recorded one."""
    problem = state.problem
    needed = set(problem.replay(state.proof() if state.proved else problem.proof))
    return np.array([theorem in needed for theorem in state.theorems[len(problem.premises) :]])


def context_of(picks: Picks) -> ProofContext:
    """Returns the picked states' context, for a model that reads the proof so far."""
    transcripts = [Transcript(*(e.seen[name] for name in Transcript._fields)) for e, _ in picks]
    owners = np.repeat(np.arange(len(picks)), [len(rows) for _, rows in picks])
    return ProofContext(
        transcripts, owners, gathered(picks, "lengths"), gathered(picks, "pointers")
    )
