"""A recurrent network over literals and clauses, after QuerySAT (Ozolins and others, 2022).

In each round every variable outputs several probabilities of being true, its queries. Each clause
computes its probability of failing under each query, and sends its literals the gradient of that,
with weights that it learns from its own past. The first query is the assignment.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sat.models.graph import FormulaGraph
from utils.nn.layers import perceptron

_NOISE_SIZE = 4
# These two keep the product and the quotient in a literal's gradient inside float32.
_MAX_LOGIT = 20
_MIN_LOG = -60
_DAMPING = 0.1  # the share of the gradient that each round stops
_FAILING_SCALE = 4  # of a clause's probabilities of failing, as inputs to its memory
_MEMORY_SCALE = 0.2  # of the sum of the clauses' memories, as an input to a literal
_MIN_HOLDING = 1e-5  # the floor of the probability that a clause holds, before its log
_LOSS_OFFSET = 0.01  # keeps the log of a solved formula's loss finite


class RecurrentState(NamedTuple):
    """The hidden state of each literal, and the memory of each clause."""

    literals: Tensor  # [2 * variables, size]
    clauses: Tensor  # [clauses, queries]

    def of_formulas(self, graph: FormulaGraph, is_kept: Tensor) -> "RecurrentState":
        """Returns the state of just the formulas that the mask `is_kept` selects."""
        literals = self.literals[is_kept[graph.variable_owners].repeat(2)]
        return RecurrentState(literals, self.clauses[is_kept[graph.clause_owners]])


class RoundOutput(NamedTuple):
    """What one round of message passing returns."""

    state: RecurrentState
    logits: Tensor  # [variables], that each is true
    failing: Tensor  # [clauses], the probability that each fails, if variables are independent


class QuerySat(nn.Module):
    """The solver network, whose `forward` is one round.

    All states start at zero, so only `noise` tells symmetric variables apart, and restarts too.
    """

    def __init__(self, size: int, noise: float = 1.0) -> None:
        super().__init__()
        self.size = size
        self.queries = size // 2
        self.noise = noise
        self.query = nn.Linear(size, self.queries, bias=False)
        nn.init.normal_(self.query.weight, std=(3 / size) ** 0.5)
        self.remember = nn.Linear(2 * self.queries, self.queries)
        self.rates = nn.Parameter(torch.linspace(-3, 1, self.queries))  # long to short memories
        self.weigh = nn.Linear(self.queries, self.queries)
        self.hear = nn.Linear(size + 2 * self.queries + _NOISE_SIZE, 3 * size)
        self.update = nn.Linear(3 * size // 2, 2 * size)

    def start(self, graph: FormulaGraph) -> RecurrentState:
        zeros = self.rates.new_zeros
        return RecurrentState(
            zeros(2 * graph.variables, self.size), zeros(graph.clauses, self.queries)
        )

    def forward(
        self, graph: FormulaGraph, state: RecurrentState, weights: Tensor | None = None
    ) -> RoundOutput:
        """`weights`, [clauses], multiply those that the network gives each clause."""
        literals, clauses = state
        # Each variable makes its queries, and each clause evaluates them.
        raw_queries = self.query(literals).float()
        logits = (raw_queries - _negations(raw_queries)).clamp(-_MAX_LOGIT, _MAX_LOGIT)
        false = (-logits).sigmoid()
        failing = graph.to_clauses(false.log()).clamp(min=_MIN_LOG).exp()

        # Each clause updates its memory.
        inputs = torch.cat([clauses, _FAILING_SCALE * failing], dim=1)
        candidate = _tanh(self.remember(inputs).float())
        clauses = clauses.lerp(candidate, self.rates.sigmoid())

        # Each literal updates its state. Its messages include the loss's gradient: how fast the
        # weighted failures fall as the literal grows likelier.
        weighted = failing * self.weigh(clauses).exp()
        if weights is not None:
            weighted = weighted * weights[:, None]
        gradients = graph.to_literals(weighted) / false
        noise = self.noise * torch.randn(len(literals), _NOISE_SIZE, device=graph.device)
        memories = _MEMORY_SCALE * graph.to_literals(clauses)
        messages = torch.cat([literals, gradients.log1p(), memories, noise], dim=1)
        own, opposed = self.hear(messages).chunk(2, dim=1)
        candidate, gate = self.update((own + _negations(opposed)).relu()).float().chunk(2, dim=1)
        literals = literals.lerp(_tanh(candidate), gate.sigmoid())
        if literals.requires_grad:  # The rounds are chaotic, so a gradient must fade through them.
            literals = literals.lerp(literals.detach(), _DAMPING)
        state = RecurrentState(literals, clauses)
        return RoundOutput(state, logits=logits[: graph.variables, 0], failing=failing[:, 0])

    def unroll(self, graph: FormulaGraph, rounds: int) -> tuple[RecurrentState, Tensor]:
        """Runs the rounds, and returns the last state and the losses, [formulas, rounds - 1].

        A loss is minus the log of the probability that all of a formula's clauses hold.
        """
        state = self.start(graph)
        failing = []
        for _ in range(rounds):
            state, _, probabilities = self(graph, state)
            failing.append(probabilities)
        # The first round's queries were made before any message had been passed.
        holding = 1 - (1 - _MIN_HOLDING) * torch.stack(failing[1:], dim=1)
        return state, graph.total(-holding.log())


class SatClassifier(nn.Module):
    """Predicts satisfiability from a solver's clause memories and losses, without training it."""

    def __init__(self, solver: QuerySat) -> None:
        super().__init__()
        size = solver.size
        self.clause = nn.Sequential(nn.Linear(solver.queries, size), nn.ReLU())
        self.verdict = perceptron(size + 3, size, 1)

    def forward(self, graph: FormulaGraph, state: RecurrentState, losses: Tensor) -> Tensor:
        """Returns the logit that each formula is satisfiable."""
        clauses = self.clause(state.clauses.detach()).float()
        means = graph.total(clauses) / graph.total(torch.ones_like(clauses[:, :1])).clamp(min=1)
        history = torch.stack([losses.amin(dim=1), losses.mean(dim=1), losses[:, -1]], dim=1)
        log_history = (history.detach() + _LOSS_OFFSET).log()
        logits: Tensor = self.verdict(torch.cat([means, log_history], dim=1))
        return logits[:, 0].float()


def _tanh(inputs: Tensor) -> Tensor:
    """On a CPU this is faster than torch's own, which would take a sixth of a round."""
    return 2 * (2 * inputs).sigmoid() - 1


def _negations(literals: Tensor) -> Tensor:
    """Swaps each literal's row with that of its negation."""
    return literals.roll(len(literals) // 2, dims=0)
