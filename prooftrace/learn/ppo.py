"""Policy gradient: WRK draws steps from the policy, and ACK makes the rewarded ones likelier."""

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from prooftrace.learn.ppo_attempts import context_of, play_out
from prooftrace.learn.ppo_settings import ProverPpoSettings
from prooftrace.learn.prover_task import ProverTask, rollout_metrics
from prooftrace.problems.state import ProofState
from utils.metrics import Metric, Metrics
from utils.ppo.episodes import Episode, Picks, gathered
from utils.ppo.task import Outputs, PpoBatch, PpoTask
from utils.train.rollouts import UseOnce
from utils.train.task import Loss


class ProverPpoTask(PpoTask[ProverPpoSettings], ProverTask[ProverPpoSettings, PpoBatch]):
    """Trains the prover by PPO on its own attempts."""

    name = "ppo"
    prefix = "prooftrace_ppo"
    settings_class = ProverPpoSettings
    retention = UseOnce(capacity=8)

    @property
    def together(self) -> int:
        """How many of a batch's states share an episode. Reading it costs the same for many."""
        return 32 if self.settings.model.reads_proof else 1

    def play(self, generator: np.random.Generator) -> tuple[list[Episode], Metrics]:
        """Plays one episode with the weights that learn. Their running average would lag."""
        problem = self.problems[self.training[generator.integers(len(self.training))]]
        state = ProofState(problem)
        if not state.offering:
            return [], Metrics(rollout_metrics(None))
        budget = self.settings.search.steps_for(problem)
        episode = play_out(state, self.prover, budget, self.settings, generator)
        useful = Metric(episode.seen["useful"].sum().item(), len(episode.actions))
        metrics = rollout_metrics(state.proof() if state.proved else None)
        return [episode], Metrics(metrics, useful=useful)

    def outputs(self, picks: Picks) -> Outputs:
        self.prover.embedder.eval()
        if self.prover.reader is not None:
            self.prover.reader.terms.eval()  # In training, a TreeLSTM hides names at random.
        present = torch.from_numpy(gathered(picks, "present")).to(self.device)
        context = context_of(picks) if self.settings.model.reads_proof else None
        scores, values = self.prover(gathered(picks, "features"), present, context)
        return Outputs(scores, present, values.sigmoid())

    def terms(self, batch: PpoBatch, outputs: Outputs) -> dict[str, Loss]:
        """Adds the trust loss to PPO's terms.

        A softmax would let all of a state's scores drift, and searches read them as logits.
        """
        taken = outputs.scores[np.arange(len(outputs.scores)), batch.steps.actions]
        useful = torch.from_numpy(gathered(batch.picks, "useful")).to(taken)
        total = binary_cross_entropy_with_logits(taken, useful, reduction="sum")
        trust = Loss(total, len(taken), self.settings.trust_coeff)
        return super().terms(batch, outputs) | {"trust_loss": trust}
