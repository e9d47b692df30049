"""The mathematics of PPO and V-trace, as pure functions."""

from typing import NamedTuple

import numpy as np
import torch

_LOWEST_LOG = -1e3
_EPSILON = 1e-8


def log_policy(scores: torch.Tensor, legal: torch.Tensor) -> torch.Tensor:
    """Compute log-probabilities over the legal actions. All shapes are [states, actions].

    Each state needs a legal action. Any other has a probability of exactly 0 and no gradient,
    whatever its score. Its logarithm is finite, so that no product with it is NaN.
    """
    return scores.float().masked_fill(~legal, torch.finfo(torch.float32).min / 2).log_softmax(dim=1)


def entropy(logs: torch.Tensor) -> torch.Tensor:
    """Compute each state's entropy, [states], from the output of `log_policy`."""
    # Nearer to zero, a masked logarithm cannot overflow when the loss is scaled up.
    return -(logs.exp() * logs.clamp(min=_LOWEST_LOG)).sum(dim=1)


def clipped_loss(log_ratios: torch.Tensor, advantages: torch.Tensor, clip: float) -> torch.Tensor:
    """Compute PPO's clipped surrogate loss. All shapes are [steps]."""
    ratios = log_ratios.exp()
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages)


class VTrace(NamedTuple):
    """The results of V-trace, each of shape [steps]."""

    targets: np.ndarray  # for the values
    advantages: np.ndarray  # of the actions that were taken
    weights: np.ndarray  # by which the policy gradient must multiply them


def vtrace(
    rewards: np.ndarray,
    values: np.ndarray,
    successors: np.ndarray,
    log_ratios: np.ndarray,
    discount: float,
    trace_decay: float,
) -> VTrace:
    """Compute V-trace for steps in which an older policy may have acted.

    `values` are those of the state before each step, and then of the states at which an episode was
    only cut off. `successors` has the place among them of the state after each step, which is a
    later one, or -1 if the episode ended there. `log_ratios` compare the learner's probability of
    each action with the actor's. Importance weights are truncated at 1. Where the two policies
    agree this is generalized advantage estimation, with `trace_decay` as its lambda.
    """
    count = len(rewards)
    weights = np.exp(np.minimum(log_ratios, 0))
    errors = rewards + discount * np.append(values, 0)[successors] - values[:count]
    factor = discount * trace_decay
    traces = [0.0] * (len(values) + 1)  # In a loop, lists are several times as fast as arrays.
    columns = np.arange(count), weights * errors, weights * factor, successors
    for step, own, share, successor in zip(*(each[::-1].tolist() for each in columns), strict=True):
        traces[step] = own + share * traces[successor]
    advantages = errors + factor * np.array(traces)[successors]
    return VTrace(values[:count] + weights * advantages, advantages, weights)


def standardized(advantages: np.ndarray) -> np.ndarray:
    """Normalize advantages to mean 0 and deviation 1. If they are all equal, all become 0."""
    shifted = advantages.astype(float) - advantages[0]  # A mean of equal numbers may be rounded.
    scaled: np.ndarray = (shifted - shifted.mean()) / (shifted.std() + _EPSILON)
    return scaled
