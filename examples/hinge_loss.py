"""A loss of your own: `lm`, but each right candidate need only beat the best wrong one by a margin.

iota_run configs/dev.json --task examples/hinge_loss.py:HingeTask --run_dir runs/hinge --minutes 4
prooftrace_eval configs/dev.json --run_dir runs/hinge
"""

import torch

from prooftrace.learn.lm import LmTask
from prooftrace.models.prover import ABSENT

MARGIN = 2.0


class HingeTask(LmTask):
    """Replaces `lm`'s step loss by a hinge loss."""

    def step_loss(
        self, scores: torch.Tensor, right: torch.Tensor, wrong: torch.Tensor
    ) -> torch.Tensor:
        """[states, candidates] -> [states]"""
        best_wrong = scores.masked_fill(~wrong, ABSENT).amax(dim=1, keepdim=True)
        shortfall = torch.relu(MARGIN + best_wrong - scores)
        return (shortfall * right).sum(dim=1) / right.sum(dim=1)
