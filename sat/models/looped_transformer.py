"""A transformer whose tokens are literals and clauses, and whose one block is applied in a loop.

One label for a whole formula is too little to learn from. So in each round it also proposes several
assignments, which are trained to satisfy the formula, and its verdict reads how near they came.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sat.formula import Formula
from sat.settings import HEADS
from utils.nn.layers import perceptron

_PROPOSALS = 8  # assignments in each round
_MIN_HOLDING = 1e-5  # the floor of the probability that a clause holds, before its log
_LOSS_OFFSET = 0.01  # keeps the log of a solved formula's loss finite
_FAILING_SCALE = 4  # of a clause's probabilities of failing, as inputs to its token


class LoopedOutput(NamedTuple):
    """What the transformer says of a batch."""

    logits: Tensor  # [formulas], that each is satisfiable
    losses: Tensor  # [formulas, rounds]: minus the log-probability that the best proposal holds


class CrossAttention(nn.Module):
    """A pre-norm block, in which tokens of one kind attend to their neighbours of the other."""

    def __init__(self, size: int, extra_size: int) -> None:
        super().__init__()
        self.query = nn.Linear(size, size)
        self.key_and_value = nn.Linear(size, 2 * size)
        self.feed_forward = perceptron(2 * size + extra_size, 2 * size, size)

    def forward(self, tokens: Tensor, others: Tensor, mask: Tensor, extra: Tensor) -> Tensor:
        """`mask` is additive, [formulas, 1, tokens, others + 1]. Its last column is a blank key.

        A softmax alone would give a mean. With the blank, the number of neighbours counts too.
        """
        keys, values = functional.pad(self.key_and_value(others), (0, 0, 0, 1)).chunk(2, dim=2)
        queries, keys, values = (
            x.unflatten(2, (HEADS, -1)).transpose(1, 2) for x in (self.query(tokens), keys, values)
        )
        heard = functional.scaled_dot_product_attention(queries, keys, values, attn_mask=mask)
        inputs = torch.cat([tokens, heard.transpose(1, 2).flatten(2), extra], dim=2)
        return functional.layer_norm(tokens + self.feed_forward(inputs), tokens.shape[2:])


class LoopedTransformer(nn.Module):
    """Classifies formulas. Tokens have no positions: the formula only masks the attention."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.first_tokens = nn.Parameter(torch.randn(2, size))
        self.to_clauses = CrossAttention(size, _PROPOSALS)
        self.to_literals = CrossAttention(size, size)
        self.proposals = nn.Linear(size, _PROPOSALS, bias=False)
        self.verdict = perceptron(size + 3, size, 1)

    def forward(self, formulas: Sequence[Formula], rounds: int) -> LoopedOutput:
        has, is_clause = (part.to(self.first_tokens.device) for part in _incidence(formulas))
        clause_mask, literal_mask = _mask_of(has), _mask_of(has.mT)
        clauses = self.first_tokens[0].expand(*has.shape[:2], -1)
        literals = self.first_tokens[1].expand(len(has), has.shape[2], -1)
        failing = has.new_zeros(*has.shape[:2], _PROPOSALS)  # each clause, under each proposal
        rounds_losses = []
        for _ in range(rounds):
            clauses = self.to_clauses(clauses, literals, clause_mask, _FAILING_SCALE * failing)
            literals = self.to_literals(literals, clauses, literal_mask, _negations(literals))
            scores = self.proposals(literals).float()
            failing = (has @ functional.logsigmoid(_negations(scores) - scores)).float().exp()
            failing = failing * is_clause
            rounds_losses.append(-(1 - (1 - _MIN_HOLDING) * failing).log().sum(dim=1))
        losses = torch.stack(rounds_losses, dim=1).amin(dim=2)
        pooled = (clauses * is_clause).sum(dim=1) / is_clause.sum(dim=1).clamp(min=1)
        history = torch.stack([losses.amin(dim=1), losses.mean(dim=1), losses[:, -1]], dim=1)
        features = torch.cat([pooled, (history + _LOSS_OFFSET).log()], dim=1).detach()
        return LoopedOutput(self.verdict(features)[:, 0].float(), losses)


def _incidence(formulas: Sequence[Formula]) -> tuple[Tensor, Tensor]:
    """Returns which clause has which literal, [formulas, clauses, 2 * variables], negative last.

    It also returns which clauses are no padding, [formulas, clauses, 1].
    """
    variables = max(1, *(formula.variables for formula in formulas))
    clauses = max(1, *(len(formula.widths) for formula in formulas))
    has = torch.zeros(len(formulas), clauses, 2 * variables)
    is_clause = torch.zeros(len(formulas), clauses, 1)
    for number, formula in enumerate(formulas):
        columns = abs(formula.literals) - 1 + variables * (formula.literals < 0)
        has[number, formula.owners(), columns] = 1
        is_clause[number, : len(formula.widths)] = 1
    return has, is_clause


def _mask_of(is_neighbour: Tensor) -> Tensor:
    return functional.pad(is_neighbour.log(), (0, 1))[:, None]


def _negations(literals: Tensor) -> Tensor:
    """Swaps each literal's row with that of its negation."""
    return literals.roll(literals.shape[1] // 2, dims=1)
