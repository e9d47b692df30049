"""Losses on a policy's scores. Each takes [states, candidates] and gives [states].

Padding is neither `right` nor `wrong`, and costs nothing.
"""

import torch
from torch.nn.functional import one_hot, softplus

from prooftrace.hol.steps import Rule
from prooftrace.models.prover import ABSENT


def _logsumexp(scores: torch.Tensor, chosen: torch.Tensor) -> torch.Tensor:
    """Returns the log-sum-exp of the `chosen` candidates' scores."""
    return torch.logsumexp(scores.masked_fill(~chosen, ABSENT), dim=1)


def step_loss(scores: torch.Tensor, right: torch.Tensor, wrong: torch.Tensor) -> torch.Tensor:
    """Each right candidate must beat all the wrong ones, since each must be taken in the end."""
    against_wrong = softplus(_logsumexp(scores, wrong)[:, None] - scores)
    return (against_wrong * right).sum(dim=1) / right.sum(dim=1)


def choice_loss(scores: torch.Tensor, right: torch.Tensor, wrong: torch.Tensor) -> torch.Tensor:
    """The next step should be a right one, no matter which."""
    return _logsumexp(scores, right | wrong) - _logsumexp(scores, right)


def action_loss(
    scores: torch.Tensor, right: torch.Tensor, wrong: torch.Tensor, rules: torch.Tensor
) -> torch.Tensor:
    """The next rule should be one that some right candidate has."""
    right_rules = (one_hot(rules, len(Rule)) * right[..., None]).any(dim=1)
    has_right_rule = right_rules.gather(1, rules) & (right | wrong)
    return _logsumexp(scores, right | wrong) - _logsumexp(scores, has_right_rule)


def trust_loss(scores: torch.Tensor, right: torch.Tensor, wrong: torch.Tensor) -> torch.Tensor:
    """A score should be the logit of being right, so that those of two states can be compared."""
    return (softplus(-scores) * right + softplus(scores) * wrong).sum(dim=1)
